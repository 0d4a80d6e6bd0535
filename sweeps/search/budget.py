"""The time that a run has left, in the cost model's units."""

import time
from math import inf
from typing import NamedTuple

from sweeps.errors import SweepsError

OVERTIME_SHARE, OVERTIME_SECONDS = 0.03, 0.4  # for which a trial that is nearly done may overrun
# Weights of the guesses that this is the reference machine, and that it is idle. The second is firm,
# because the first tasks share the cores with the coordinator's own start.
SPEED_PRIOR, IDLE_PRIOR = 1.0, 5.0
MEMORY = 0.9  # of earlier tasks


class Spent(NamedTuple):
    wall: float
    processor: float


class Budget:
    def __init__(self, seconds: float | None, started: float) -> None:
        """`started` is on time.monotonic's scale."""
        self.seconds, self._started = seconds or inf, started
        self.reserve = 0.0  # seconds that the final model will take
        self._estimated = self._processor = SPEED_PRIOR
        self._wall = self._busy = IDLE_PRIOR

    @property
    def pace(self) -> float:
        """Real seconds per estimated second."""
        return self._processor / self._estimated * self._wall / self._busy

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def observe(self, estimated: float, spent: Spent) -> None:
        self._estimated = MEMORY * self._estimated + estimated
        self._processor = MEMORY * self._processor + spent.processor
        self._wall = MEMORY * self._wall + spent.wall
        self._busy = MEMORY * self._busy + spent.processor

    def cost_left(self, slots: int) -> float:
        """The work that `slots` workers can still do."""
        return (self.seconds - self.reserve - self.elapsed) * slots / self.pace

    def until_cutoff(self) -> float:
        """Seconds until trials in flight are given up."""
        return self.seconds * (1 + OVERTIME_SHARE) + OVERTIME_SECONDS - self.reserve - self.elapsed

    def until_exit(self) -> float:
        """Seconds until the process must begin to exit, to stay within 5% and a second of its time."""
        return self.seconds * 1.05 + 0.7 - self.elapsed


def too_little_time(seconds: float) -> SweepsError:
    return SweepsError(
        f"Not even one trial fits in {seconds:g} s. Give it more --time, or a smaller network."
    )
