"""The `export` command."""

from pathlib import Path

import click

from sweeps.cli import common
from sweeps.files import write_text
from sweeps.formatting import pluralize
lazy from sweeps.analysis.out_of_fold import out_of_fold_table
lazy from sweeps.io.writers import write_table
lazy from sweeps.model.predictions import Options
lazy from sweeps.report.export import fold_table, trial_file
lazy from sweeps.store.snapshot import load_snapshot


@click.command()
@click.argument("name")
@click.option("--trial", type=int, help="The trial to write as a study file.  [default: the best]")
@click.option("--predictions", is_flag=True, help="Write each row's out-of-fold prediction instead.")
@click.option("--folds", is_flag=True, help="Write each row's fold instead.")
@common.keep
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="The file.  [default: stdout]")
@common.storage
def export(
    name: str,
    trial: int | None,
    predictions: bool,
    folds: bool,
    keep: tuple[str, ...],
    out: Path | None,
    storage: str | None,
) -> None:
    """Write a trial as a study file, or the predictions or folds as a table."""
    if predictions + folds + (trial is not None) > 1 or (keep and not predictions):
        raise click.UsageError(
            "Give one of --trial, --predictions and --folds. --keep goes with --predictions."
        )
    common.check_output(out)
    if predictions:
        return _write_predictions(name, keep, out, storage)
    folder, record = common.open_study(name, storage)
    if folds:
        return write_table([fold_table(load_snapshot(folder.data, record.setup.checksums))], out)
    text = trial_file(record, record.trial(trial), out.parent if out else Path())
    return click.echo(text, nl=False) if out is None else write_text(out, text)


def _write_predictions(name: str, keep: tuple[str, ...], out: Path | None, storage: str | None) -> None:
    model = common.open_model(name, storage)
    table = out_of_fold_table(model.training, model.predictions(Options(), as_written=True), keep)
    write_table([table], out)
    if empty := int(table["prediction"].isna().sum()):
        click.echo(f"Left empty: {pluralize(empty, 'row')} that no fold scored.", err=True)
    if model.training.data.positions is not None:
        click.echo("Rows without a target are left out. To match the others up, use --keep.", err=True)


COMMANDS = (export,)
