"""Keeps MLflow up to date with a running study, off the training path."""

from threading import Event, Thread

from sweeps.store.folder import StudyFolder
from sweeps.store.record import Record
from sweeps.tracking.apart import SinkProcess
from sweeps.tracking.local import LocalStore
from sweeps.tracking.projection import Projection
from sweeps.tracking.remote import Server

PAUSE, PAUSE_AFTER_TROUBLE = 1.0, 5.0  # seconds, in which trials gather into one batch


class Tracker:
    def __init__(self, folder: StudyFolder, tracking_uri: str | None) -> None:
        self._place = LocalStore.of(folder.root) if tracking_uri is None else Server.at(tracking_uri)
        self._folder, self._sink = folder, SinkProcess(self._place)
        self._record: Record | None = None
        self._projection: Projection | None = None
        self._trouble: str | None = None
        self._changed, self._ending, self._closed = Event(), Event(), False
        self._thread = Thread(target=self._follow, daemon=True)
        self._thread.start()

    def update(self, record: Record) -> None:
        """Returns at once. Only the latest record counts, as each holds all the earlier ones."""
        self._record = record
        self._changed.set()

    def finish(self, record: Record, timeout: float) -> str | None:
        """Brings everything up to date. Returns a warning if that failed or took too long."""
        self._record = record
        self._ending.set()
        self._changed.set()
        self._thread.join(max(timeout, 0))
        trouble = "there was no time left" if self._thread.is_alive() and not self._trouble else self._trouble
        return trouble and (
            f"MLflow at {self._place} is not up to date: {trouble}. "
            "No trial is lost, and the next run catches up."
        )

    def close(self) -> None:
        self._closed = True
        self._ending.set()
        self._changed.set()
        self._sink.close()

    def _follow(self) -> None:
        while self._changed.wait() and not self._ending.is_set():
            self._changed.clear()
            was_surveying = self._projection is None
            self._show(final=False)
            if self._trouble and was_surveying and self._ending.is_set():
                return  # it is out of reach this very moment, so a last try would only hold up the exit
            self._ending.wait(PAUSE_AFTER_TROUBLE if self._trouble else PAUSE)
            if self._ending.is_set():
                break
        self._projection = None  # runs may have been deleted meanwhile
        self._show(final=True)

    def _show(self, *, final: bool) -> None:
        if self._closed or not (record := self._record):
            return
        try:
            self._projection = self._projection or Projection(self._sink, self._folder, record)
            self._trouble = None
            self._projection.show(record, final=final)
        except Exception as error:  # nothing that goes wrong here may cost a trial
            self._projection, self._trouble = (
                None,
                " ".join(str(error).split())[:300].rstrip(".") or repr(error),
            )
