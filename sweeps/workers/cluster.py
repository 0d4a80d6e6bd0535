"""Workers on a Dask cluster.

Tasks and data travel as bytes that only our own code unpickles. Dask hangs on what it cannot unpickle,
as happens on a scheduler or a worker that lacks this package.
"""

import pickle
import time
import warnings
import zlib
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from functools import cache, lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

from threadpoolctl import threadpool_limits
lazy from distributed import KilledWorker

import nncore
from sweeps.errors import SweepsError, option
from sweeps.store.snapshot import load_snapshot
from sweeps.workers.base import Timing, timed
from sweeps.workers.pool import WorkerDiedError, run_pickled

CONNECT_SECONDS = 20  # for the scheduler, and then for its first worker
RECOUNT_SECONDS, FETCH_SECONDS = 1.0, 10.0

_unpickle_once = lru_cache(maxsize=1)(pickle.loads)


class ClusterWorkers:
    def __init__(self, address: str) -> None:
        self._fetching, self._is_closed = Lock(), False
        try:
            from distributed import Client
        except ImportError:
            remedy = 'In the clone, run: pip install ".[cluster]"'
            raise SweepsError(f"{option('scheduler')} needs Dask. {remedy}") from None
        try:
            self._client: Any = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
            self._client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            remedy = "Start `dask scheduler` and a `dask worker`, and give the address as tcp://HOST:PORT."
            raise SweepsError(f"No Dask worker answers at {address}. {remedy}") from error
        self._threads, self._counted, self._run = 0, 0.0, _portable_runner()
        while self._threads != self.slots:  # workers that start together connect one after another
            time.sleep(RECOUNT_SECONDS)
        replies = self._client.run(self._run, code_checksum(), b"", b"")
        if unfit := [worker for worker, reply in replies.items() if reply is None]:
            self.close()
            raise _other_code(f"The Dask worker {unfit[0]}")

    @property
    def slots(self) -> int:
        if time.monotonic() - self._counted >= RECOUNT_SECONDS:
            try:
                self._threads, self._counted = sum(self._client.nthreads().values()) or 1, time.monotonic()
            except OSError:
                raise _scheduler_gone() from None
        return self._threads

    def share(self, snapshot: Path) -> None:
        # As a task, not scattered: the scheduler can then send it again if every worker that holds it dies.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            self._data = self._client.submit(bytes, pickle.dumps(load_snapshot(snapshot)), pure=False)

    def submit[T](self, rank: float, task: Callable[..., T], *args: Any) -> Future[tuple[T, Timing]]:
        call = pickle.dumps((timed, (task, *args), {}))
        remote = self._client.submit(self._run, code_checksum(), self._data, call, pure=False, priority=-rank)
        local: Future[tuple[T, Timing]] = Future()

        def settle(_: object) -> None:
            if not local.set_running_or_notify_cancel():
                return
            value: Any
            try:
                with self._fetching:
                    if self._is_closed:
                        raise CancelledError
                    reply = remote.result()
                succeeded, value = pickle.loads(reply) if reply else (False, _other_code("A new Dask worker"))
            except KilledWorker:
                succeeded, value = False, WorkerDiedError("died, perhaps for lack of memory")
            except CancelledError, OSError:
                succeeded, value = False, _scheduler_gone()
            except Exception as error:
                succeeded, value = False, error
            (local.set_result if succeeded else local.set_exception)(value)

        local.add_done_callback(lambda _: remote.cancel() if local.cancelled() else remote.release())
        remote.add_done_callback(settle)
        return local

    def abandon(self, future: Future[Any]) -> None:
        future.cancel()

    def resize(self, slots: int) -> None:
        """Does nothing: a cluster's size is its owner's choice, and Dask retries a dead worker's tasks."""

    def close(self) -> None:
        """Waits for a result that is being fetched, or its thread would hang and prevent the exit."""
        self._is_closed = True
        if self._fetching.acquire(timeout=FETCH_SECONDS):
            self._fetching.release()
        self._client.close()


@cache
def code_checksum() -> int:
    """A checksum of this package's source. Two clones can differ under one version number."""
    packages = Path(nncore.__file__).parent, Path(__file__).parents[1]
    files = (path for package in packages for path in package.rglob("*.py"))
    return sum(zlib.crc32(path.read_text(encoding="utf-8").encode()) for path in files)


def run_task(data: bytes, call: bytes) -> bytes:
    threadpool_limits(1)  # more BLAS threads would sum in another order, and so change the results
    return run_pickled(call, _unpickle_once(data))


def _portable_runner() -> Callable[[int, bytes, bytes], bytes | None]:
    """Dask sends a nested function by value, so this one also runs where the package is not installed."""

    def run(checksum: int, data: bytes, call: bytes) -> bytes | None:
        try:
            from sweeps.workers.cluster import code_checksum, run_task
        except ImportError:
            return None
        return None if code_checksum() != checksum else call and run_task(data, call)

    return run


def _other_code(worker: str) -> SweepsError:
    return SweepsError(
        f"{worker} lacks nn-sweeps, or has another version of it. Install the same clone on every worker "
        'with `pip install ".[cluster]"`, restart them, and run the same command again.'
    )


def _scheduler_gone() -> SweepsError:
    return SweepsError("The Dask scheduler is gone. Run the same command again to resume.")
