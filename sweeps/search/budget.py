"""The time that a run has left, and how much estimated cost that pays for on this machine."""

import time
from collections.abc import Callable
from math import inf

from sweeps.errors import SweepsError, option
from sweeps.workers.base import Timing

OVERTIME_SHARE, OVERTIME_SECONDS = 0.03, 0.4  # by which a trial that is nearly done may overrun
# Prior beliefs, in seconds of evidence, that this machine is as fast as the cost model's, and that it is
# idle. The second is the stronger, because the first tasks share the cores with the run's own start.
SPEED_PRIOR, IDLE_PRIOR = 1.0, 5.0
SHIPPING_SECONDS = 0.3  # to write the model and the report, on the cost model's machine
MAX_TRACKING_SHARE = 0.25  # of the time; what a slower server lacks is left to `sweeps sync`
DECAY = 0.9  # of the weight of earlier tasks, with each new one


class Budget:
    def __init__(self, seconds: float | None, started: float) -> None:
        """`started` is a reading of `time.monotonic`."""
        self.seconds, self._started = seconds or inf, started
        self.reserve = 0.0  # seconds that are kept back for the final model
        self.tracking_seconds: Callable[[], float] = lambda: 0  # and for delivering the rest to MLflow
        self._estimated = self._cpu = SPEED_PRIOR
        self._wall = self._busy = IDLE_PRIOR

    @property
    def slowdown(self) -> float:
        """Real seconds per estimated second."""
        return self._cpu / self._estimated * self._wall / self._busy

    @property
    def _kept_back(self) -> float:
        return self.reserve + min(self.tracking_seconds(), MAX_TRACKING_SHARE * self.seconds)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def share_used(self) -> float:
        return self.elapsed / self.seconds

    def observe(self, estimated: float, timing: Timing) -> None:
        self._estimated = DECAY * self._estimated + estimated
        self._cpu = DECAY * self._cpu + timing.cpu
        self._wall = DECAY * self._wall + timing.wall
        self._busy = DECAY * self._busy + timing.cpu

    def cost_left(self, slots: int) -> float:
        """The estimated seconds of work that `slots` workers can still do."""
        return (self.seconds - self._kept_back - self.elapsed) * slots / self.slowdown

    def until_cutoff(self) -> float:
        """Seconds until running trials are abandoned."""
        return self.seconds * (1 + OVERTIME_SHARE) + OVERTIME_SECONDS - self._kept_back - self.elapsed

    def until_shipping(self) -> float:
        """Seconds until the model must be put together from the networks that are ready."""
        return self.until_cutoff() + self.reserve - SHIPPING_SECONDS * self.slowdown

    def until_exit(self) -> float:
        """Seconds until the process must begin to exit, to stay within 5% and a second of its time."""
        return self.seconds * 1.05 + 0.7 - self.elapsed

    def too_short(self) -> SweepsError:
        remedy = f"Give it more {option('time')}, or a smaller network."
        return SweepsError(f"Not even one trial fits in {self.seconds:g} s. {remedy}")
