"""The record as the coordinator holds it: in memory, and on disk before anyone is told."""

from bisect import insort
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from sweeps.evaluate.cross_validation import FoldResult
from sweeps.store.candidates import candidates, save_candidate
from sweeps.store.database import Storage
from sweeps.store.record import Record, Reference, Result, Trial, rank_by_calibrated_error

if TYPE_CHECKING:
    from sweeps.store.writer import Writer


class Recorder:
    def __init__(self, storage: Storage, record: Record, *, is_new: bool) -> None:
        self._storage, self._folder = storage, storage.folder
        self.listeners: list[Callable[[Record], None]] = []  # each is called after every trial
        self.setup, self.reference, self.result = record.setup, record.reference, record.result
        self.trials, self.promising = list(record.trials), rank_by_calibrated_error(record.trials)
        self._is_new = is_new
        self._writer: Writer | None = None
        self._kept = self._folder.kept_trials()
        self._drop_all_but(candidates(self.promising))

    @property
    def record(self) -> Record:
        return Record(
            setup=self.setup, trials=tuple(self.trials), reference=self.reference, result=self.result
        )

    def open(self) -> "Writer":
        """Creates the study if it is new. Optuna loads only now, while the first trials already train."""
        if self._writer is None:
            from sweeps.store.creation import create_study
            from sweeps.store.writer import Writer

            if self._is_new:
                create_study(self._storage, self.setup)
            self._writer = Writer(self._storage, self.setup)
        return self._writer

    def add(self, trial: Trial, results: Sequence[FoldResult]) -> None:
        """The trial's file first, then its one transaction, and only then do outranked files go."""
        if trial.state == "complete":
            insort(self.promising, trial, key=lambda each: each.calibrated_error)
        worth_keeping = candidates(self.promising)
        if any(each is trial for each in worth_keeping):
            save_candidate(self._folder, trial.number, results)
            self._kept.add(trial.number)
        self.open().add(trial)
        self.trials.append(trial)
        self._drop_all_but(worth_keeping)
        record = self.record
        for listener in self.listeners:
            listener(record)

    def set_reference(self, reference: Reference) -> None:
        self.open().set("reference", reference)
        self.reference = reference

    def set_result(self, result: Result) -> None:
        self.open().set("result", result)
        self.result = result

    def close(self) -> None:
        if self._writer:
            self._writer.close()

    def _drop_all_but(self, trials: Sequence[Trial]) -> None:
        for number in self._kept - {trial.number for trial in trials}:
            self._folder.trial(number).unlink(missing_ok=True)
            self._kept.remove(number)
