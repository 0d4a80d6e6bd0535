"""Gradient-boosted trees, as a yardstick for what error is achievable. They are never part of a model.

They are written here because importing scikit-learn's takes longer than their whole budget in a short run.
"""

from typing import NamedTuple

import numpy as np

from nncore.arrays import Array
from sweeps.data.arrays import UNSEEN_LEVEL, Dataset, Fold, Rows, spread_sample
from sweeps.evaluate.folds import constant_outputs
from sweeps.evaluate.metrics import METRICS, probabilities

BINS, DEPTH, RATE, SMOOTHING = 32, 5, 0.2, 3.0
MOST_TREES, FEWEST_TREES, PATIENCE = 300, 30, 10
FEATURES_PER_TREE = 24
FEWEST_ROWS = 1000  # a small budget samples the training rows, but not below this


class Binned(NamedTuple):
    bins: Array  # (features, rows): rows to fit, then rows that say when to stop, then dev rows
    fitted: int


def tree_scores(data: Dataset, metric: str, seconds: float) -> list[float]:
    """Dev errors of the first folds, as many as fit `seconds` by an estimate from the arithmetic."""
    scores: list[float] = []
    for train, dev in data.folds:
        while len(train) > 2 * FEWEST_ROWS and FEWEST_TREES * _tree_seconds(data, Fold(train, dev)) > seconds:
            train = spread_sample(train, len(train) // 2)
        each = _tree_seconds(data, Fold(train, dev))
        if seconds < FEWEST_TREES * each:
            break
        outputs, trees = _boost(data, Fold(train, dev), min(MOST_TREES, int(seconds / each)))
        scores.append(float(METRICS[metric](outputs, *data.truth(dev))))
        seconds -= trees * each
        if seconds < trees * each:  # a fold that is cut short would understate the trees
            break
    return scores


def _tree_seconds(data: Dataset, fold: Fold) -> float:
    features = data.features.numbers.shape[1] + data.features.codes.shape[1]
    used, rows = min(features, FEATURES_PER_TREE), len(fold.train) + len(fold.dev)
    splitting = DEPTH * (6e-5 + 6e-9 * used * len(fold.train) + 1.2e-8 * rows) + 2.5e-5 * used
    return splitting + rows * (2e-8 * max(data.n_classes, 1) + 2e-9 * features)


def _boost(data: Dataset, fold: Fold, most_trees: int) -> tuple[Array, int]:
    rng = np.random.default_rng(0)
    train = rng.permutation(fold.train)
    fitted = len(train) - max(1, len(train) // 8)
    bins = _bins(data, train[:fitted], np.concatenate([train, fold.dev]))
    y, weights = data.truth(train)
    z = np.tile(constant_outputs(data, train), (bins.shape[1], 1))
    targets = np.eye(data.n_classes)[y[:fitted], -z.shape[1] :] if data.n_classes else y[:fitted, None]
    shares = weights[:fitted, None] / (weights.mean() or 1)
    loss = METRICS["log_loss" if data.n_classes else "rmse"]
    best_loss, best_tree, best = np.inf, 0, z[len(train) :].copy()

    for tree in range(1, most_trees + 1):
        predicted = probabilities(z[:fitted])[:, -z.shape[1] :] if data.n_classes else z[:fitted]
        residuals = (targets - predicted) * shares
        curvature = predicted * (1 - predicted) * shares if data.n_classes else shares
        # With many classes, one random blend of their residuals shapes the tree that all of them share.
        guide = residuals @ rng.choice([-1.0, 1.0], z.shape[1])
        leaves = _grow(Binned(bins[rng.permutation(len(bins))[:FEATURES_PER_TREE]], fitted), guide)
        sums = [
            [np.bincount(leaves[:fitted], each, 2**DEPTH) for each in part.T]
            for part in (residuals, curvature)
        ]
        z += (RATE * np.array(sums[0]) / (np.array(sums[1]) + 1)).T[leaves]
        stopping_loss = float(loss(z[fitted : len(train)], y[fitted:], weights[fitted:]))
        if stopping_loss < best_loss:
            best_loss, best_tree, best = stopping_loss, tree, z[len(train) :].copy()
        elif tree - best_tree >= PATIENCE:
            break
    return best, tree


def _bins(data: Dataset, fitted: Rows, rows: Rows) -> Array:
    """Each feature as a quantile of the fitted rows, with a category standing for its mean target."""
    features, y = data.features.take(rows), data.y[fitted]
    columns = list(features.numbers.T)
    for codes in features.codes.T - UNSEEN_LEVEL:
        known, size = codes[: len(fitted)], codes.max() + 1
        columns.append(
            (np.bincount(known, y - y.mean(), size) / (np.bincount(known, minlength=size) + 10))[codes]
        )
    places = np.arange(1, BINS) * len(fitted) // BINS
    return np.array([np.sort(each[: len(fitted)])[places].searchsorted(each) for each in columns], np.uint8)


def _grow(binned: Binned, guide: Array) -> Array:
    """Every row's leaf in a full tree whose splits best separate `guide`."""
    bins, fitted = binned
    features, rows = bins.shape
    cells = bins[:, :fitted] + np.arange(features)[:, None] * BINS
    guides, node = np.tile(guide, features), np.zeros(rows, np.intp)
    for level in range(DEPTH):
        places, size = (cells + node[:fitted] * (features * BINS)).ravel(), 2**level * features * BINS
        sums = np.bincount(places, guides, size).reshape(-1, features, BINS).cumsum(axis=2)
        counts = np.bincount(places, minlength=size).reshape(sums.shape).cumsum(axis=2)
        gain = sums**2 / (counts + SMOOTHING) + (sums[..., -1:] - sums) ** 2 / (
            counts[..., -1:] - counts + SMOOTHING
        )
        feature, cut = np.divmod(gain.reshape(len(gain), -1).argmax(axis=1), BINS)
        node = 2 * node + (bins.take(feature[node] * rows + np.arange(rows)) > cut[node])
    return node
