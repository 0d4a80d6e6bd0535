"""Delivers a study to MLflow, beside a run or when asked to.

MLflow runs in a process of its own, where it can neither hold up the study nor change the caller's MLflow.
"""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from copy import copy
from functools import cache
from pathlib import Path
from threading import Event, Lock, Thread
from typing import Any

from sweeps.errors import SweepsError
from sweeps.files import write_text
from sweeps.formatting import format_command, join_words, pluralize
from sweeps.store.folder import StudyFolder
from sweeps.tracking.destination import Destination
from sweeps.workers.pool import ProcessPool
lazy from sweeps.store.record import Record
lazy from sweeps.tracking.projection import Projection

MAX_SECONDS = 600  # for MLflow to catch up at the end of a command
PAUSE_SECONDS, RETRY_SECONDS = 0.5, 10.0
# Counted in the time that one trial takes to log: the model with the summary, and the chance that
# a trial's verdict must be logged anew.
FINISH_COST, VERDICT_COST = 10, 0.05


class Tracker:
    """Follows a running study, off the training path. Nothing that goes wrong here costs a trial."""

    def __init__(
        self,
        folder: StudyFolder,
        tracking_uri: str | None,
        *,
        remember: bool = True,
        pool: ProcessPool | None = None,
    ) -> None:
        """`pool` is one from `preload`."""
        self._folder, self.destination = folder, Destination.parse(folder.root, tracking_uri)
        state = _read_state(folder)
        is_same = state["tracking_uri"] == self.destination.url
        self._remember = remember or is_same
        self._trials: int = state["trials"] if is_same else 0  # that MLflow has
        self._models: list[int] = state["models"] if is_same else []
        self._record: Record | None = None
        self._error: str | None = None
        self._trial_seconds = 0.02
        self._finishing, self._lock, self._closed = Event(), Lock(), False
        self._start_process(pool)
        self._thread = Thread(target=self._follow, daemon=True)
        self._thread.start()

    @property
    def seconds_needed(self) -> float:
        """An estimate of what `finish` would take now."""
        trials = len(self._record.trials) if self._record else 0
        cost = FINISH_COST + VERDICT_COST * trials + max(trials - self._trials, 0)
        return 0 if self._error else cost * self._trial_seconds

    def update(self, record: Record) -> None:
        """Returns at once. Only the latest record counts, as each holds all the earlier ones."""
        if not self._record:
            self._save_state()  # so that `sweeps sync` knows the server even after a kill
        self._record = record

    def finish(self, record: Record, timeout: float | None) -> str | None:
        """Delivers the rest. If that fails or takes too long, returns a warning that says what is missing."""
        self._record = record
        self._finishing.set()
        self._thread.join(timeout and max(timeout, 0))
        cause = self._error or ("the time ran out" if self._thread.is_alive() else None)
        self._save_state()
        return cause and self._warning(record, cause)

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._finishing.set()
        self._pool.shutdown()

    def call(self, method: str, *args: object) -> Any:
        """Calls the study's `Projection` in the other process."""
        with self._lock:
            if self._closed:
                raise SweepsError("tracking has ended")
            reply = self._pool.submit(call_projection, self.destination, self._folder, method, *args)
        return reply.result()

    def _start_process(self, pool: ProcessPool | None = None) -> None:
        self._pool = pool or ProcessPool(1)
        self._pool.submit(call_projection, self.destination, self._folder, "step")  # loads MLflow meanwhile

    def _follow(self) -> None:
        attempted = None
        while not self._finishing.wait(RETRY_SECONDS if self._error else PAUSE_SECONDS):
            if self._record is not attempted or self._error:
                attempted = self._record
                if not self._deliver(final=False) and self._finishing.is_set():
                    return  # it is out of reach this very moment, so a last try would only hold up the exit
        # A failure is retried if it came out of the blue, or if the attempt delivered something.
        attempts = 2 if attempted and not self._error else 1
        while attempts:
            before = self._trials, self._models
            self._deliver(final=True)
            attempts = attempts - (before == (self._trials, self._models)) if self._error else 0

    def _deliver(self, *, final: bool) -> bool:
        """Returns whether MLflow answered at all."""
        last_step = None
        if not (record := self._record):
            return False
        try:  # with a copy, as pickling fails if the run's thread caches a property meanwhile
            self.call("begin", record.changed(trials=tuple(map(copy, record.trials))), final)
            while delivered := self.call("step"):
                if last_step and delivered[0] > self._trials:
                    self._trial_seconds += 0.1 * (time.monotonic() - last_step - self._trial_seconds)
                (self._trials, self._models), self._error, last_step = delivered, None, time.monotonic()
                if self._finishing.is_set() and not final:
                    break
        except Exception as error:
            self._error = str(error)
            with self._lock:
                if not self._closed:  # MLflow's client would hold on to a store that is gone
                    self._pool.shutdown()
                    self._start_process()
        return last_step is not None

    def _warning(self, record: Record, cause: str) -> str:
        trials, url, login = len(record.trials) - self._trials, self.destination.url, self.destination.login
        missing = [pluralize(trials, "trial")] if trials > 0 else []
        missing += [f"model {each}" for each in self._folder.model_versions() if each not in self._models]
        uri = url.replace("://", "://USER:PASSWORD@") if url and login else None if self._remember else url
        command = format_command("sync", self._folder.name, f"--tracking-uri {uri}" if uri else "")
        return (
            f"MLflow at {self.destination} lacks {join_words(missing or ['the latest changes'])}: {cause}. "
            f"Nothing is lost, and `{command}` delivers the rest."
        )

    def _save_state(self) -> None:
        state = {"tracking_uri": self.destination.url, "trials": self._trials, "models": self._models}
        if self._remember:
            with suppress(OSError):
                write_text(self._folder.tracking_state, json.dumps({"format": 1} | state) + "\n")


