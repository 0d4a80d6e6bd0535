"""The command that writes the HTML report."""

from pathlib import Path

import click

from sweeps.cli import common
from sweeps.errors import SweepsError
from sweeps.files import write_text
from sweeps.formatting import printable


@click.command()
@click.argument("name")
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file.  [default: studies/NAME/report.html]",
)
@common.storage
def report(name: str, out: Path | None, storage: str | None) -> None:
    """Write a study as one HTML page that works offline."""
    from sweeps.model.build import select_members
    from sweeps.report.html.page import report_page
    from sweeps.store.snapshot import load_snapshot

    folder, record = common.open_study(name, storage)
    if folder.name != name:
        raise SweepsError("A report describes a study as it is now. Leave out the @ and the version.")
    common.check_output(out)
    data = load_snapshot(folder.data, record.setup.checksums)
    page = report_page(record, select_members(record, data, folder) if record.best else None)
    out = out or folder.report.relative_to(folder.root)
    write_text(out, page)
    click.echo(printable(str(out)))


COMMANDS = (report,)
