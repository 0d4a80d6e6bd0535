"""A Bayesian output layer, whose penalties are set by the evidence (MacKay 1992, Bayesian Interpolation).

Given fixed features, the best weights follow from Newton's method. Each group of weights then gets the
penalty under which the training rows are likeliest, and the two steps alternate. No rows are held out.
"""

import numpy as np

from nncore.arrays import Array
from nncore.losses import CLASS_LOSSES, Loss

BIAS, UNITS, FIRST_INPUT = 0, 1, 2  # groups; each input of a skip path is one of its own
BIAS_PENALTY, INPUT_PENALTY = 0.01, 10.0  # at the start
PENALTY_LIMITS = 1e-3, 1e6
POOLING = 2.0  # in weights: how strongly the inputs' penalties are drawn to their common one
MAX_STEP, SMALL_MATRIX = 2.0, 48


class BayesianLayer:
    """outputs = weights·features, with `features` (count, rows): the units, any inputs, and then ones."""

    def __init__(
        self, features: Array, units: int, penalty: float, loss: Loss, targets: Array, row_weights: Array
    ) -> None:
        self.features, self.loss, self.targets, self.row_weights = features, loss, targets, row_weights
        inputs = len(features) - units - 1
        self.groups = np.array([*[UNITS] * units, *range(FIRST_INPUT, FIRST_INPUT + inputs), BIAS])
        self.penalties = np.array([BIAS_PENALTY, penalty, *[INPUT_PENALTY] * inputs])
        self.weights = np.zeros((len(targets), len(features)), features.dtype)
        self.z = np.zeros_like(targets)
        self.has_noise_level = loss not in CLASS_LOSSES.values()
        self.precision = 3.0 if self.has_noise_level else 1.0  # of the noise
        self._curvature = np.zeros_like(row_weights)

    def update_hessian(self) -> None:
        """All outputs share one Hessian, from their mean curvature."""
        curvature = self._row_curvature() * self.row_weights
        if not np.array_equal(curvature, self._curvature):
            scaled = self.features * np.sqrt(curvature)
            self._curvature, self.hessian = curvature, (scaled @ scaled.T).astype(float)

    def solve(self, steps: int, strength: float = 1.0, dropout: float = 0.0) -> None:
        """Minimises the loss plus `strength` times the penalties, by preconditioned conjugate gradients.

        Dropout is applied as its expected effect, which is a penalty too (Wager et al. 2013).
        """
        hessian = self.precision * self.hessian
        penalty = strength * self.penalties[self.groups]
        penalty += hessian.diagonal() * (1e-6 + (self.groups == UNITS) * dropout / (1 - dropout))
        root = inverse_cholesky(hessian + np.diag(penalty)).astype(self.z.dtype)
        self.well_determined = (1 - penalty * np.square(root).sum(axis=0)).clip(1e-6)  # per weight
        penalty = penalty.astype(self.z.dtype)
        direction, previous = np.zeros_like(self.weights), None
        for _ in range(steps):
            gradient = self._slope(self.z) @ self.features.T + penalty * self.weights
            whitened = gradient @ root.T
            if previous is not None:  # Polak and Ribière's rule
                direction *= max(0, np.vdot(whitened, whitened - previous) / np.vdot(previous, previous))
            direction -= whitened @ root
            change, start = direction @ self.features, np.vdot(gradient, direction)
            if not start < -1e-3:
                break
            end = np.vdot(self._slope(self.z + change), change)
            end += np.vdot(penalty * (self.weights + direction), direction)
            step = start / min(start - end, start / MAX_STEP)  # where the secant's slope is zero
            self.weights += step * direction
            self.z += step * change
            previous = whitened

    def update_penalties(self) -> None:
        """A group's penalty becomes its number of well-determined weights over their sum of squares."""
        counts = np.bincount(self.groups, self.well_determined).astype(float)
        squares = np.bincount(self.groups, np.square(self.weights).mean(axis=0)) + 1e-12
        if self.has_noise_level:  # from Pearson's statistic
            slopes = self.loss.slope(self.z, self.targets, np.empty_like(self.z))
            pearson = np.square(slopes[0]) / self._row_curvature() @ self.row_weights
            self.precision = float(max(self.row_weights.sum() - counts.sum(), 1) / (pearson + 1e-6))
        inputs = slice(FIRST_INPUT, None)
        squares[inputs] += POOLING * squares[inputs].sum() / (counts[inputs].sum() or 1)
        counts[inputs] += POOLING
        self.penalties[UNITS:] = (counts / squares)[UNITS:].clip(*PENALTY_LIMITS)

    def _row_curvature(self) -> Array:
        prediction = np.empty_like(self.z)
        self.loss.predict(self.z, prediction)
        return np.asarray(self.loss.curvature(prediction, self.targets).mean(axis=0) + 1e-4)

    def _slope(self, z: Array) -> Array:
        return np.asarray(
            self.loss.slope(z, self.targets, np.empty_like(z)) * (self.precision * self.row_weights)
        )


def inverse_cholesky(matrix: Array) -> Array:
    """The lower triangular W for which W·matrix·Wᵀ is the identity, and so WᵀW is the matrix's inverse.

    NumPy cannot invert a triangle as such. By halves, nearly all of the work is matrix products.
    """
    if len(matrix) <= SMALL_MATRIX:
        return np.linalg.inv(np.linalg.cholesky(matrix))
    half, root = len(matrix) // 2, np.zeros_like(matrix)
    root[:half, :half] = first = inverse_cholesky(matrix[:half, :half])
    coupling = matrix[half:, :half] @ first.T
    root[half:, half:] = second = inverse_cholesky(matrix[half:, half:] - coupling @ coupling.T)
    root[half:, :half] = -second @ (coupling @ first)
    return root
