"""The `evaluate`, `explain` and `compare` commands."""

from pathlib import Path

import click

from sweeps.cli import common
lazy from sweeps.report.analyses import print_evaluation, print_explanation, print_study_comparison
lazy from sweeps.report.summary import study_metric, trial_comparison
lazy from sweeps.report.terminal import comparison_sentence


@click.command()
@click.argument("name")
@click.argument("table", type=click.Path(path_type=Path))
@common.storage
@common.as_json
def evaluate(name: str, table: Path, storage: str | None, as_json: bool) -> None:
    """Score a model on new rows, and name the columns that have drifted.

    If TABLE lacks the target, only the drift is given.
    """
    (common.print_json if as_json else print_evaluation)(
        common.open_model(name, storage).evaluate(table, common.warn)
    )


@click.command()
@click.argument("name")
@click.argument("table", type=click.Path(path_type=Path), required=False)
@common.storage
@common.as_json
def explain(name: str, table: Path | None, storage: str | None, as_json: bool) -> None:
    """Show which columns a model relies on, and how.

    TABLE holds labelled rows that the model did not learn from. Without it, the study's folds are used.
    """
    (common.print_json if as_json else print_explanation)(
        common.open_model(name, storage).explain(table, common.warn)
    )


@click.command()
@click.argument("name")
@click.argument("others", nargs=-1, required=True, metavar="OTHER | A B")
@common.storage
@common.as_json
def compare(name: str, others: tuple[str, ...], storage: str | None, as_json: bool) -> None:
    """Say whether one study, or one trial, is really better than another.

    \b
    sweeps compare NAME OTHER    the models of two studies of the same rows
    sweeps compare NAME A B      the trials A and B of one study
    """
    if len(others) == 1:
        _compare_studies(name, others[0], storage, as_json)
    elif len(others) == 2 and all(map(str.isdecimal, others)):
        _compare_trials(name, int(others[0]), int(others[1]), storage, as_json)
    else:
        raise click.UsageError("Name two studies, or one study and the numbers of two of its trials.")


def _compare_studies(name: str, other: str, storage: str | None, as_json: bool) -> None:
    found = common.open_model(name, storage).compare(common.open_model(other, storage))
    (common.print_json if as_json else print_study_comparison)(found)


def _compare_trials(name: str, a: int, b: int, storage: str | None, as_json: bool) -> None:
    _, record = common.open_study(name, storage)
    found, outcome = trial_comparison(record, a, b)
    if as_json:
        common.print_json(found)
    else:
        click.echo(click.wrap_text(comparison_sentence(a, b, outcome, study_metric(record.setup))))


COMMANDS = (evaluate, explain, compare)
