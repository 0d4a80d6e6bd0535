"""The model that ships, and its file."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from nncore.arrays import Array
from sweeps.columns.schema import Schema
from sweeps.data.column_map import ColumnMap
from sweeps.data.marginals import Marginals
from sweeps.errors import SweepsError
from sweeps.model.ensemble import Ensemble
from sweeps.model.intervals import Intervals
from sweeps.store.archive import as_bytes, read_archive, write_archive
from sweeps.store.migrations import upgrade_model
from sweeps.store.record import Result, Stored


class Scoring(Stored):
    """How the study scored its rows."""

    metric: str
    positive: int  # the rarest class
    class_weight: Literal["balanced"] | dict[str, float] | None


class Metadata(Stored):
    study: str
    study_id: str
    table: Schema
    scoring: Scoring | None = None
    result: Result | None = None  # its version and errors, once it is shipped


class Statistics(NamedTuple):
    """What a model knows of its training table and of its own mistakes."""

    marginals: Marginals
    cutoff_counts: Array  # empty for a regression
    intervals: Intervals | None  # None for classes


@dataclass(frozen=True, eq=False)
class Model:
    metadata: Metadata
    ensemble: Ensemble
    ranges: Array  # (2, numbers): the least and the greatest value of each number in training
    stored_statistics: Statistics | None = None  # a file of format 1 has none, and no scoring

    @cached_property
    def columns(self) -> ColumnMap:
        return ColumnMap(self.metadata.table)

    @property
    def positive(self) -> int:
        return self.metadata.scoring.positive if self.metadata.scoring else 0

    @property
    def statistics(self) -> Statistics:
        if not self.stored_statistics:
            raise SweepsError(
                "This model file is of nn-sweeps 0.1, and holds only what plain predictions need. "
                f"Name its study, {self.metadata.study!r}, in place of the file."
            )
        return self.stored_statistics

    def save(self, path: Path) -> None:
        marginals, cutoff_counts, intervals = self.statistics
        arrays = {"metadata": as_bytes(self.metadata.model_dump_json()), "ranges": self.ranges}
        arrays |= marginals.to_arrays("marginals") | {"cutoffs": cutoff_counts}
        arrays |= intervals.to_arrays("intervals/") if intervals else {}
        write_archive(path, arrays | self.ensemble.to_arrays())


def load_model(path: Path) -> Model:
    with read_archive(path, "Restore it, or delete it and run its study again.") as archive:
        arrays, statistics = upgrade_model(archive), None
        metadata = Metadata.model_validate_json(arrays["metadata"].tobytes())
        if metadata.scoring:
            intervals = None if metadata.table.classes else Intervals.from_arrays(arrays, "intervals/")
            statistics = Statistics(Marginals.from_arrays(arrays, "marginals"), arrays["cutoffs"], intervals)
        ensemble = Ensemble.from_arrays(arrays, texts=len(metadata.table.text_names))
        return Model(metadata, ensemble, arrays["ranges"], statistics)
