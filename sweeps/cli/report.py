"""The command that writes the HTML report."""

from pathlib import Path

import click

from sweeps.cli import common
from sweeps.errors import SweepsError
from sweeps.formatting import printable
lazy from sweeps.report.html.page import write_report


@click.command()
@click.argument("name")
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file.  [default: studies/NAME/report.html]",
)
@common.storage
def report(name: str, out: Path | None, storage: str | None) -> None:
    """Write a study as one HTML page that works offline.

    NAME@N, with --out, describes the study as it was when its Nth model was made.
    """
    folder, record = common.open_study(name, storage)
    if folder.name != name and not out:
        raise SweepsError("The study's own report is of its latest model. For an earlier one, give --out.")
    common.check_output(out)
    out = out or folder.report.relative_to(folder.root)
    write_report(folder, record, out)
    click.echo(printable(str(out)))


COMMANDS = (report,)
