"""A pool of worker processes.

The standard pool re-imports the caller's script, breaks as a whole when one worker dies, and leaves
its workers running when it is killed. This one does none of these, and runs tasks by priority.
"""

import os
import pickle
import subprocess
import sys
import traceback
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from itertools import count
from queue import PriorityQueue, SimpleQueue
from threading import Lock, Thread
from typing import IO, Any, ParamSpec, TypeVar, cast

P = ParamSpec("P")
T = TypeVar("T")

WORKER_ENVIRONMENT = {
    **dict.fromkeys(
        ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
    ),
    # glibc would otherwise hand every freed array back to the system, and fault it in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}


class WorkerDiedError(RuntimeError):
    """The process ended in the middle of a task."""


class ProcessPool(Executor):
    def __init__(self, size: int, preload: str = "sweeps") -> None:
        """Each worker imports `preload` while it waits for its first task."""
        self._command = [sys.executable, "-P", "-c", f"import {preload}, {__name__} as pool; pool.serve()"]
        self._tasks: PriorityQueue[tuple[float, int, Future[Any] | None, bytes]] = PriorityQueue()
        self._arrivals = count()
        self._lock, self._closed = Lock(), False
        self._processes = [self._start() for _ in range(size)]
        self._threads = [Thread(target=self._feed, args=(slot,), daemon=True) for slot in range(size)]
        for thread in self._threads:
            thread.start()

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        return self.submit_at(0, fn, *args, **kwargs)

    def submit_at(self, rank: float, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        """The waiting task of the lowest rank goes first."""
        future: Future[T] = Future()
        self._tasks.put((rank, next(self._arrivals), future, pickle.dumps((fn, args, kwargs))))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Ends the workers at once, whatever they are doing."""
        with self._lock:
            self._closed = True
            for process in self._processes:
                process.kill()
                self._tasks.put((float("inf"), next(self._arrivals), None, b""))
        for thread in self._threads if wait else ():
            thread.join()

    def _start(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | WORKER_ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,  # Ctrl-C is for the coordinator to handle
        )

    def _feed(self, slot: int) -> None:
        while True:
            _, _, future, task = self._tasks.get()
            if future is None:
                return _reap(self._processes[slot])
            if not future.set_running_or_notify_cancel():
                continue
            try:
                succeeded, value = _exchange(self._processes[slot], task)
            except (OSError, EOFError, pickle.UnpicklingError):
                succeeded, value = False, WorkerDiedError("a worker process died")
                with self._lock:
                    if not self._closed:
                        _reap(self._processes[slot])
                        self._processes[slot] = self._start()
            (future.set_result if succeeded else future.set_exception)(value)


def _exchange(process: subprocess.Popen[bytes], task: bytes) -> tuple[bool, Any]:
    requests, replies = cast("IO[bytes]", process.stdin), cast("IO[bytes]", process.stdout)
    pickle.dump(task, requests)
    requests.flush()
    return cast("tuple[bool, Any]", pickle.load(replies))


def _reap(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:
        process.kill()


def serve() -> None:
    """A worker's whole life. It ends the moment its input closes, as it does when the coordinator dies."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a stray print must not land among the replies
    inbox: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        try:
            while True:
                inbox.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)

    Thread(target=listen, daemon=True).start()
    while True:
        try:
            fn, args, kwargs = pickle.loads(inbox.get())
            reply = (True, fn(*args, **kwargs))
        except Exception as error:
            error.add_note(traceback.format_exc())
            reply = (False, error)
        try:
            pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
            replies.flush()
        except OSError:
            os._exit(0)
