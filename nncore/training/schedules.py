"""Learning-rate schedules: the share of training done, in (0, 1), to a factor on the rate."""

from collections.abc import Callable
from math import cos, pi

WARM_UP = 0.05


def constant(done: float) -> float:
    return 1.0


def linear(done: float) -> float:
    """Rises over the warm-up, then falls in a straight line to zero."""
    return min(done / WARM_UP, (1 - done) / (1 - WARM_UP))


def cosine(done: float) -> float:
    """Rises over the warm-up, then falls as ½(1 + cos(π·done))."""
    return min(done / WARM_UP, 1) * 0.5 * (1 + cos(pi * done))


SCHEDULES: dict[str, Callable[[float], float]] = {"constant": constant, "linear": linear, "cosine": cosine}
