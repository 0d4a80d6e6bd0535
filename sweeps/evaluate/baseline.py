"""Gradient-boosted trees, as a yardstick for what error is achievable. They are never part of a model.

They are written here because importing scikit-learn's takes longer than their whole budget in a short run.
"""

import numpy as np

from nncore.arrays import Array
from sweeps.data.dataset import UNSEEN_LEVEL, Dataset, Fold, Rows, subsample
from sweeps.evaluate.cross_validation import constant_outputs
from sweeps.evaluate.metrics import METRICS, probabilities

DEPTH, SMOOTHING = 5, 3.0
RATE, HASTY_RATE, SUMMED_RATE = 0.2, 0.5, 15  # a budget of few trees takes longer steps
FEWEST_BINS, MOST_BINS, ROWS_PER_BIN = 32, 128, 64
MOST_TREES, FEWEST_TREES, PATIENCE = 300, 30, 10
FEATURES_PER_TREE = 24
FEWEST_ROWS = 1000  # a small budget samples the training rows, but not below this
STOPPING_SHARE = 1 / 8
PRIOR_ROWS = 10  # that pull a rare category's mean target towards the overall one


def baseline_scores(data: Dataset, metric: str, seconds: float) -> list[float]:
    """Dev errors of the first folds, as many as fit `seconds` by an estimate from the arithmetic."""
    scores: list[float] = []
    for whole in data.folds:
        fold = whole if scores else _sampled(data, whole, seconds)
        most = _affordable(data, fold, seconds)
        if most < FEWEST_TREES or len(fold.train) < 2:
            break
        outputs, trees = _boost(data, fold, min(MOST_TREES, most))
        if scores and trees == most:  # it was cut short, and would understate the trees
            break
        scores.append(float(METRICS[metric](outputs, *data.y_and_weights(fold.dev))))
        spent = _binning_seconds(data, fold) + trees * _tree_seconds(data, fold)
        seconds -= spent
        if seconds < spent:
            break
    return scores


