"""Commands that read a study."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from sweeps.cli import common
from sweeps.errors import SweepsError
from sweeps.files import write_text
from sweeps.formatting import printable
from sweeps.store.folder import study_folders

if TYPE_CHECKING:
    from sweeps.store.record import Record, Trial


@click.command("list")
@common.as_json
def list_studies(as_json: bool) -> None:
    """List the studies in this folder."""
    from sweeps.report.summary import headline
    from sweeps.report.terminal import print_studies
    from sweeps.store.database import read_study

    records = []
    for folder in study_folders(Path.cwd()):
        try:
            records.append(read_study(folder))
        except SweepsError as error:  # one bad study must not hide the others
            click.echo(printable(f"Warning: {error}"), err=True)
    if as_json:
        common.print_json([headline(record) for record in records])
    else:
        print_studies(records)


@click.command()
@click.argument("name")
@click.option("--top", type=click.IntRange(1), default=10, show_default=True, help="Rows of the leaderboard.")
@common.storage
@common.as_json
def show(name: str, top: int, storage: str | None, as_json: bool) -> None:
    """Show a study's leaderboard and verdict."""
    from sweeps.report.summary import summary
    from sweeps.report.terminal import print_study

    _, record = common.open_study(name, storage)
    if as_json:
        common.print_json(summary(record))
    else:
        print_study(record, top)


@click.command()
@click.argument("name")
@click.argument("a", type=int)
@click.argument("b", type=int)
@common.storage
@common.as_json
def compare(name: str, a: int, b: int, storage: str | None, as_json: bool) -> None:
    """Say whether trial A is really better than trial B."""
    from sweeps.evaluate import comparison
    from sweeps.report.terminal import comparison_sentence

    _, record = common.open_study(name, storage)
    first, second = _trial(record, a), _trial(record, b)
    for trial in (first, second):
        if not trial.dev_scores:
            raise SweepsError(f"Trial {trial.number} diverged, so it has no scores. Compare two that have.")
    outcome = comparison.compare(first, second, record.setup)
    if as_json:
        better = (a if outcome.difference < 0 else b) if outcome.significant else None
        common.print_json(
            {"a": a, "b": b, "metric": record.setup.metric, **outcome._asdict(), "better": better}
        )
    else:
        click.echo(click.wrap_text(comparison_sentence(a, b, outcome, record.setup.metric)))


@click.command()
@click.argument("name")
@click.option("--trial", type=int, help="The trial to write as a study file.  [default: the best]")
@click.option("--folds", is_flag=True, help="Write each row's fold as a table instead.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="The file.  [default: stdout]")
@common.storage
def export(name: str, trial: int | None, folds: bool, out: Path | None, storage: str | None) -> None:
    """Write a trial as a study file, or the folds as a table."""
    from sweeps.report.export import fold_table, trial_file

    folder, record = common.open_study(name, storage)
    if folds:
        from sweeps.data.new_rows import write_table
        from sweeps.store.snapshot import load_snapshot

        return write_table([fold_table(load_snapshot(folder.data))], out)
    text = trial_file(record, _trial(record, trial), out.parent if out else Path())
    if out is None:
        return click.echo(text, nl=False)
    write_text(out, text)
    return None


def _trial(record: "Record", number: int | None) -> "Trial":
    if number is None and record.best:
        return record.best
    if number is None or not 0 <= number < len(record.trials):
        wanted = "complete trial" if number is None else f"trial {number}"
        raise SweepsError(
            f"Study {record.setup.name!r} has no {wanted}. It has {len(record.trials)}, numbered from 0."
        )
    return record.trials[number]


COMMANDS = (list_studies, show, compare, export)
