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

    while True:
        folder, record = common.open_study(name, storage)
        data, kept = load_snapshot(folder.data), folder.kept_trials()
        try:
            has_model = record.best is not None and record.best.number in kept
            assembly = assemble(record, data, folder) if has_model else None
            break
        except FileNotFoundError:
            if kept == folder.kept_trials():  # otherwise a running study has just dropped an outranked trial
                raise
    shares = None
    if not record.current_result:
        from sweeps.search.sampling import importance

        shares = importance(record)
    page = report_page(record, data, assembly, shares)
    out = out or folder.report.relative_to(folder.root)
    with replacing(out) as file:
        file.write(page.encode(errors="replace"))
    click.echo(printable(str(out)))


COMMANDS = (report,)
