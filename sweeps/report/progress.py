"""Live progress, on stderr."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.progress import BarColumn, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bar

from sweeps.evaluate.metrics import Metric
from sweeps.formatting import format_network, format_number, pluralize, printable
from sweeps.report.console import console
from sweeps.report.inspection import brief
from sweeps.report.summary import study_metric
from sweeps.store.record import Record, Trial


class Progress:
    """A bar and a line per new best trial on a terminal; a line per trial when piped."""

    def __init__(self, *, shown: bool) -> None:
        self._shown, self._console = shown, console(stderr=True)
        self._console.quiet = not shown
        self.resumable: str | None = None  # the study's name, once a trial of it is stored

    def say(self, text: str, style: str = "") -> None:
        self._console.print(printable(text), style=style)

    def warn(self, text: str) -> None:
        if self._shown:
            self.say(f"Warning: {text}", "yellow")
        else:
            warnings.warn(text, stacklevel=2)

    def show_table(self, profile: dict[str, Any]) -> None:
        for line in brief(profile):
            self.say(line)
        for warning in profile["warnings"]:
            self.warn(warning)

    @contextmanager
    def training(
        self, record: Record, workers: int, limit: int | None, time_used: Callable[[], float]
    ) -> Iterator[None]:
        """`time_used` gives the share of the run's time that has passed."""
        setup, done = record.setup, len(record.trials)
        self._limit, self._time_used = limit, time_used
        self._best = record.best.dev_error if record.best else float("inf")
        self.resumable = setup.name if done else None
        start = (
            f"Resuming {setup.name} after {pluralize(done, 'trial')}" if done else f"Starting {setup.name}"
        )
        test = pluralize(setup.test_rows, "test row") if setup.test_rows else "no test rows"
        self.say(f"{start}: {pluralize(setup.folds, 'fold')}, {test}, {pluralize(workers, 'worker')}.")
        columns = (
            SpinnerColumn(),
            BarColumn(24),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
        )
        live = self._shown and self._console.is_terminal
        self._bar = Bar(
            *columns, console=self._console, transient=True, refresh_per_second=4, disable=not live
        )
        self._task = self._bar.add_task("training the first trial", total=1)
        if not live:
            yield
            return
        with self._bar:
            yield

    def update(self, record: Record) -> None:
        trial, done = record.trials[-1], len(record.trials)
        self.resumable = record.setup.name
        metric = study_metric(record.setup)
        improved = trial.state == "complete" and trial.dev_error < self._best
        self._best = trial.dev_error if improved else self._best
        if improved or self._bar.disable:
            self.say(_line(trial, improved, metric))
        share = max(done / self._limit if self._limit else 0, self._time_used())
        count = f"{done} of {self._limit} trials" if self._limit else pluralize(done, "trial")
        best = f"best {metric.score_name or metric.label} {format_number(metric.shown(self._best))}"
        self._bar.update(self._task, completed=min(share, 0.999), description=f"{count}, {best}")


def _line(trial: Trial, improved: bool, metric: Metric) -> str:
    if trial.failure:
        return f"trial {trial.number:<4} {trial.state}: {trial.failure}"
    note = "best so far" if improved else "pruned" if trial.state == "pruned" else ""
    train, dev = (format_number(metric.shown(error)) for error in (trial.train_error, trial.dev_error))
    errors = f"train {train:<9} dev {dev:<9}"
    shape = format_network(trial.recipe.hidden, trial.recipe.activation)
    return f"trial {trial.number:<4} {errors} {shape:<14} {note}".rstrip()
