"""From a study's record to its final model and the error to expect of it."""

from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from nncore.arrays import Array
from sweeps.data.dataset import Dataset, Rows, subsample
from sweeps.data.preprocessing import fit_preprocessor
from sweeps.errors import SweepsError
from sweeps.evaluate.cross_validation import constant_outputs
from sweeps.evaluate.metrics import METRICS
from sweeps.model.ensemble import Ensemble, Member, Metadata
from sweeps.model.stacking import MAX_MEMBERS, OutOfFold, choose_factors, cross_fitted, error_interval
from sweeps.store.candidates import candidates, load_outputs, load_weights
from sweeps.store.folder import StudyFolder
from sweeps.store.record import Record, Trial, rank_by_calibrated_error

MAX_STACKED_VALUES = 200_000  # rows × outputs; more would slow the end of a run and change little
BLOCKS = 5
MIN_SHARE_AT_BOUND = (
    0.01  # a target with this share of its rows at its least or greatest value never goes beyond it
)


class BuiltModel(NamedTuple):
    model: Ensemble
    expected_error: float
    interval: tuple[float, float]
    rows: Rows  # dev rows, and what the model gives for each without having learned from it
    outputs: Array


def build_model(record: Record, data: Dataset, folder: StudyFolder) -> BuiltModel:
    setup, metric = record.setup, METRICS[record.setup.metric]
    trials = candidates(rank_by_calibrated_error(record.trials))
    if not trials:
        raise SweepsError(f"Study {setup.name!r} has no complete trial to make a model of. Run more trials.")
    dev = np.concatenate([fold.dev for fold in data.folds])
    constant = constant_outputs(data, dev)
    sampled = subsample(np.arange(len(dev)), MAX_STACKED_VALUES // min(len(constant), 20))
    dtype = np.float32 if data.n_classes else np.float64
    centered = np.array([load_outputs(folder, trial)[sampled] - constant for trial in trials], dtype)
    rows = dev[sampled]
    oof = OutOfFold(
        centered, constant.astype(dtype), *data.y_and_weights(rows), for_classes=bool(data.n_classes)
    )
    units = rows if data.groups is None else data.groups[rows]
    bounds = (None, None) if data.n_classes else _bounds(data.y[np.union1d(data.folds[-1].train, dev)])
    most = MAX_MEMBERS if setup.spec.search.ensemble else 1

    with threadpool_limits(1):
        if setup.spec.search.ensemble:
            factors = choose_factors(oof, metric, most)
        else:
            factors = choose_factors(oof._replace(centered_outputs=centered[:1]), metric, most)
        outputs = np.clip(cross_fitted(oof, _blocks(data)[rows], metric, most), *bounds)
    expected = float(metric(outputs, oof.y, oof.weights))
    margin = error_interval(outputs, oof.y, oof.weights, units, metric)
    chosen = [(trial, float(factor)) for trial, factor in zip(trials, factors, strict=False) if factor]
    model = _ensemble(record, data, folder, chosen or [(trials[0], 0.0)], constant, bounds)
    return BuiltModel(model, expected, (max(0.0, expected - margin), expected + margin), rows, outputs)


def _blocks(data: Dataset) -> Array:
    """For each row of the table, the block in which it is held out from the choice of members."""
    blocks = np.arange(len(data.y)) if data.groups is None else data.groups.astype(np.intp)
    if len(data.folds) > 1:
        for number, fold in reversed(list(enumerate(data.folds))):
            blocks[fold.dev] = number
    return blocks % BLOCKS


def _bounds(y: Array) -> tuple[float | None, float | None]:
    low, high = (
        float(edge) if (y == edge).sum() > max(5, MIN_SHARE_AT_BOUND * len(y)) else None
        for edge in (y.min(), y.max())
    )
    return low, high


def _ensemble(
    record: Record,
    data: Dataset,
    folder: StudyFolder,
    chosen: list[tuple[Trial, float]],
    constant: Array,
    bounds: tuple[float | None, float | None],
) -> Ensemble:
    setup = record.setup
    sizes = np.square(
        [len(fold.train) for fold in data.folds], dtype=float
    )  # forward in time, late folds know more
    metadata = Metadata(
        study=setup.name,
        study_id=setup.id,
        table=setup.table,
        members=tuple(
            Member(trial=trial.number, factor=factor, recipe=trial.recipe) for trial, factor in chosen
        ),
        fold_weights=tuple(sizes / sizes.sum()),
        constant=constant.tolist(),
        bounds=bounds,
    )
    preprocessors = {
        (scaling, number): fit_preprocessor(data, fold.train, scaling, setup.spec.data.image_shape)
        for scaling in metadata.scalings
        for number, fold in enumerate(data.folds)
    }
    weights = {
        (trial.number, fold): flat
        for trial, _ in chosen
        for fold, flat in enumerate(load_weights(folder, trial))
    }
    return Ensemble(metadata, preprocessors, weights)
