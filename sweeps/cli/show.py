"""The `list` and `show` commands."""

from pathlib import Path

import click

from sweeps.cli import common
from sweeps.errors import SweepsError
from sweeps.store.folder import study_folders
lazy from sweeps.report.summary import headline, trial_summary
lazy from sweeps.report.terminal import print_studies
lazy from sweeps.report.trial import print_trial
lazy from sweeps.store.studies import open_record


@click.command("list")
@common.as_json
def list_studies(as_json: bool) -> None:
    """List the studies in this folder."""
    records = []
    for folder in study_folders(Path.cwd()):
        try:
            records.append(open_record(folder))
        except SweepsError as error:  # one bad study must not hide the others
            common.warn(str(error))
    if as_json:
        common.print_json([headline(record) for record in records])
    else:
        print_studies(records)


@click.command()
@click.argument("name")
@click.option("--top", type=click.IntRange(1), default=10, show_default=True, help="Rows of the leaderboard.")
@click.option("--trial", type=int, help="Show this one trial whole.")
@common.storage
@common.as_json
def show(name: str, top: int, trial: int | None, storage: str | None, as_json: bool) -> None:
    """Show a study's leaderboard and verdict.

    NAME@N shows the study as it was when its Nth model was made.
    """
    _, record = common.open_study(name, storage)
    if trial is None:
        return common.print_record(record, as_json, top)
    chosen = record.trial(trial)
    return common.print_json(trial_summary(record, chosen)) if as_json else print_trial(record, chosen)


COMMANDS = (list_studies, show)
