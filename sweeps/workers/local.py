"""Where tasks run: in local processes, or on a Dask cluster."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Protocol, TypeVar

from sweeps.search.budget import Spent
from sweeps.store.folder import StudyFolder
from sweeps.store.snapshot import SharedSnapshot
from sweeps.workers.pool import ProcessPool

T = TypeVar("T")


class Workers(Protocol):
    @property
    def slots(self) -> int:
        """How many tasks run at once."""

    def share(self, folder: StudyFolder) -> None:
        """Makes the study's data the first argument of every task."""

    def submit(self, rank: float, task: Callable[..., T], *args: Any) -> Future[tuple[T, Spent]]:
        """The result and the time it took, or WorkerDiedError. The lowest rank goes first."""

    def close(self) -> None: ...


def timed(task: Callable[..., T], *args: Any) -> tuple[T, Spent]:
    wall, processor = time.perf_counter(), time.thread_time()
    return task(*args), Spent(time.perf_counter() - wall, time.thread_time() - processor)


class LocalWorkers:
    def __init__(self, slots: int) -> None:
        self.slots = slots
        self._pool = ProcessPool(slots, preload=f"sweeps.evaluate.cross_validation, {__name__}")

    def share(self, folder: StudyFolder) -> None:
        self._data = SharedSnapshot(folder.data)

    def submit(self, rank: float, task: Callable[..., T], *args: Any) -> Future[tuple[T, Spent]]:
        return self._pool.submit_at(rank, timed, task, self._data, *args)

    def close(self) -> None:
        self._pool.shutdown()
