"""The `rename` and `delete` commands."""

from pathlib import Path

import click

from sweeps.cli import common
from sweeps.formatting import pluralize, printable
from sweeps.store.folder import split_version, unknown_study
lazy from sweeps import api


@click.command()
@click.argument("old")
@click.argument("new")
@common.storage
def rename(old: str, new: str, storage: str | None) -> None:
    """Rename a study, with its models and its MLflow experiment."""
    api.rename(old, new, storage=storage)
    click.echo(printable(f"Renamed {old} to {new}."))


@click.command()
@click.argument("name")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@common.storage
def delete(name: str, yes: bool, storage: str | None) -> None:
    """Delete a study, or with NAME@N one of its earlier models.

    Files of your own in its folder stay, and so does all that is in MLflow.
    """
    folder, version = split_version(Path.cwd(), name)
    if not folder.exists():
        raise unknown_study(folder)
    models = pluralize(len(folder.model_versions()), "model")
    what = f"the model {name}" if version is not None else f"study {name}, with its trials and {models}"
    if not yes:
        click.confirm(printable(f"Delete {what}?"), abort=True, err=True)
    api.delete(name, storage=storage)
    click.echo(printable(f"Deleted {what}."))
    if version is None and folder.path.exists():
        click.echo(printable(f"Other files are left in {folder.path.relative_to(folder.root)}."))


COMMANDS = (rename, delete)
