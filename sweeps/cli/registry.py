"""The commands that deliver a study to MLflow, and a model to its registry."""

import click

from sweeps.cli import common
from sweeps.formatting import printable
lazy from sweeps.tracking import tracker

tracking_uri = click.option(
    "--tracking-uri", metavar="URL", help="An MLflow server. [default: where the study's last run logged]"
)


@click.command()
@click.argument("name")
@tracking_uri
@common.storage
def sync(name: str, tracking_uri: str | None, storage: str | None) -> None:
    """Deliver to MLflow whatever it lacks of a study."""
    destination = tracker.sync(*common.open_study(name, storage), tracking_uri)
    click.echo(printable(f"MLflow at {destination} has all of {name}."))


@click.command()
@click.argument("name")
@click.argument("model_name")
@tracking_uri
@common.storage
def register(name: str, model_name: str, tracking_uri: str | None, storage: str | None) -> None:
    """Add a study's model to MLflow's registry, as a version that never changes.

    NAME is a study, for its latest model, or NAME@N for its Nth. Prints the address to load it from.
    """
    click.echo(printable(tracker.register(*common.open_study(name, storage), model_name, tracking_uri)))


COMMANDS = (sync, register)