def preload(root: Path) -> ProcessPool:
    """A process that loads MLflow for the local store, on a core that is still idle. It writes nothing."""
    pool = ProcessPool(1)
    pool.submit(Destination.parse(root, None).prepare)
    return pool


def sync(folder: StudyFolder, record: Record, tracking_uri: str | None = None) -> str:
    """Delivers what MLflow lacks of a study, by default to where its last run logged. Returns the address."""
    with _synced(folder, record, tracking_uri) as tracker:
        return str(tracker.destination)


def register(folder: StudyFolder, record: Record, model_name: str, tracking_uri: str | None = None) -> str:
    """Delivers the study, adds `record.result` to MLflow's registry, and returns its address there."""
    if not record.result:
        raise SweepsError(f"Study {folder.name!r} has no model yet. Let a run of it end first.")
    with _synced(folder, record, tracking_uri) as tracker:
        try:
            return f"models:/{model_name}/{tracker.call('register', record, model_name)}"
        except (SweepsError, RuntimeError) as error:
            raise SweepsError(f"Cannot register {folder.name}@{record.result.version}: {error}.") from None


@contextmanager
def syncing_after(
    folder: StudyFolder, read_record: Callable[[], Record], warn: Callable[[str], None]
) -> Iterator[None]:
    """Delivers what the block adds to a study, if its runs log to MLflow. MLflow loads meanwhile."""
    if not folder.tracking_state.exists():
        yield
        return
    with closing(Tracker(folder, _read_state(folder)["tracking_uri"])) as tracker:
        yield
        if warning := tracker.finish(read_record(), MAX_SECONDS):
            warn(warning)


@contextmanager
def _synced(folder: StudyFolder, record: Record, tracking_uri: str | None) -> Iterator[Tracker]:
    uri = _read_state(folder)["tracking_uri"] if tracking_uri is None else tracking_uri
    with closing(Tracker(folder, uri, remember=False)) as tracker:
        if warning := tracker.finish(record, None):
            raise SweepsError(warning)
        yield tracker


def _read_state(folder: StudyFolder) -> dict[str, Any]:
    """The server that the last run logged to, if any, and what has been delivered there."""
    state: dict[str, Any] = {"tracking_uri": None, "trials": 0, "models": []}
    with suppress(OSError, ValueError):
        state.update(json.loads(folder.tracking_state.read_bytes()))
    return state


def call_projection(destination: Destination, folder: StudyFolder, method: str, *args: object) -> Any:
    """Runs MLflow in this process. Its errors become SweepsError, which the caller can read without it."""
    try:
        return getattr(_projection(destination, folder), method)(*args)
    except Exception as error:
        raise SweepsError(" ".join(str(error).split())[:300].rstrip(".") or type(error).__name__) from None


@cache
def _projection(destination: Destination, folder: StudyFolder) -> Projection:
    mlflow_version = destination.prepare()  # which must come before MLflow's import
    return Projection(destination, folder, mlflow_version)
