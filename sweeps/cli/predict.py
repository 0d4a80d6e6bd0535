"""The `predict` command."""

from pathlib import Path

import click

from sweeps.cli import common
from sweeps.formatting import printable


@click.command()
@click.argument("name")
@click.argument("table", type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A CSV, TSV or Parquet file.  [default: stdout]",
)
@click.option("--keep", metavar="COL", multiple=True, help="Copy a column to the output. Repeatable.")
@common.storage
def predict(name: str, table: Path, out: Path | None, keep: tuple[str, ...], storage: str | None) -> None:
    """Predict every row of a table.

    NAME is a study for its latest model, NAME@N for its Nth, or a model file.
    """
    import numpy as np

    from sweeps.api import load
    from sweeps.io.writers import write_table
    from sweeps.model.predictions import predictions

    model = load(name, storage=storage).model
    common.check_output(out, table, Path(name))
    write_table(predictions(model, table, np.array(model.metadata.table.classes, object), keep), out)
    if out:
        click.echo(printable(f"Wrote {out}."), err=True)


COMMANDS = (predict,)
