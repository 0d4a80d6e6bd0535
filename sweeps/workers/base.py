"""What local workers and a cluster have in common."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from sweeps.data.dataset import Dataset


class Timing(NamedTuple):
    """The seconds that a task took."""

    wall: float
    cpu: float


class Workers(Protocol):
    @property
    def slots(self) -> int:
        """How many tasks run at once."""

    def share(self, snapshot: Path) -> None:
        """Makes the study's data the first argument of every task."""

    def submit[T](self, rank: float, task: Callable[..., T], *args: Any) -> Future[tuple[T, Timing]]:
        """The result and the time it took, or WorkerDiedError. The lowest rank runs first."""

    def abandon(self, future: Future[Any]) -> None:
        """Frees the worker of a task that is no longer needed, as far as that is possible."""

    def resize(self, slots: int) -> None:
        """Runs this many tasks at once, as far as that is possible."""

    def close(self) -> None: ...


def timed[T](data: Dataset, task: Callable[..., T], *args: Any) -> tuple[T, Timing]:
    wall, cpu = time.perf_counter(), time.thread_time()
    return task(data, *args), Timing(time.perf_counter() - wall, time.thread_time() - cpu)
