"""The commands that train: `run`, `try` and `refit`."""

import tomllib
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import click

from sweeps.cli import common
from sweeps.formatting import format_command, printable
lazy from sweeps.report.progress import Progress
lazy from sweeps.report.summary import summary, trial_summary
lazy from sweeps.report.terminal import print_model
lazy from sweeps.report.trial import print_trial
lazy from sweeps.study.request import Request
lazy from sweeps.study.run import run_study
lazy from sweeps.tracking.tracker import preload


@click.command()
@click.argument("source", required=False)
@common.reading_options
@click.option("--name", help="The study's name.  [default: the file's]")
@click.option("--trials", type=int, help="The study's total of trials.  [default: 30]")
@click.option("--time", metavar="TIME", help="This call's wall time, such as 60s, 10m or 2h.")
@common.workers
@click.option("--seed", type=int, help="Seeds the splits, the search and the weights.")
@click.option("--folds", type=int, help="Folds of cross-validation; 1 is a single dev split.")
@click.option("--repeats", type=int, help="Repeat the cross-validation on other folds.")
@click.option("--metric", help="What ranks the trials.  [default: log_loss or rmse]")
@click.option("--test-fraction", type=float, help="The share of rows to keep for the test.  [default: 0.2]")
@click.option("--test", metavar="FILE", help="Test rows from a file of their own.")
@click.option("--preset", type=click.Choice(["tuned", "plain"]), help="What is searched.  [default: tuned]")
@click.option("--ensemble/--single", default=None, help="Combine trials, or ship the best recipe alone.")
@click.option(
    "--from", "from_study", metavar="OLD", help="Take this study's table, options and best recipes."
)
@click.option("--model-disk-gb", type=float, help="The most disk for the study's models.  [default: 2]")
@common.storage
@click.option("--tracking-uri", metavar="URL", help="An MLflow server to log to, in place of mlruns/.")
@click.option("--track/--no-track", default=True, help="Log to MLflow, or leave that to `sweeps sync`.")
@click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler, as tcp://HOST:PORT.")
@common.as_json
def run(source: str | None, as_json: bool, **options: Any) -> None:
    """Run, resume or extend a study.

    SOURCE is a study file, a table, builtin:NAME or the name of a study. With --from, it may be left out.
    """
    services = {
        key: options.pop(key) for key in ("from_study", "storage", "tracking_uri", "scheduler", "track")
    }
    logs_here = services["track"] and not services["tracking_uri"]
    progress = None

    def shortcut() -> str | None:
        return format_command("run", progress.resumable) if progress and progress.resumable else None

    with common.resumable(shortcut), preload(Path.cwd()) if logs_here else nullcontext() as pool:
        progress = Progress(shown=True)
        folder, record = run_study(
            Request(source, options, Path.cwd(), common.STARTED, mlflow_pool=pool, **services), progress
        )
    common.print_record(record, as_json)
    if not record.best:
        report = folder.report.relative_to(folder.root)
        raise click.ClickException(f"No trial was completed, so there is no model. See {report}.")


def _parse_changes(
    _context: click.Context, _option: click.Parameter, given: tuple[str, ...]
) -> dict[str, Any]:
    """Values are written as in a study file, and a word needs no quotes."""
    changes: dict[str, Any] = {}
    for each in given:
        key, equals, text = (part.strip() for part in each.partition("="))
        if not equals:
            raise click.BadParameter(printable(f"write it as KEY=VALUE, such as dropout=0.2; got {each!r}."))
        changes[key] = {"True": True, "False": False}.get(text, text)
        for parse in (float, lambda text: tomllib.loads(f"value = {text}")["value"]):
            with suppress(ValueError):
                changes[key] = parse(text)
    return changes


@click.command("try")
@click.argument("name")
@click.option(
    "--set",
    "changes",
    metavar="KEY=VALUE",
    multiple=True,
    required=True,
    callback=_parse_changes,
    help="A hyperparameter's value. Repeatable.",
)
@click.option("--trial", type=int, help="Take the other values from this trial.  [default: the best]")
@common.workers
@common.storage
@common.as_json
def try_recipe(
    name: str,
    changes: dict[str, Any],
    trial: int | None,
    workers: int | None,
    storage: str | None,
    as_json: bool,
) -> None:
    """Run a recipe of your own as a trial of a study.

    If it improves the model, the study gets a new version.
    """
    with common.resumable():
        model = common.open_model(name, storage)
        record, tried, base = model.try_recipe(changes, trial, {"workers": workers}, Progress(shown=True))
    if as_json:
        common.print_json(trial_summary(record, tried))
    else:
        print_trial(record, tried, base)


@click.command()
@click.argument("name")
@click.argument("table", type=click.Path(path_type=Path))
@common.workers
@common.storage
@common.as_json
def refit(name: str, table: Path, workers: int | None, storage: str | None, as_json: bool) -> None:
    """Train a model's recipes on another table, as the next version.

    TABLE holds all the rows that the new model is to learn from. Nothing is searched.
    """
    with common.resumable():
        record = common.open_model(name, storage).refit(table, {"workers": workers}, Progress(shown=True))
    record = record.as_of(record.results[-1].version)
    if as_json:
        common.print_json(summary(record))
    else:
        print_model(record)


COMMANDS = (run, try_recipe, refit)
