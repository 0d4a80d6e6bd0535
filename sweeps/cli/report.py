"""The command that writes the HTML report."""

from pathlib import Path

import click

from sweeps.cli import common
from sweeps.folder import replacing
from sweeps.report.words import printable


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
    from sweeps.model.assembly import assemble
    from sweeps.report.html.page import report_page
    from sweeps.search.snapshot import load_snapshot

    folder, record = common.open_study(name, storage)
    data = load_snapshot(folder.data)
    page = report_page(record, data, assemble(record, data, folder) if record.best else None)
    out = out or folder.report.relative_to(folder.root)
    with replacing(out) as file:
        file.write(page.encode(errors="replace"))
    click.echo(printable(str(out)))


COMMANDS = (report,)
