"""Works out what a sink lacks of a record, and sends it that."""

from collections.abc import Sequence

from sweeps.diagnosis.verdict import Diagnosis
from sweeps.store.folder import StudyFolder
from sweeps.store.record import Record, Trial
from sweeps.tracking.runs import experiment, summary_run, trial_run, trial_tags
from sweeps.tracking.values import STAMP_TAG, SUMMARY, Held, Run, Sink, Tags, run_key
from sweeps.tracking.views import experiment_tags

BATCH = 200  # runs: few enough that other writers of a store never wait long


class Projection:
    """One study in one sink. After any failure, make a new one, which looks afresh at what is there."""

    def __init__(self, sink: Sink, folder: StudyFolder, record: Record) -> None:
        self._sink, self._folder = sink, folder
        self.experiment_id, self._held = sink.survey(experiment(record.setup))
        self._judged, self._yardsticks = 0, _yardsticks(record)
        self._experiment_tags: Tags = {}

    def show(self, record: Record, *, final: bool) -> None:
        if SUMMARY not in self._held or not (final or self._experiment_tags):
            self._write([summary_run(record, self._folder, final=False)])
        if self._yardsticks != _yardsticks(record):
            self._judged, self._yardsticks = 0, _yardsticks(record)
        diagnosis = Diagnosis(record)
        for start in range(self._judged, len(record.trials), BATCH):
            self._show_trials(record, diagnosis, record.trials[start : start + BATCH])
        self._judged = len(record.trials)
        tags = experiment_tags(record, self.experiment_id, self._held)
        self._sink.annotate(self.experiment_id, dict(tags.items() - self._experiment_tags.items()))
        self._experiment_tags = tags
        if final:
            self._write([summary_run(record, self._folder, final=True)])

    def _show_trials(self, record: Record, diagnosis: Diagnosis, trials: Sequence[Trial]) -> None:
        missing, outdated = [], {}
        for trial in trials:
            tags = trial_tags(record.setup, trial, diagnosis.verdict(trial), self._held[SUMMARY].id)
            held = self._held.get(run_key(tags))
            if not held or not held.stamp:
                missing.append(trial_run(record.setup, trial, tags))
            elif held.stamp != tags[STAMP_TAG]:
                outdated[held.id] = tags
                self._held[run_key(tags)] = Held(held.id, tags[STAMP_TAG])
        if missing:
            self._write(missing)
        if outdated:
            self._sink.retag(outdated)

    def _write(self, runs: list[Run]) -> None:
        runs = [
            run._replace(id=held.id) if (held := self._held.get(run_key(run.tags))) else run for run in runs
        ]
        for run, run_id in zip(runs, self._sink.write(self.experiment_id, runs), strict=True):
            self._held[run_key(run.tags)] = Held(run_id, run.tags[STAMP_TAG])


def _yardsticks(record: Record) -> object:
    """When these change, so may the verdict on any trial."""
    return record.best, record.reference
