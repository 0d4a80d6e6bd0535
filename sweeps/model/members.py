"""The trials that make up a model, and the ensembles of their networks."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from nncore.arrays import Array
from sweeps.data.column_map import ColumnMap
from sweeps.data.dataset import Dataset, Rows, Split
from sweeps.data.marginals import fit_marginals
from sweeps.data.preprocessing import Encoding, Preprocessor, fit_preprocessor
from sweeps.evaluate.cross_validation import FinalNetwork, Job, target_transform
from sweeps.evaluate.metrics import Metric, rarest_class
from sweeps.model.cutoffs import count_flagged
from sweeps.model.ensemble import Ensemble, Head, Network
from sweeps.model.intervals import fit_intervals
from sweeps.model.model import Metadata, Model, Scoring, Statistics
from sweeps.store.candidates import load_weights
from sweeps.store.folder import StudyFolder
from sweeps.store.record import Setup, Trial

# A network that trained on twice a fold's rows counts this many times as much as all the folds' networks.
FINAL_NETWORK_WEIGHT = 3.0
ENOUGH_FINAL_NETWORKS = 12  # to average their noise away without the folds' networks
# The share of `variance_share` by which the final networks' errors are smaller than the folds'.
INTERVAL_GAIN = 0.2

Preprocessors = Callable[[Split, Encoding], Preprocessor]  # gives those that need not be fitted here


class Part(NamedTuple):
    """One of a member's networks."""

    split: Split
    weight: float
    network: FinalNetwork


@dataclass(frozen=True)
class Members:
    setup: Setup
    data: Dataset
    folder: StudyFolder
    metric: Metric
    members: list[tuple[Trial, float]]  # each with the factor on its outputs
    head: Head

    @property
    def all_rows(self) -> range:
        """The rows that a shipped model may learn from: all but those of a separate test table."""
        return range(len(self.data.y) - len(self.data.test) * self.setup.has_test_table)

    @property
    def variance_share(self) -> float:
        """The share of the dev error that is not train error. More rows and more networks lower it."""
        shares = (
            factor * (1 - trial.train_error / trial.dev_error)
            for trial, factor in self.members
            if trial.dev_error
        )
        return min(max(sum(shares), 0.0), 1.0)

    def error(self, outputs: Array, rows: Rows) -> float:
        offsets = np.array(self.head.decision_offsets)
        return float(self.metric(outputs, *self.data.y_and_weights(rows), offsets))

    def plain_weights(self, rows: Rows) -> Array:
        """The weights by which rows are counted in the usual metrics. Class weights would distort those."""
        return np.ones(len(rows)) if self.setup.spec.data.class_weight else self.data.y_and_weights(rows)[1]

    def statistics(self, rows: Rows, outputs: Array) -> Statistics:
        """From the out-of-fold outputs of these dev rows."""
        data, units = self.data, self.data.units(np.arange(len(self.all_rows)))
        marginals = fit_marginals(ColumnMap(self.setup.table), data.features, units)
        if data.n_classes:
            return Statistics(marginals, count_flagged(outputs, data.y[rows], self.plain_weights(rows)), None)
        with threadpool_limits(1):
            return Statistics(
                marginals,
                np.empty(0),
                fit_intervals(data, rows, outputs[:, 0], INTERVAL_GAIN * self.variance_share),
            )

    def model(self, ensemble: Ensemble, statistics: Statistics | None = None) -> Model:
        setup, numbers = self.setup, self.data.features.numbers[: len(self.all_rows)]
        class_weight = setup.spec.data.class_weight
        scoring = Scoring(metric=setup.metric, positive=rarest_class(self.data), class_weight=class_weight)
        metadata = Metadata(study=setup.name, study_id=setup.id, table=setup.table, scoring=scoring)
        return Model(
            metadata, ensemble, np.array([np.fmin.reduce(numbers), np.fmax.reduce(numbers)]), statistics
        )

    def ensemble(
        self,
        final: Mapping[int, Sequence[FinalNetwork]] | None = None,
        preprocessors: Preprocessors | None = None,
    ) -> Ensemble:
        """The members' `final` networks, by trial, which trained on all rows, and if need be the folds'."""
        setup, final, parts = self.setup, final or {}, []
        weight = FINAL_NETWORK_WEIGHT * setup.folds * (len(self.all_rows) / setup.train_rows - 1)
        is_ordered = setup.spec.data.order_by is not None  # then all but the latest networks are outdated
        needs_folds = sum(map(len, final.values())) < ENOUGH_FINAL_NETWORKS and not is_ordered
        folds = range(setup.folds)[-1:] if is_ordered else range(setup.folds)
        for trial, _ in self.members:
            own = [Part(self.all_rows, weight, each) for each in final.get(trial.number, ())]
            parts.append(own + self._fold_parts(trial, folds) if needs_folds or not own else own)
        return self._assemble(parts, preprocessors)

    def fold_ensemble(self, fold: int, preprocessors: Preprocessors | None = None) -> Ensemble:
        """The networks that did not learn from this fold's dev rows."""
        return self._assemble([self._fold_parts(trial, [fold]) for trial, _ in self.members], preprocessors)

    def _fold_parts(self, trial: Trial, folds: Iterable[int]) -> list[Part]:
        weights, job = load_weights(self.folder, trial), Job(trial.recipe, self.metric)
        targets = {fold: target_transform(self.data, job, fold)[0] for fold in folds}
        return [Part(fold, 1.0, FinalNetwork(target, weights[fold])) for fold, target in targets.items()]

    def _assemble(self, parts: Sequence[Sequence[Part]], preprocessors: Preprocessors | None) -> Ensemble:
        keys: dict[tuple[Split, Encoding], int] = {}
        networks, weights = [], []
        for (trial, factor), own in zip(self.members, parts, strict=True):
            total = sum(part.weight for part in own)
            for split, weight, (target, flat) in own:
                index = keys.setdefault((split, Encoding.of(trial.recipe)), len(keys))
                fields: dict[str, Any] = {"trial": trial.number, "recipe": trial.recipe, "target": target}
                fields["fold"] = split if isinstance(split, int) else None
                networks.append(Network(factor=factor * weight / total, preprocessor=index, **fields))
                weights.append(flat)
        with threadpool_limits(1):
            fitted = [(preprocessors or self._fit_preprocessor)(*key) for key in keys]
        return Ensemble(tuple(networks), self.head, self.data.n_classes, fitted, weights)

    def _fit_preprocessor(self, split: Split, encoding: Encoding) -> Preprocessor:
        return fit_preprocessor(self.data, split, encoding, self.setup.spec.data.image_shape)
