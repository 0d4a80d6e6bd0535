"""Scores sets of stored recipes without training: the error of their blend on rows that did not choose it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.optimize import nnls

from benchmarks.portfolio.store import load_table, scored_folds
from nncore.arrays import Array
from sweeps.evaluate.cross_validation import constant_outputs
from sweeps.evaluate.metrics import training_loss
from sweeps.model.stacking import (
    PRIOR_TEMPERATURE,
    OutOfFold,
    choose_blend,
    cross_fitted,
    derivatives,
    prior_precision,
)

BLOCKS = 4
TRIAL_SECONDS = 0.06  # that storing and tracking a trial takes


class StoredTable:
    """One table's stored outputs. Recipes go by their numbers; one that diverged there is left out."""

    def __init__(self, folder: Path) -> None:
        self.name, (data, costs) = folder.name, load_table(folder)
        self.shape = costs.shape
        files = {int(path.stem): dict(np.load(path)) for path in folder.glob("*.npz")}
        self.index = {number: index for index, number in enumerate(files)}
        self.seconds = {number: TRIAL_SECONDS + float(file["seconds"]) for number, file in files.items()}
        rows = np.concatenate([data.folds[fold].dev for fold in scored_folds(data)])
        metric = training_loss(bool(data.n_classes))
        constant = constant_outputs(data, rows, metric)
        centered = np.array([file["outputs"] - constant for file in files.values()])
        centered = centered.astype(np.float32 if data.n_classes else float)
        self.oof = OutOfFold(centered, constant, *data.y_and_weights(rows), metric)
        self.blocks = np.random.default_rng(0).permutation(len(data.y))[rows] % BLOCKS
        self.errors = metric.calibrated(self.oof.each_trial(), self.oof.y)
        self._expand()

    def indices(self, numbers: Sequence[int]) -> Array:
        return np.array([self.index[number] for number in numbers if number in self.index], int)

    def within(self, numbers: Sequence[int], seconds: float) -> list[int]:
        """The recipes that a run of this many core-seconds gets through. It passes over those too long."""
        done = []
        for number in numbers:
            if self.seconds.get(number, np.inf) <= seconds:
                done.append(number)
                seconds -= self.seconds[number]
        return done

    def error(self, numbers: Sequence[int]) -> float:
        """With the product's own stacking."""
        oof = self.oof.trials(self.indices(numbers))
        return float(oof.metric(cross_fitted(oof, self.blocks), oof.y))

    def regret(self, numbers: Sequence[int]) -> float:
        """Roughly the logarithm of `error` over that of all recipes, in a hundredth of the time."""
        if not len(chosen := self.indices(numbers)):
            return 1.0
        errors = self.errors[chosen]
        expected = np.exp((1 - errors / errors.min()) / PRIOR_TEMPERATURE)
        expected /= expected.sum()
        prior = prior_precision(expected, 0)
        hessians, linears = self._hessians[:, chosen[:, None], chosen], self._linears[:, chosen]
        roots = np.linalg.cholesky(hessians.sum(axis=0) - hessians + prior)
        targets = np.linalg.solve(roots, (linears.sum(axis=0) - linears + prior @ expected)[..., None])
        factors = np.array([nnls(root.T, each[:, 0])[0] for root, each in zip(roots, targets, strict=True)])
        loss = np.einsum("bi,bij,bj->", factors, hessians, factors) / 2 - np.vdot(factors, linears)
        return float((loss - self._least) / self._scale)

    def _expand(self) -> None:
        """Expands each block's loss to second order in the factors, around the blend of all recipes."""
        oof, count = self.oof, len(self.errors)
        blend = choose_blend(oof)
        outputs, hessians, linears = oof.combine(blend), [], []
        error = float(oof.metric(outputs, oof.y))
        for block in range(BLOCKS):
            rows = self.blocks == block
            weights = np.full(rows.sum(), 1 if oof.metric.for_classes else error**-2)
            part = oof.rows(rows)
            part = part._replace(centered_outputs=part.centered_outputs.astype(float))
            gradient, hessian = derivatives(part, outputs[rows].astype(float), weights)
            hessians.append(hessian[:count, :count])
            linears.append(hessians[-1] @ blend.factors - gradient[:count])
        self._hessians, self._linears = np.array(hessians), np.array(linears)
        self._least = blend.factors @ (self._hessians.sum(axis=0) @ blend.factors / 2 - sum(linears))
        self._scale = len(oof.y) * (error if oof.metric.for_classes else 1)


def load_store(store: Path) -> list[StoredTable]:
    return [StoredTable(folder) for folder in sorted(store.iterdir())]
