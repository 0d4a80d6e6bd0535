"""One model of a study, and all that can be done with it. `Study` and the commands both come through here.

Most imports wait until they are needed, so that predicting starts quickly and needs few libraries.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from sweeps.data.new_rows import label_values
from sweeps.errors import SweepsError
from sweeps.io.readers import file_name
from sweeps.model.model import Model, load_model
from sweeps.model.predictions import Options, Predictions
from sweeps.store.analyses import HELD_OUT, Analysis, load_analyses, save_analysis
from sweeps.store.folder import StudyFolder, split_version
from sweeps.store.record import Record, Trial, unknown_version
lazy from sweeps.analysis.comparison import compare_models
lazy from sweeps.analysis.evaluation import evaluate
lazy from sweeps.analysis.explanation import explain
lazy from sweeps.analysis.labelled_rows import read_rows
lazy from sweeps.analysis.training import Training
lazy from sweeps.report.progress import Progress
lazy from sweeps.store.studies import open_record
lazy from sweeps.study.refit import refit
lazy from sweeps.study.request import Request
lazy from sweeps.study.trying import try_recipe
lazy from sweeps.tracking.tracker import syncing_after

Json = dict[str, Any]
Warn = Callable[[str], None]


class ModelVersion:
    """The model that was named, or else the one that was the latest when this was made."""

    def __init__(
        self, folder: StudyFolder, number: int | None, storage: str | None, file: Path | None = None
    ) -> None:
        self.folder, self.storage, self.file, self._named = folder, storage, file, number
        self.number = max(folder.model_versions(), default=None) if number is None and not file else number

    @classmethod
    def named(cls, name: str, root: Path, storage: str | None) -> ModelVersion:
        """By a study's name, by `NAME@N`, or by the path of a model file."""
        folder, number = split_version(root.resolve(), name)
        is_file = not folder.exists() and Path(name).is_file()
        if (
            not is_file and not folder.read_manifest()
        ):  # the name is unknown, or the study is yet to be migrated
            with suppress(*[SweepsError] * folder.model.exists()):
                open_record(folder, storage)
        version = cls(folder, number, storage, Path(name).resolve() if is_file else None)
        if is_file or number is not None:
            version.model  # noqa: B018 a damaged file or an unknown version is refused now, and not at its first use
        return version

    @property
    def name(self) -> str:
        return f"{self.folder.name}@{self.number}" if self.number else self.folder.name

    @property
    def given_name(self) -> str:
        return self.name if self._named else self.folder.name

    def whole_record(self) -> Record:
        if self.file:
            raise SweepsError(f"{self.file} holds a model and no trials. Use its study's name.")
        return open_record(self.folder, self.storage)

    def record(self) -> Record:
        """As of now or, for `NAME@N`, as of that version."""
        return self.whole_record().as_of(self._named) if self._named else self.whole_record()

    def record_of_model(self) -> Record:
        return self.whole_record().as_of(self.number) if self.number else self.whole_record()

    @cached_property
    def model(self) -> Model:
        """If no run has ended yet, it is made of the trials so far."""
        folder = self.folder
        if self.file:
            return load_model(self.file)
        if self.number in folder.model_versions():
            return load_model(folder.model_version(self.number))
        if self.number in (None, 1) and not folder.model_versions() and folder.model.exists():
            return load_model(folder.model)  # the study could not be migrated, as on a read-only disk
        if self.number is not None:
            raise unknown_version(folder.name, self.number, folder.model_versions())
        return self.training.model_so_far()

    @cached_property
    def model_with_statistics(self) -> Model:
        return (
            self.model
            if self.model.stored_statistics or self.file
            else self.training.with_statistics(self.model)
        )

    @cached_property
    def training(self) -> Training:
        return Training(self.folder, self.record_of_model())

    def predictions(self, options: Options, *, as_written: bool = False) -> Predictions:
        """`as_written` gives the labels as text, and not with the type that they had."""
        return _predictions(
            self.model_with_statistics if options != Options() else self.model, options, as_written
        )

    def evaluate(self, source: Any, warn: Warn, *, track: bool = True) -> Json:
        return self._analyse("evaluate", evaluate, source, warn, track)

    def explain(self, source: Any, warn: Warn, *, track: bool = True) -> Json:
        stored = load_analyses(self.folder, self.number) if self.number and source is None else ()
        for analysis in (each for each in stored if each.key == HELD_OUT):
            return {"name": self.name} | analysis.result
        return self._analyse("explain", explain, source, warn, track)

    def compare(self, other: ModelVersion) -> Json:
        first, second = self.training, other.training
        return compare_models((self.given_name, other.given_name), self.model_with_statistics, first, second)

    def try_recipe(
        self, changes: Json, trial: int | None, options: Json, progress: Progress
    ) -> tuple[Record, Trial, Trial]:
        """The study's new record, the new trial, and the one that it was made from."""
        record = self.whole_record()
        with self._syncing(progress.warn):
            return try_recipe(self._request(self.folder.name, options), record, changes, trial, progress)

    def refit(self, source: Any, options: Json, progress: Progress) -> Record:
        if not (base := self.record_of_model().result):
            raise SweepsError(f"Study {self.folder.name!r} has no model yet. Let a run of it end first.")
        with self._syncing(progress.warn):
            return refit(self._request(source, options), self.folder, base, progress)

    def _request(self, source: Any, options: Json) -> Request:
        return Request(source, options, self.folder.root, time.monotonic(), storage=self.storage, track=False)

    def _analyse(
        self,
        kind: Literal["evaluate", "explain"],
        work: Callable[..., Json],
        source: Any,
        warn: Warn,
        track: bool,
    ) -> Json:
        """The result is stored with the study, and so reaches MLflow."""
        with self._syncing(warn) if track and self.number else nullcontext():
            model = self.model_with_statistics
            rows = None if source is None else read_rows(model, source)
            result = work(model, rows, None if self.file else self.training)
            if self.number:
                about: Json = {
                    "key": rows.key if rows else HELD_OUT,
                    "table": file_name(source),
                    "created": time.time(),
                }
                try:
                    save_analysis(
                        self.folder, Analysis(kind=kind, version=self.number, result=result, **about)
                    )
                except OSError as error:
                    warn(f"The result could not be stored with the study: {error.strerror}.")
        return {"name": self.name} | result

    @contextmanager
    def _syncing(self, warn: Warn) -> Iterator[None]:
        with syncing_after(self.folder, self.whole_record, warn):
            yield


@lru_cache(maxsize=8)  # a service asks for the same again and again
def _predictions(model: Model, options: Options, as_written: bool) -> Predictions:
    schema = model.metadata.table
    return Predictions(
        model, np.array(schema.classes, object) if as_written else label_values(schema), options
    )
