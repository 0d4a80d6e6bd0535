"""What the commands share: options, output and the handling of errors."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from sweeps.errors import SweepsError
from sweeps.folder import StudyFolder
from sweeps.report.words import printable

if TYPE_CHECKING:
    from sweeps.evaluate.record import Record

F = TypeVar("F", bound=Callable[..., Any])

STARTED = time.monotonic() - time.process_time()  # near enough, when the process began


class Refusal(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SweepsError as error:
            raise Refusal(printable(str(error))) from None
        except BrokenPipeError:
            raise  # click ends quietly on this one
        except OSError as error:
            raise Refusal(
                printable(f"{error}. Check the path, its permissions and the free disk space.")
            ) from None


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
storage = click.option("--storage", metavar="URL", help="A PostgreSQL database for the record.")


def reading_options(command: F) -> F:
    """The options that say how a table is read."""
    options = [
        click.option("--target", metavar="COL", help="The column to predict."),
        click.option(
            "--task", type=click.Choice(["classification", "regression"]), help="Inferred by default."
        ),
        click.option(
            "--ignore",
            metavar="COL",
            multiple=True,
            callback=_none_if_empty,
            help="Leave a column out. Repeatable.",
        ),
        click.option("--group", metavar="COL", help="Keep each group on one side of every split."),
        click.option(
            "--order-by", metavar="COL", help="Validate forward in time, and test on the latest rows."
        ),
        click.option("--weight", metavar="COL", help="A column of row weights."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _none_if_empty(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> Any:
    return values or None


def print_json(value: object) -> None:
    click.echo(json.dumps(value, allow_nan=False))


def open_study(name: str, address: str | None) -> tuple[StudyFolder, "Record"]:
    from sweeps.search.storage import read_study

    folder = StudyFolder(Path.cwd(), name)
    return folder, read_study(folder, address)
