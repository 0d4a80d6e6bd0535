"""Raw rows to a table of predictions."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nncore.arrays import Array
from sweeps.data.dataset import Features
from sweeps.data.new_rows import read_new_rows
from sweeps.data.one_row import RowReader
from sweeps.data.roles import find_class
from sweeps.errors import SweepsError, option
from sweeps.evaluate.metrics import probabilities
from sweeps.formatting import join_words, pluralize
from sweeps.model.cutoffs import Costs, cheapest_threshold, outcome_at
from sweeps.model.model import Model
from sweeps.model.reasons import Reasons

FAR_OUTSIDE = 0.2  # of a number's range in training
MAX_NAMED_ROWS, MAX_NAMED_COLUMNS = 20, 5

_log = logging.getLogger(__name__)


class Options(NamedTuple):
    """As `Study.predict` takes them. With any of these, the model needs its statistics."""

    interval: float | None = None
    reasons: int | None = None
    cost: Costs | None = None
    threshold: float | None = None
    positive: str | None = None

    @classmethod
    def checked(cls, interval: Any, reasons: Any, cost: Any, threshold: Any, positive: Any) -> Options:
        if interval is not None and not (isinstance(interval, Real) and 0 < float(interval) < 1):
            raise SweepsError(
                f"{option('interval')} must lie between 0 and 1, as 0.9 does; got {interval!r}."
            )
        if threshold is not None and not (isinstance(threshold, Real) and 0 <= float(threshold) <= 1):
            raise SweepsError(f"{option('threshold')} must be a probability from 0 to 1; got {threshold!r}.")
        if reasons is not None and not (isinstance(reasons, Integral) and int(reasons) > 0):
            raise SweepsError(f"{option('reasons')} must be a whole number above 0; got {reasons!r}.")
        if cost is not None and threshold is not None:
            raise SweepsError(f"Give {option('cost')} or {option('threshold')}, not both.")
        costs = None if cost is None else Costs.parse(cost)
        return cls._make([interval, reasons, costs, threshold, None if positive is None else str(positive)])


class Predictions:
    """A model with its options. `labels` are the classes as they are to be written."""

    def __init__(self, model: Model, labels: Array, options: Options = Options()) -> None:  # noqa: B008
        self._model, self._labels, self._options, self._schema = model, labels, options, model.metadata.table
        self._offsets = np.array(model.ensemble.head.decision_offsets)
        self._range = model.ranges + FAR_OUTSIDE * np.diff(model.ranges, axis=0) * [[-1], [1]]
        self._check_task()
        self._positive = model.positive
        if options.positive is not None:
            self._positive = find_class(options.positive, self._schema.classes, option("positive"))
        self._threshold = options.threshold
        if options.cost:
            self._threshold = cheapest_threshold(self._cutoff_counts, options.cost)
        names = ["prediction", *(f"p_{label}" for label in self._schema.classes)]
        names += ["low", "high"] if options.interval else []
        names += [
            f"{kind}_{rank}" for rank in range(1, 1 + (options.reasons or 0)) for kind in ("reason", "effect")
        ]
        self._names = pd.Index(names)

    def of(self, source: Any, keep: Sequence[str] = ()) -> Iterator[pd.DataFrame]:
        """Chunks of the kept columns, `prediction`, `p_<label>` per class, and what the options add."""
        self.check_keep(keep)
        row = self._row_reader.read(source) if isinstance(source, Mapping) and not keep else None
        (low, high), far_rows, far_columns = self._range, [], np.zeros(self._range.shape[1], bool)
        for features, kept in [(row, None)] if row else read_new_rows(source, self._schema, keep):
            is_far = (features.numbers < low) | (features.numbers > high)
            far_rows.append(is_far.any(axis=1))
            far_columns |= is_far.any(axis=0)
            predicted = self.from_outputs(self._model.ensemble.outputs(features), features)
            yield predicted if kept is None or not keep else pd.concat([kept, predicted], axis=1)
        if far_columns.any():
            self._warn_of_extrapolation(np.concatenate(far_rows), far_columns)

    def from_outputs(self, z: Array, features: Features) -> pd.DataFrame:
        if self._schema.classes:
            p = probabilities(z)
            decisions = self._decide(z, p)
            columns = [self._labels[decisions], *p.T]
        else:
            decisions, columns = None, [z[:, 0], *self._interval(features, z[:, 0])]
        if self._options.reasons:
            is_about_positive = len(self._schema.classes) == 2 or self._options.positive is not None
            explained = np.full(len(z), self._positive) if is_about_positive else decisions
            indices, effects = self._reasons.of(features, explained)
            names = np.array(self._model.columns.names, object)[indices]
            columns += [each for pair in zip(names.T, effects.T, strict=True) for each in pair]
        frame = pd.DataFrame(dict(enumerate(columns)), copy=False)
        frame.columns = self._names  # quicker than making an index of them for every row
        return frame

    def check_keep(self, keep: Sequence[str]) -> None:
        if taken := [name for name in keep if name in self._names]:
            raise SweepsError(f"Cannot keep the column {taken[0]!r}, as the output has one too. Rename it.")

    def cutoff(self) -> dict[str, Any] | None:
        """What the cut-off does to the out-of-fold rows, beside the model's own decision rule."""
        if self._threshold is None:
            return None
        counts, costs = self._cutoff_counts, self._options.cost
        offset = self._offsets[0] * (2 * self._positive - 1) if len(self._offsets) == 1 else 0
        chosen, default = (outcome_at(counts, each) for each in (self._threshold, 1 / (1 + np.exp(offset))))
        described = [each._asdict() | {"cost": costs and each.cost(costs)} for each in (chosen, default)]
        about = {"positive": self._schema.classes[self._positive], "rows": float(counts[:, 0].sum())}
        return about | described[0] | {"default": described[1]}

    @property
    def _cutoff_counts(self) -> Array:
        return np.asarray(self._model.statistics.cutoff_counts[self._positive])

    @cached_property
    def _row_reader(self) -> RowReader:
        return RowReader(self._schema)

    @cached_property
    def _reasons(self) -> Reasons:
        model = self._model
        return Reasons(model.ensemble, model.columns, model.statistics.marginals, self._options.reasons or 0)

    def _check_task(self) -> None:
        options, target, count = self._options, self._schema.target, len(self._schema.used_columns)
        if self._schema.classes and options.interval:
            raise SweepsError(
                f"{option('interval')} is for a regression, and {target!r} has classes. Leave it out."
            )
        for name in () if self._schema.classes else ("cost", "threshold", "positive"):
            if getattr(options, name) is not None:
                raise SweepsError(f"{option(name)} is for classes, and {target!r} is a number. Leave it out.")
        if (options.reasons or 0) > count:
            raise SweepsError(f"The model uses {pluralize(count, 'column')}. Lower {option('reasons')}.")

    def _decide(self, z: Array, p: Array) -> Array:
        scores = probabilities(z + self._offsets) if self._offsets.any() else p
        if self._threshold is not None:
            scores = scores.copy()
            scores[:, self._positive] = np.where(p[:, self._positive] >= self._threshold, 2, -1)
        return np.asarray(scores.argmax(axis=1))

    def _interval(self, features: Features, predictions: Array) -> list[Array]:
        if not self._options.interval or not (intervals := self._model.statistics.intervals):
            return []
        ends = intervals.around(features, predictions, self._options.interval)
        return [np.clip(end, *self._model.ensemble.head.bounds) for end in ends]

    def _warn_of_extrapolation(self, is_far_row: Array, is_far_number: Array) -> None:
        columns = self._model.columns
        names = [repr(columns.names[index]) for index in np.unique(columns.owners[0][is_far_number])]
        rows = _first_few(1 + np.flatnonzero(is_far_row), MAX_NAMED_ROWS)
        _log.warning(
            f"Some rows lie far outside the training range of {_first_few(names, MAX_NAMED_COLUMNS)}, "
            f"so their predictions are extrapolations: {rows} (the first row of data is 1)."
        )


def _first_few(items: Sequence[object] | Array, count: int) -> str:
    rest = [f"{len(items) - count:,} more"] if len(items) > count else []
    return join_words([*map(str, items[:count]), *rest])
