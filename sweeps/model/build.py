"""From a study's trials to the members of its model, and from those to an ensemble of networks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from nncore.arrays import Array
from sweeps.data.dataset import Dataset, Rows, Split
from sweeps.data.preprocessing import Encoding, Preprocessor, fit_preprocessor
from sweeps.data.target_transform import is_skewed
from sweeps.errors import SweepsError
from sweeps.evaluate.cross_validation import (
    FinalNetwork,
    Job,
    constant_error,
    target_transform,
)
from sweeps.evaluate.metrics import Metric, metric_for
from sweeps.model.ensemble import Ensemble, Head, Metadata, Network
from sweeps.model.estimate import Estimate, estimate_from_periods, estimate_from_rows, standard_error
from sweeps.model.stacking import DevRows, OutOfFold, choose_blend, cross_fitted
from sweeps.store.candidates import candidates, load_outputs, load_weights
from sweeps.store.folder import StudyFolder
from sweeps.store.record import Record, Setup, Trial, rank_by_calibrated_error

MAX_STACKED_VALUES = 200_000  # rows × outputs; more would slow the end of a run and change little
BLOCKS = 5
MIN_SHARE_AT_BOUND = 0.01  # a target with this share of its rows at one end never goes beyond that end
# A network that trained on twice a fold's rows counts this many times as much as all the folds' networks.
FINAL_NETWORK_WEIGHT = 3.0
ENOUGH_FINAL_NETWORKS = 12  # to average their noise away without the folds' networks


@dataclass(frozen=True)
class Selection:
    """The trials that make up a model, and how well their combination does out of fold."""

    setup: Setup
    data: Dataset
    folder: StudyFolder
    metric: Metric
    trials: int  # that the members were chosen from
    members: list[tuple[Trial, float]]  # each with the factor on its outputs
    head: Head
    rows: Rows  # dev rows, and what the combination gives for each without having learned from it
    outputs: Array
    optimism: float  # what the choice of a single trial adds to the error of `outputs`

    def error(self, outputs: Array, rows: Rows) -> float:
        return float(
            self.metric(outputs, *self.data.y_and_weights(rows), np.array(self.head.decision_offsets))
        )

    def estimate(self, test_error: float | None = None) -> Estimate:
        """The error on new rows. With a time order, the test rows are the latest period, and count as one."""
        data, rows = self.data, self.rows
        units = rows if data.groups is None else data.groups[rows]
        noise = standard_error(self.outputs, *data.y_and_weights(rows), units, self.metric)
        estimate = estimate_from_rows(self.error(self.outputs, rows) + self.optimism, *noise)
        if not self.setup.spec.data.order_by:
            return estimate.of_final_model()
        periods = [(np.isin(rows, fold.dev), len(fold.train)) for fold in data.folds]
        errors = [(self.error(self.outputs[each], rows[each]), past) for each, past in periods if each.any()]
        if test_error is not None and not self.setup.has_test_table:
            errors.append((test_error, len(data.y) - len(data.test)))
        errors_alone, training_rows = zip(*errors, strict=True)
        return estimate_from_periods(errors_alone, training_rows, estimate).of_final_model()

    def ensemble(
        self,
        final: Mapping[int, Sequence[FinalNetwork]] | None = None,
        preprocessor: Callable[[Split, Encoding], Preprocessor] | None = None,
    ) -> Ensemble:
        """The members' fold networks, and their `final` ones, by trial, which trained on all rows.

        `preprocessor` gives the fitted one of a split and an encoding, if it need not be fitted here.
        """
        data, setup, everything = self.data, self.setup, all_rows(self.setup, self.data)
        keys: dict[tuple[Split, Encoding], int] = {}
        networks, weights, final = [], [], final or {}
        weight = FINAL_NETWORK_WEIGHT * setup.folds * (len(everything) / setup.train_rows - 1)
        # Forward in time, the folds' networks are outdated.
        needs_folds = sum(map(len, final.values())) < ENOUGH_FINAL_NETWORKS and not setup.spec.data.order_by
        for trial, factor in self.members:
            parts: list[tuple[Split, float, FinalNetwork]]
            parts = [(everything, weight, each) for each in final.get(trial.number, ())]
            if not parts or needs_folds:
                parts += self._fold_networks(trial)
            total = sum(share for _, share, _ in parts)
            for split, share, (target, flat) in parts:
                index = keys.setdefault((split, Encoding.of(trial.recipe)), len(keys))
                fields: dict[str, Any] = {"trial": trial.number, "recipe": trial.recipe, "target": target}
                fields["fold"] = None if split is everything else split
                networks.append(Network(factor=factor * share / total, preprocessor=index, **fields))
                weights.append(flat)
        with threadpool_limits(1):
            image = setup.spec.data.image_shape
            fitted = [
                preprocessor(*key) if preprocessor else fit_preprocessor(data, *key, image) for key in keys
            ]
        numbers = data.features.numbers[: len(everything)]
        ranges = np.array([np.fmin.reduce(numbers), np.fmax.reduce(numbers)])
        names: dict[str, Any] = {"study": setup.name, "study_id": setup.id}
        metadata = Metadata(table=setup.table, networks=tuple(networks), head=self.head, **names)
        return Ensemble(metadata, fitted, weights, ranges)

    def _fold_networks(self, trial: Trial) -> list[tuple[Split, float, FinalNetwork]]:
        """Each with its weight. Forward in time, all but the last are outdated."""
        weights, job = list(enumerate(load_weights(self.folder, trial))), Job(trial.recipe, self.metric)
        return [
            (fold, 1.0, FinalNetwork(target_transform(self.data, job, fold)[0], flat))
            for fold, flat in (weights[-1:] if self.setup.spec.data.order_by else weights)
        ]


def all_rows(setup: Setup, data: Dataset) -> range:
    """The rows that a shipped model may learn from: all but those of a separate test table."""
    return range(len(data.y) - len(data.test) * setup.has_test_table)


def select_members(
    record: Record, data: Dataset, folder: StudyFolder, metric: Metric | None = None
) -> Selection:
    setup, metric = record.setup, metric or metric_for(record.setup.metric, data)
    trials = candidates(rank_by_calibrated_error(record.trials), [each.blend for each in record.trials[-1:]])
    if not trials:
        raise SweepsError(f"Study {setup.name!r} has no complete trial to make a model of. Run more trials.")
    dev = DevRows(data, metric, MAX_STACKED_VALUES)
    oof = dev.out_of_fold([dev.center(load_outputs(folder, trial)) for trial in trials])
    rows, constant, log_shift = dev.rows, dev.constant, metric.objective.log_shift
    blocks, optimism, seen = _blocks(data)[rows], 0.0, np.union1d(*data.folds[-1])
    bounds = (None, None) if data.n_classes else _bounds(data.y[seen], metric)
    with threadpool_limits(1):
        if not setup.spec.search.ensemble:
            oof, optimism = oof.trials(slice(1)), _optimism_of_best(oof, blocks)
        blend, held_out = choose_blend(oof), np.clip(cross_fitted(oof, blocks), *bounds)
    intercept = constant * (1 - blend.factors.sum()) + blend.bias
    offsets = metric.offsets(oof.combine(blend), oof.weights)
    head = Head(intercept=(*intercept,), log_shift=log_shift, bounds=bounds, decision_offsets=(*offsets,))
    members = [(trial, float(factor)) for trial, factor in zip(trials, blend.factors, strict=False) if factor]
    if optimism:  # a model that has learned nothing is about as good as a constant, and no worse
        gain = constant_error(data, metric, rows, rows) - float(metric(held_out, oof.y, oof.weights))
        optimism = min(optimism, max(0.0, gain))
    members = members or [(trials[0], 0.0)]
    return Selection(setup, data, folder, metric, len(trials), members, head, rows, held_out, optimism)


def _optimism_of_best(oof: OutOfFold, blocks: Array) -> float:
    """How much worse the best trial is when each block is scored by the one that is best on the others."""
    outputs, metric = oof.each_trial(), oof.metric
    chosen = outputs[0].copy()
    for block in np.unique(blocks):
        best = metric(outputs, oof.y, oof.weights * (blocks != block)).argmin()
        chosen[blocks == block] = outputs[best, blocks == block]
    return max(0.0, float(metric(chosen, oof.y, oof.weights) - metric(outputs[0], oof.y, oof.weights)))


def _blocks(data: Dataset) -> Array:
    """For each row of the table, the block in which it is held out from the choice of members."""
    blocks = np.arange(len(data.y)) if data.groups is None else data.groups.astype(np.intp)
    if len(data.folds) > 1:
        for number, fold in reversed(list(enumerate(data.folds))):
            blocks[fold.dev] = number
    return blocks % BLOCKS


def _bounds(y: Array, metric: Metric) -> tuple[float | None, float | None]:
    """The ends at which a target piles up, as counts and caps do. A skewed one never goes below its least."""
    low, high = ((y == end).sum() > max(5, MIN_SHARE_AT_BOUND * len(y)) for end in (y.min(), y.max()))
    floor = 0.0 if metric.objective.log_shift is not None else None
    return float(y.min()) if low or is_skewed(y) else floor, float(y.max()) if high else None
