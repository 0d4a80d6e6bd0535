"""Workers on this machine, each in a process of its own."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import cache
from pathlib import Path
from typing import Any

from sweeps.store.snapshot import load_snapshot
from sweeps.workers.base import Timing, timed
from sweeps.workers.pool import ProcessPool

_load_once = cache(load_snapshot)


class LocalWorkers:
    def __init__(self, slots: int) -> None:
        self._pool = ProcessPool(slots, preload=f"sweeps.evaluate.cross_validation, {__name__}")

    @property
    def slots(self) -> int:
        return self._pool.size

    def share(self, snapshot: Path) -> None:
        self._snapshot = snapshot.resolve()

    def submit[T](self, rank: float, task: Callable[..., T], *args: Any) -> Future[tuple[T, Timing]]:
        return self._pool.submit_at(rank, _run_on_snapshot, self._snapshot, task, *args)

    def abandon(self, future: Future[Any]) -> None:
        self._pool.abandon(future)

    def resize(self, slots: int) -> None:
        self._pool.resize(slots)

    def close(self) -> None:
        self._pool.shutdown()


def _run_on_snapshot[T](snapshot: Path, task: Callable[..., T], *args: Any) -> tuple[T, Timing]:
    return timed(_load_once(snapshot), task, *args)
