"""The `predict` command."""

from pathlib import Path
from typing import Any

import click

from sweeps.cli import common
from sweeps.formatting import printable
lazy from sweeps.io.writers import write_table
lazy from sweeps.model.predictions import Options
lazy from sweeps.report.analyses import print_cutoff


@click.command()
@click.argument("name")
@click.argument("table", type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A CSV, TSV or Parquet file.  [default: stdout]",
)
@common.keep
@click.option("--interval", type=float, metavar="SHARE", help="Add low and high, as for 0.9 of true values.")
@click.option("--reasons", type=int, metavar="K", help="Add the K columns that moved each row most.")
@click.option("--cost", metavar="MISS:ALARM", help="Use the cheapest cut-off for these costs, as 10:1.")
@click.option(
    "--threshold", type=float, metavar="P", help="Predict the positive class from this probability."
)
@click.option("--positive", metavar="LABEL", help="The class to catch.  [default: the rarest]")
@common.storage
def predict(
    name: str, table: Path, out: Path | None, keep: tuple[str, ...], storage: str | None, **options: Any
) -> None:
    """Predict every row of a table.

    NAME is a study for its latest model, NAME@N for its Nth, or a model file.
    """
    predictions = common.open_model(name, storage).predictions(Options.checked(**options), as_written=True)
    common.check_output(out, table, Path(name))
    cutoff = predictions.cutoff()
    write_table(predictions.of(table, keep), out)
    if cutoff:
        print_cutoff(cutoff)
    if out:
        click.echo(printable(f"Wrote {out}."), err=True)


COMMANDS = (predict,)