def _sampled(data: Dataset, fold: Fold, seconds: float) -> Fold:
    """With few enough training rows to afford some trees."""
    while len(fold.train) > 2 * FEWEST_ROWS and _affordable(data, fold, seconds) < FEWEST_TREES:
        fold = Fold(subsample(fold.train, len(fold.train) * 2 // 3), fold.dev)
    return fold


def _affordable(data: Dataset, fold: Fold, seconds: float) -> int:
    return int((seconds - _binning_seconds(data, fold)) / _tree_seconds(data, fold))


def _binning_seconds(data: Dataset, fold: Fold) -> float:
    return _feature_count(data) * (6e-5 + 6e-8 * (len(fold.train) + len(fold.dev)))


def _tree_seconds(data: Dataset, fold: Fold) -> float:
    used, rows = min(_feature_count(data), FEATURES_PER_TREE), len(fold.train) + len(fold.dev)
    histograms = used * (DEPTH * 4.5e-9 * len(fold.train) + 2.0**DEPTH * 2e-8 * _bin_count(len(fold.train)))
    outputs = data.n_classes if data.n_classes > 2 else 1
    return 3e-4 + histograms + rows * (DEPTH * 8e-9 + 2e-8 * outputs + 6e-8 * bool(data.n_classes))


def _feature_count(data: Dataset) -> int:
    return int(data.features.numbers.shape[1] + data.features.codes.shape[1])


def _bin_count(rows: int) -> int:
    return min(max(rows // ROWS_PER_BIN, FEWEST_BINS), MOST_BINS)


def _boost(data: Dataset, fold: Fold, most_trees: int) -> tuple[Array, int]:
    """The dev rows' outputs, and how many trees were grown."""
    rng = np.random.default_rng(0)
    train, n_bins = rng.permutation(fold.train), _bin_count(len(fold.train))
    # Rows are in this order: those to fit, those that say when to stop, and the dev rows.
    fitted = len(train) - max(1, int(STOPPING_SHARE * len(train)))
    bins = _bins(data, train[:fitted], np.concatenate([train, fold.dev]), n_bins)
    y, weights = data.y_and_weights(train)
    z = np.tile(constant_outputs(data, train), (bins.shape[1], 1))
    outputs = z.shape[1]
    targets = y[:fitted, None] == np.arange(data.n_classes)[-outputs:] if data.n_classes else y[:fitted, None]
    shares = weights[:fitted, None] / (weights.mean() or 1)
    loss = METRICS["log_loss" if data.n_classes else "rmse"]
    rate = min(max(SUMMED_RATE / most_trees, RATE), HASTY_RATE)
    best_loss, best_tree, best = np.inf, 0, z[len(train) :].copy()

    for tree in range(1, most_trees + 1):
        predicted = _probabilities(z[:fitted]) if data.n_classes else z[:fitted]
        residuals = (targets - predicted) * shares
        curvature = predicted * (1 - predicted) * shares if data.n_classes else shares
        # With many classes, one random blend of their residuals shapes the tree that all of them share.
        guide = residuals @ rng.choice([-1.0, 1.0], outputs)
        leaves = _grow(bins[rng.permutation(len(bins))[:FEATURES_PER_TREE]], n_bins, guide)
        pulls, firmness = (
            np.array([np.bincount(leaves[:fitted], each, 2**DEPTH) for each in part.T]).T
            for part in (residuals, curvature)
        )
        z += (rate * pulls / (firmness + 1)).take(leaves, axis=0)
        stopping_loss = float(loss(z[fitted : len(train)], y[fitted:], weights[fitted:]))
        if stopping_loss < best_loss:
            best_loss, best_tree, best = stopping_loss, tree, z[len(train) :].copy()
        elif tree - best_tree >= PATIENCE:
            break
    return best, tree


def _probabilities(z: Array) -> Array:
    """One per output."""
    return np.asarray(0.5 + 0.5 * np.tanh(z / 2)) if z.shape[1] == 1 else probabilities(z)


def _bins(data: Dataset, fitted: Rows, rows: Rows, n_bins: int) -> Array:
    """(features, rows), with a category standing for its mean target in the fitted rows, which come first."""
    features, y = data.features.take(rows), data.y[fitted]
    columns = list(features.numbers.T)
    for codes in features.codes.T - UNSEEN_LEVEL:
        known, size = codes[: len(fitted)], codes.max() + 1
        means = np.bincount(known, y - y.mean(), size) / (np.bincount(known, minlength=size) + PRIOR_ROWS)
        columns.append(means[codes])
    return np.array([_edges(each[: len(fitted)], n_bins).searchsorted(each) for each in columns], np.uint8)


def _edges(values: Array, n_bins: int) -> Array:
    """Half are quantiles of the rows and half of the distinct values, so that rare values get bins too."""
    half, ordered = n_bins // 2, np.sort(values)
    distinct = np.unique(ordered)
    ranks = np.arange(1, half)
    by_rows, by_values = (
        ordered[ranks * len(ordered) // half],
        distinct[(2 * ranks - 1) * len(distinct) // n_bins],
    )
    return np.unique([*by_rows, *by_values, np.inf])  # a missing value sorts after infinity


def _grow(bins: Array, n_bins: int, guide: Array) -> Array:
    """Every row's leaf in a full tree whose splits best separate `guide`, which covers the first rows."""
    (features, rows), fitted = bins.shape, len(guide)
    cells = bins[:, :fitted] + np.arange(features)[:, None] * n_bins
    guides, node = np.tile(guide, features), np.zeros(rows, np.intp)
    for level in range(DEPTH):
        places, size = (cells + node[:fitted] * (features * n_bins)).ravel(), 2**level * features * n_bins
        sums = np.bincount(places, guides, size).reshape(-1, features, n_bins).cumsum(axis=2)
        counts = np.bincount(places, minlength=size).reshape(sums.shape).cumsum(axis=2)
        left = sums**2 / (counts + SMOOTHING)
        right = (sums[..., -1:] - sums) ** 2 / (counts[..., -1:] - counts + SMOOTHING)
        feature, cut = np.divmod((left + right).reshape(len(left), -1).argmax(axis=1), n_bins)
        node = 2 * node + (bins.take(feature[node] * rows + np.arange(rows)) > cut[node])
    return node
