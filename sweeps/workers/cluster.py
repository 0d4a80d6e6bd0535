"""Workers on a Dask cluster."""

import warnings
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from sweeps.data.dataset import Dataset
from sweeps.errors import SweepsError
from sweeps.search.budget import Spent
from sweeps.store.folder import StudyFolder
from sweeps.store.snapshot import load_snapshot
from sweeps.workers.local import timed
from sweeps.workers.pool import WorkerDiedError

T = TypeVar("T")

PATIENCE = 20  # seconds, for the scheduler and then for its first worker


class ClusterWorkers:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise SweepsError('--scheduler needs Dask. In the clone, run: pip install ".[cluster]"') from None
        try:
            self._client: Any = Client(address, timeout=PATIENCE, set_as_default=False)
            self._client.wait_for_workers(1, timeout=PATIENCE)
        except (OSError, ValueError) as error:
            remedy = "Start `dask scheduler` and a `dask worker`, and give the address as tcp://HOST:PORT."
            raise SweepsError(f"No Dask worker answers at {address}. {remedy}") from error
        self.slots = sum(self._client.nthreads().values())

    def share(self, folder: StudyFolder) -> None:
        # As a task, not scattered: the scheduler can then send it again if every worker that holds it dies.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            self._data = self._client.submit(_arrive, load_snapshot(folder.data), pure=False)

    def submit(self, rank: float, task: Callable[..., T], *args: Any) -> Future[tuple[T, Spent]]:
        from distributed import KilledWorker

        remote = self._client.submit(_on_one_thread, task, self._data, *args, pure=False, priority=-rank)
        local: Future[tuple[T, Spent]] = Future()

        def settle(_: object) -> None:
            if not local.set_running_or_notify_cancel():
                return
            try:
                local.set_result(remote.result())
            except KilledWorker:
                local.set_exception(WorkerDiedError("a Dask worker died"))
            except (CancelledError, OSError):
                local.set_exception(
                    SweepsError("The Dask scheduler is gone. Run the same command again to resume.")
                )
            except Exception as error:
                local.set_exception(error)

        local.add_done_callback(lambda _: remote.cancel() if local.cancelled() else remote.release())
        remote.add_done_callback(settle)
        return local

    def close(self) -> None:
        self._client.close()


def _arrive(data: Dataset) -> Dataset:
    return data


def _on_one_thread(task: Callable[..., T], *args: Any) -> tuple[T, Spent]:
    """More BLAS threads would sum in another order, and the study would differ from a local one."""
    threadpool_limits(1)
    return timed(task, *args)
