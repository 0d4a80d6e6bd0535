"""Where the bins of a piecewise-linear embedding begin and end."""

import numpy as np

from nncore.arrays import Array
from nncore.knobs import K

CANDIDATES = 255


def bin_edges(x: Array, targets: Array, bins: int) -> Array:
    """At most bins + 1 rising edges for one column. `targets` is (rows, outputs)."""
    order = np.argsort(x, kind="stable")
    x = x[order]
    sums = np.vstack([np.zeros(targets.shape[1]), np.cumsum(targets[order], axis=0, dtype=np.float64)])
    cuts = np.flatnonzero(np.diff(x)) + 1  # the rows at which a new value begins
    if len(cuts) > CANDIDATES:
        cuts = cuts[np.linspace(0, len(cuts) - 1, CANDIDATES).astype(int)]
    if len(cuts) < bins:
        return np.unique(x)
    chosen = np.array([0, len(x)])
    for _ in range(int(K["sup"] * bins) // (2 if K["sharp"] else 1)):
        place = np.searchsorted(chosen, cuts, side="right")
        low, high = chosen[place - 1], chosen[place]
        left, right = cuts - low, high - cuts
        contrast = (sums[cuts] - sums[low]) - (sums[high] - sums[low]) * (left / (high - low))[:, None]
        gain = (
            np.square(contrast).sum(axis=1)
            * (high - low)
            / np.maximum(left * right, 1)
            * (np.minimum(left, right) >= 4)
        )
        chosen = np.union1d(chosen, cuts[gain.argmax()])
    inner = chosen[1:-1]
    edges = np.concatenate([x[inner - 1], x[inner]]) if K["sharp"] else (x[inner - 1] + x[inner]) / 2
    even = x[np.linspace(0, len(x) - 1, bins + 1 - len(edges)).astype(int)]
    return np.union1d(edges, even)
