"""Where the bins of a piecewise-linear embedding begin and end."""

import numpy as np

from nncore.arrays import Array

MOST_EVEN_BINS = 24
MOST_CANDIDATES = 255
FEWEST_ROWS = 4  # on either side of a step
SIGNIFICANT = 8.0  # a step must explain this many times what chance would


def bin_edges(x: Array, targets: Array, bins: int, targeted: float) -> Array:
    """At most bins + 1 rising edges for one column, given `targets` as (rows, outputs).

    Up to the share `targeted` of the bins go to steps in the target: a narrow bin across each lets the
    network be as sharp there as a tree. The rest hold equal numbers of rows.
    """
    order = np.argsort(x)
    x = x[order]
    cuts = np.flatnonzero(np.diff(x)) + 1  # the rows at which a new value begins
    if len(cuts) < min(bins, MOST_EVEN_BINS):
        return np.unique(x)
    if len(cuts) > MOST_CANDIDATES:
        cuts = cuts[np.linspace(0, len(cuts) - 1, MOST_CANDIDATES).astype(int)]
    steps = _steps(targets.take(order, axis=0), cuts, int(targeted * bins / 2))
    even = np.linspace(0, len(x) - 1, min(MOST_EVEN_BINS, bins - 2 * len(steps)) + 1).astype(int)
    return np.unique(x[np.concatenate([steps - 1, steps, even])])


def _steps(targets: Array, cuts: Array, most: int) -> Array:
    """The cuts that a regression tree on this column alone would make first."""
    places = np.array([0, *cuts, len(targets)])
    sums = np.cumsum([0 * targets[0], *np.add.reduceat(targets, places[:-1])], axis=0, dtype=np.float64)
    variance = np.vdot(targets, targets) / len(targets) - np.square(sums[-1] / len(targets)).sum()
    least_gain = SIGNIFICANT * variance / targets.shape[1] ** 0.5
    chosen, inner = np.array([0, len(cuts) + 1]), np.arange(1, len(cuts) + 1)  # as places among the places
    for _ in range(most):
        after = np.searchsorted(chosen, inner, side="right")
        low, high = chosen[after - 1], chosen[after]
        left, right = cuts - places[low], places[high] - cuts
        excess = sums[1:-1] - sums[low] - (sums[high] - sums[low]) * (left / (left + right))[:, None]
        gain = np.square(excess).sum(axis=1) * (1 / np.maximum(left, 1) + 1 / right)
        gain[np.minimum(left, right) < FEWEST_ROWS] = 0
        if gain.max(initial=0) <= max(least_gain, 0):
            break
        chosen = np.insert(chosen, after[gain.argmax()], inner[gain.argmax()])
    return np.asarray(places[chosen[1:-1]])
