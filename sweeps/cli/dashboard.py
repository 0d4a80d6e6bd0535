"""The command that opens MLflow's UI."""

from contextlib import suppress
from pathlib import Path
from threading import Thread
lazy import webbrowser

import click

from sweeps.cli import common
from sweeps.errors import SweepsError
from sweeps.formatting import printable
from sweeps.store.folder import study_folders
lazy from sweeps.tracking.dashboard import HOST, listen, serve, sync_here


@click.command()
@click.argument("name", required=False)
@click.option("--port", type=click.IntRange(0, 65535), help="[default: 5000, or the next free one]")
@click.option("--no-open", is_flag=True, help="Print the link without opening a browser.")
@common.storage
def dashboard(name: str | None, port: int | None, no_open: bool, storage: str | None) -> None:
    """Open MLflow on a study's leaderboard and charts.

    NAME is a study. The default is the one that ran last.
    """
    with suppress(KeyboardInterrupt), listen(port) as listener:
        name, view = _sync_studies(name, storage)
        link = f"http://{HOST}:{listener.getsockname()[1]}/{view}"

        def announce() -> None:
            click.echo(printable(f"The dashboard of {name} runs until you press Ctrl-C:"), err=True)
            click.echo(link)
            if not no_open:  # in a thread, as some browsers return only when they are closed
                Thread(target=webbrowser.open, args=(link,), daemon=True).start()

        serve(listener, announce)


def _sync_studies(name: str | None, storage: str | None) -> tuple[str, str]:
    """Brings every study here up to date in MLflow. Returns the name of the one to open, and its link."""
    studies = [] if name is None else [common.open_study(name, storage)]
    for folder in study_folders(Path.cwd()):
        if folder.name != name:
            try:
                studies.append(
                    common.open_study(folder.name, storage if folder.storage_address.exists() else None)
                )
            except SweepsError as error:  # one bad study must not hide the others
                click.echo(printable(f"Warning: {error}"), err=True)
    if not studies:
        raise SweepsError(
            "There is no study here. Start one with `sweeps run`, or go to the folder that holds studies/."
        )
    links = {folder.name: sync_here(folder, record) for folder, record in studies}
    last_ran = {
        folder.name: record.trials[-1].finished if record.trials else record.setup.created
        for folder, record in studies
    }
    name = max(last_ran, key=last_ran.__getitem__) if name is None else name
    return name, links[name]


COMMANDS = (dashboard,)
