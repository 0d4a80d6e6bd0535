"""Live progress, on stderr."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.progress import BarColumn, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bar

from sweeps.formatting import format_network, format_number, pluralize, printable
from sweeps.report.console import console
from sweeps.report.inspection import brief
from sweeps.report.notebook import ProgressLine
from sweeps.report.summary import describe_end, study_metric
from sweeps.store.record import Record, Setup, Trial


class Progress:
    """A bar in a notebook. On a terminal, a line per new best trial too. When piped, a line per trial."""

    def __init__(self, *, shown: bool | None) -> None:
        """With None, it is shown in a notebook alone."""
        self._console = console(stderr=True)
        self._shown = self._console.is_jupyter if shown is None else shown
        self._console.quiet = not self._shown
        self._show: Callable[[float, str], None] | None = None  # moves the bar, if there is one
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
        self,
        record: Record,
        workers: int,
        limit: int | None,
        time_used: Callable[[], float],
        *,
        searches: bool,
    ) -> Iterator[None]:
        """`time_used` gives the share of the run's time that has passed."""
        setup, done = record.setup, len(record.trials)
        self._limit, self._time_used, self._searches = limit, time_used, searches
        self._best = record.best.dev_error if record.best else float("inf")
        self.resumable = setup.name if done else None
        start = (
            f"Resuming {setup.name} after {pluralize(done, 'trial')}" if done else f"Starting {setup.name}"
        )
        test = pluralize(setup.test_rows, "test row") if setup.test_rows else "no test rows"
        if searches:
            self.say(f"{start}: {pluralize(setup.folds, 'fold')}, {test}, {pluralize(workers, 'worker')}.")
        elif limit and limit > done:
            self.say(f"Training {pluralize(limit - done, 'recipe')} on {pluralize(setup.folds, 'fold')}.")
        if self._shown and self._console.is_jupyter:
            self._show = (line := ProgressLine()).update
            yield
            line.update(1, "done")
        elif self._shown and self._console.is_terminal:
            columns = (
                SpinnerColumn(),
                BarColumn(24),
                TimeElapsedColumn(),
                TextColumn("{task.description}", markup=False),
            )
            with Bar(*columns, console=self._console, transient=True, refresh_per_second=4) as bar:
                task = bar.add_task("training the first trial", total=1)
                self._show = lambda share, text: bar.update(task, completed=share, description=text)
                yield
        else:
            yield

    def update(self, record: Record) -> None:
        trial, done = record.trials[-1], len(record.trials)
        self.resumable = record.setup.name
        metric = study_metric(record.setup)
        improved = trial.state == "complete" and trial.dev_error < self._best
        self._best = trial.dev_error if improved else self._best
        if self._searches and (not self._show or (improved and not self._console.is_jupyter)):
            self.say(_line(trial, improved, record.setup))
        if self._show:
            share = max(done / self._limit if self._limit else 0, self._time_used())
            count = f"{done} of {self._limit} trials" if self._limit else pluralize(done, "trial")
            best = f"best {metric.score_name or metric.label} {format_number(metric.shown(self._best))}"
            self._show(min(share, 0.999), f"{count}, {best}")


def _line(trial: Trial, improved: bool, setup: Setup) -> str:
    if trial.state != "complete":
        return f"trial {trial.number:<4} {describe_end(trial, setup.folds)}"
    note, metric = "best so far" if improved else "", study_metric(setup)
    train, dev = (format_number(metric.shown(error)) for error in (trial.train_error, trial.dev_error))
    errors = f"train {train:<9} dev {dev:<9}"
    shape = format_network(trial.recipe.hidden, trial.recipe.activation)
    return f"trial {trial.number:<4} {errors} {shape:<14} {note}".rstrip()
