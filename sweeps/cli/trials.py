"""The `compare` and `export` commands, which take trials by their numbers."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from sweeps.cli import common
from sweeps.errors import SweepsError
from sweeps.files import write_text

if TYPE_CHECKING:
    from sweeps.store.record import Record, Trial


@click.command()
@click.argument("name")
@click.argument("a", type=int)
@click.argument("b", type=int)
@common.storage
@common.as_json
def compare(name: str, a: int, b: int, storage: str | None, as_json: bool) -> None:
    """Say whether trial A is really better than trial B."""
    from sweeps.evaluate import comparison
    from sweeps.report.summary import study_metric
    from sweeps.report.terminal import comparison_sentence

    _, record = common.open_study(name, storage)
    first, second = _trial(record, a), _trial(record, b)
    for trial in (first, second):
        if not trial.dev_scores:
            raise SweepsError(f"Trial {trial.number} {trial.state}, so it has no scores to compare.")
    outcome = comparison.compare(first, second, record.setup)
    if as_json:
        better = (a if outcome.difference < 0 else b) if outcome.significant else None
        answer = {"a": a, "b": b, "metric": record.setup.metric, "better": better}
        common.print_json(answer | outcome._asdict())
    else:
        click.echo(click.wrap_text(comparison_sentence(a, b, outcome, study_metric(record.setup))))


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
    common.check_output(out)
    if folds:
        from sweeps.io.writers import write_table
        from sweeps.store.snapshot import load_snapshot

        return write_table([fold_table(load_snapshot(folder.data, record.setup.checksums))], out)
    text = trial_file(record, _trial(record, trial), out.parent if out else Path())
    if out is None:
        return click.echo(text, nl=False)
    write_text(out, text)
    return None


def _trial(record: "Record", number: int | None) -> "Trial":
    """The trial of this number, or the best one."""
    trials = {trial.number: trial for trial in record.trials}
    if trial := record.best if number is None else trials.get(number):
        return trial
    wanted = "complete trial" if number is None else f"trial {number}"
    raise SweepsError(f"Study {record.setup.name!r} has no {wanted}. It has {len(trials)}, numbered from 0.")


COMMANDS = (compare, export)
