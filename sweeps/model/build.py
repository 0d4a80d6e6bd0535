"""From a study's trials to the members of its model, and to what they give out of fold."""

from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from nncore.arrays import Array
from sweeps.data.dataset import Dataset, Rows
from sweeps.data.target_transform import is_skewed
from sweeps.errors import SweepsError
from sweeps.evaluate.cross_validation import constant_error
from sweeps.evaluate.metrics import Metric, metric_for, rarest_class
from sweeps.evaluate.objectives import inverse_link, link
from sweeps.evaluate.usual_metrics import constant_metrics, usual_metrics
from sweeps.model.ensemble import Head
from sweeps.model.estimate import (
    Estimate,
    estimate_from_periods,
    estimate_from_rows,
    jackknife,
    standard_error,
)
from sweeps.model.members import Members
from sweeps.model.stacking import Blend, DevRows, OutOfFold, blends_without, choose_blend, cross_fitted
from sweeps.store.candidates import candidates, load_outputs
from sweeps.store.folder import StudyFolder
from sweeps.store.record import Record, Trial, rank_by_calibrated_error

MAX_STACKED_VALUES = 200_000  # rows × outputs; more would slow the end of a run and change little
BLOCKS = 5
MIN_SHARE_AT_BOUND = 0.01  # a target with this share of its rows at one end never goes beyond that end


@dataclass(frozen=True)
class Selection(Members):
    """A model's members, and how well their combination does out of fold."""

    candidates: list[Trial]  # that the members were chosen from
    blends: dict[int, Blend]  # of the candidates: for each block of rows, the one that the others chose
    constant: Array  # that the blends start from
    rows: Rows  # a sample of the dev rows, and what the combination gives without having learned from each
    outputs: Array
    optimism: float  # what the choice of a single trial adds to the error of `outputs`

    def estimate(self, test_error: float | None = None) -> Estimate:
        """The error on new rows. With a time order, the test rows are the latest period, and count as one."""
        data, rows = self.data, self.rows
        left_out = jackknife(self.outputs, *data.y_and_weights(rows), data.units(rows), self.metric)
        estimate = estimate_from_rows(
            self.error(self.outputs, rows) + self.optimism, *standard_error(left_out)
        )
        if not self.setup.spec.data.order_by:
            return estimate.of_final_model(self.variance_share)
        periods = [(np.isin(rows, fold.dev), len(fold.train)) for fold in data.folds]
        errors = [(self.error(self.outputs[each], rows[each]), past) for each, past in periods if each.any()]
        if test_error is not None and not self.setup.has_test_table:
            errors.append((test_error, len(data.y) - len(data.test)))
        errors_alone, training_rows = zip(*errors, strict=True)
        return estimate_from_periods(errors_alone, training_rows, estimate).of_final_model(
            self.variance_share
        )

    def usual_metrics(self) -> tuple[dict[str, float], dict[str, float]]:
        """The combination's, and guessing's."""
        data, positive = self.data, rarest_class(self.data)
        y, weights = data.y[self.rows], self.plain_weights(self.rows)
        offsets = np.array(self.head.decision_offsets) if data.n_classes else None
        guessing = constant_metrics(y, weights, data.n_classes, positive)
        return usual_metrics(self.outputs, y, weights, offsets, positive), guessing

    def held_out(self) -> Array:
        """The out-of-fold outputs of all rows, (rows, outputs), with NaN for a row that is no dev row."""
        dev = np.concatenate([fold.dev for fold in self.data.folds])
        rows, first = np.unique(dev, return_index=True)  # repeated folds list a row more than once
        outputs = np.full(
            (len(self.all_rows), self.outputs.shape[1]), np.nan, np.float32 if self.data.n_classes else float
        )
        outputs[rows] = (self.outputs if len(self.rows) == len(dev) else self._cross_fitted(dev))[first]
        return outputs

    def _cross_fitted(self, dev: Rows) -> Array:
        """What `outputs` holds for the sample, for all dev rows. One trial is in memory at a time."""
        blends = [self.blends.get(block, next(iter(self.blends.values()))) for block in range(BLOCKS)]
        blocks, log_shift = _blocks(self.data)[dev], self.head.log_shift
        total = np.array([self.constant * (1 - each.factors.sum()) + each.bias for each in blends])[blocks]
        for trial, factors in zip(
            self.candidates, np.transpose([each.factors for each in blends]), strict=False
        ):
            if factors.any():
                total += factors[blocks, None] * link(load_outputs(self.folder, trial), log_shift)
        return np.asarray(np.clip(inverse_link(total, log_shift), *self.head.bounds))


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
        blend, blends = choose_blend(oof), blends_without(oof, blocks)
        held_out = np.clip(cross_fitted(oof, blocks, blends), *bounds)
    intercept = constant * (1 - blend.factors.sum()) + blend.bias
    offsets = metric.offsets(oof.combine(blend), oof.weights)
    head = Head(intercept=(*intercept,), log_shift=log_shift, bounds=bounds, decision_offsets=(*offsets,))
    members = [(trial, float(factor)) for trial, factor in zip(trials, blend.factors, strict=False) if factor]
    if optimism:  # a model that has learned nothing is about as good as a constant, and no worse
        gain = constant_error(data, metric, rows, rows) - float(metric(held_out, oof.y, oof.weights))
        optimism = min(optimism, max(0.0, gain))
    members = members or [(trials[0], 0.0)]
    return Selection(
        setup, data, folder, metric, members, head, trials, blends, constant, rows, held_out, optimism
    )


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
    blocks = data.units(np.arange(len(data.y)))
    if len(data.folds) > 1:
        for number, fold in reversed(list(enumerate(data.folds))):
            blocks[fold.dev] = number
    return blocks % BLOCKS


def _bounds(y: Array, metric: Metric) -> tuple[float | None, float | None]:
    """The ends at which a target piles up, as counts and caps do. A skewed one never goes below its least."""
    low, high = ((y == end).sum() > max(5, MIN_SHARE_AT_BOUND * len(y)) for end in (y.min(), y.max()))
    floor = 0.0 if metric.objective.log_shift is not None else None
    return float(y.min()) if low or is_skewed(y) else floor, float(y.max()) if high else None
