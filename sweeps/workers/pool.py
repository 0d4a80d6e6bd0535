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
from heapq import heappop, heappush
from itertools import count
from queue import SimpleQueue
from threading import Condition, Thread
from typing import IO, Any, cast

from sweeps.lazy_imports import import_lazily

THREAD_SETTINGS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
WORKER_ENVIRONMENT = dict.fromkeys(THREAD_SETTINGS, "1") | {
    # glibc would otherwise hand every freed array back to the system, and fault it in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}


class WorkerDiedError(RuntimeError):
    """A worker's process ended in the middle of a task. The message completes "its worker …"."""


class ProcessPool(Executor):
    def __init__(self, size: int, preload: str = "sweeps") -> None:
        """Each worker imports the modules in `preload` while it waits for its first task."""
        self._command = [sys.executable, "-P", "-c", f"import {__name__} as pool; pool.serve({preload!r})"]
        self._tasks: list[tuple[float, int, Future[Any], bytes]] = []  # a heap
        self._busy: dict[Future[Any], subprocess.Popen[bytes]] = {}
        self._arrivals, self._changed = count(), Condition()
        self.size, self._closed = size, False
        self._processes = {slot: self._start() for slot in range(size)}
        self._threads = [Thread(target=self._feed, args=(slot,), daemon=True) for slot in range(size)]
        for thread in self._threads:
            thread.start()

    def submit[**P, T](self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        return self.submit_at(0, fn, *args, **kwargs)

    def submit_at[**P, T](
        self, rank: float, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> Future[T]:
        """Of the waiting tasks, the one with the lowest rank runs first."""
        future: Future[T] = Future()
        with self._changed:
            heappush(self._tasks, (rank, next(self._arrivals), future, pickle.dumps((fn, args, kwargs))))
            self._changed.notify_all()
        return future

    def abandon(self, future: Future[Any]) -> None:
        """Cancels a task or, if it has begun, kills its worker, which is then replaced."""
        with self._changed:
            if not future.cancel() and future in self._busy:
                self._busy[future].kill()

    def resize(self, size: int) -> None:
        """Uses from one worker up to the first number of them. A spare one ends after its current task."""
        with self._changed:
            self.size = min(max(size, 1), len(self._threads))
            self._changed.notify_all()

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Ends the workers at once, whatever they are doing."""
        with self._changed:
            self._closed = True
            for process in self._processes.values():
                process.kill()
            for _, _, future, _ in self._tasks:
                future.cancel()
            self._changed.notify_all()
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

    def _stop(self, slot: int) -> int | None:
        """Returns the exit code."""
        with self._changed:
            process = self._processes.pop(slot, None)
        if process:
            with suppress(OSError), process:
                process.kill()
        return process.returncode if process else None

    def _feed(self, slot: int) -> None:
        """Hands tasks to one worker, and passes their outcomes on."""
        while True:
            with self._changed:
                while not self._closed and not (self._tasks and slot < self.size):
                    if slot >= self.size:
                        self._stop(slot)  # to free its memory
                    self._changed.wait()
                if self._closed:
                    self._stop(slot)
                    return
                _, _, future, task = heappop(self._tasks)
            if future.set_running_or_notify_cancel():
                try:
                    succeeded, value = pickle.loads(self._exchange(slot, future, task))
                except Exception as error:
                    succeeded, value = False, error
                (future.set_result if succeeded else future.set_exception)(value)

    def _exchange(self, slot: int, future: Future[Any], task: bytes) -> bytes:
        with self._changed:
            if self._closed:
                raise WorkerDiedError("was shut down")
            process = self._processes[slot] = self._processes.get(slot) or self._start()
            self._busy[future] = process
        try:
            _send(cast("IO[bytes]", process.stdin), task)
            return _receive(cast("IO[bytes]", process.stdout))
        except OSError, EOFError:
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
            code = self._stop(slot)
        finally:
            with self._changed:
                del self._busy[future]
        if code == -9:  # SIGKILL
            raise WorkerDiedError("was killed, probably for lack of memory")
        raise WorkerDiedError(f"ended with exit code {code}")


def _send(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(len(message).to_bytes(8))
    pipe.write(message)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> bytes:
    size = int.from_bytes(pipe.read(8))
    if not size or len(message := pipe.read(size)) < size:
        raise EOFError
    return message


def serve(preload: str) -> None:
    """A worker's main loop. It ends the moment its input closes, as it does when the coordinator dies."""
    # The pipes move off the standard streams. A stray print must not land among the replies, and on
    # Windows, loading a library such as NumPy deadlocks while another thread is reading standard input.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    inbox: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        try:
            while True:
                inbox.put(_receive(requests))
        finally:
            os._exit(0)

    Thread(target=listen, daemon=True).start()
    for module in preload.split(","):
        __import__(module.strip())
    import_lazily("mlflow", "sklearn")
    with suppress(OSError):
        while True:
            _send(replies, run_pickled(inbox.get()))
    os._exit(0)


def run_pickled(task: bytes, *first_args: Any) -> bytes:
    """Runs a pickled call. The pickled reply says whether it succeeded, and holds its result or its error."""
    try:
        fn, args, kwargs = pickle.loads(task)
        return pickle.dumps((True, fn(*first_args, *args, **kwargs)), pickle.HIGHEST_PROTOCOL)
    except Exception as error:
        error.add_note(traceback.format_exc())
        try:
            return pickle.dumps((False, error))
        except Exception:
            return pickle.dumps((False, RuntimeError(traceback.format_exc())))
