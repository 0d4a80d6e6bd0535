"""What the commands share: options, output and the handling of errors."""

import json
import os
import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import reduce, wraps
from pathlib import Path
from typing import Any

import click

from sweeps.errors import SweepsError, option_style
from sweeps.formatting import printable
from sweeps.store.folder import StudyFolder, split_version, study_folders
lazy from sweeps.api.version import ModelVersion
lazy from sweeps.config.spec import SECTION_OF
lazy from sweeps.report.summary import summary
lazy from sweeps.report.terminal import print_study
lazy from sweeps.store.record import Record
lazy from sweeps.store.studies import open_record

INTERRUPTED = 130  # the exit code
STARTED = time.monotonic() - time.process_time()  # near enough, when the process began


class BadInput(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        style = option_style.set(self._spell_option)
        try:
            return super().invoke(ctx)
        except SweepsError as error:
            raise BadInput(printable(str(error))) from None
        except BrokenPipeError:
            raise  # click ends quietly on this one
        except OSError as error:
            raise BadInput(printable(f"{error}. Check the path, its permissions and the disk.")) from None
        finally:
            option_style.reset(style)

    def _spell_option(self, name: str, value: object) -> str:
        """An option's flag if it has one, or else its key in a study file."""
        if value is False and name == "group":
            return "--no-group"
        params = (each for command in self.commands.values() for each in command.params)
        if flag := {each.name: each.opts[0] for each in params if isinstance(each, click.Option)}.get(name):
            return flag if value is None else f"{flag} {shlex.quote(str(value))}"
        key = f"`{name}`" if value is None else f"{name} = {json.dumps(value, ensure_ascii=False)}"
        return f"{key} in the study file's [{SECTION_OF[name]}]" if name in SECTION_OF else key


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
storage = click.option("--storage", metavar="URL", help="A PostgreSQL database for the record.")
keep = click.option("--keep", metavar="COL", multiple=True, help="Copy a column to the output. Repeatable.")
workers = click.option("--workers", type=int, help="Worker processes.  [default: all cores]")


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The options that say how a table is read."""
    options = [
        click.option("--target", metavar="COL", help="The column to predict."),
        click.option(
            "--task", type=click.Choice(["classification", "regression"]), help="[default: inferred]"
        ),
        click.option(
            "--ignore",
            metavar="COL",
            multiple=True,
            callback=_none_if_empty,
            help="Leave a column out. Repeatable.",
        ),
        click.option("--group", metavar="COL", help="Keep each group on one side of every split."),
        click.option("--no-group", is_flag=True, help="Let copies and one patient's rows cross splits."),
        click.option("--order-by", metavar="COL", help="Validate forward in time; test on the latest rows."),
        click.option("--weight", metavar="COL", help="A column of row weights."),
    ]

    @wraps(command)
    def with_group(no_group: bool, group: str | None, **others: Any) -> Any:
        if no_group and group:
            raise click.UsageError("Give --group or --no-group, not both.")
        return command(group=False if no_group else group, **others)

    return reduce(lambda decorated, option: option(decorated), reversed(options), with_group)


def _none_if_empty(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> Any:
    return values or None


def print_json(value: object) -> None:
    click.echo(json.dumps(value, allow_nan=False))


def print_record(record: Record, as_json: bool, top: int = 10) -> None:
    if as_json:
        print_json(summary(record))
    else:
        print_study(record, top)


def warn(text: str) -> None:
    click.echo(printable(f"Warning: {text}"), err=True)


def open_study(name: str, address: str | None) -> tuple[StudyFolder, Record]:
    """The study's record: as of now, or for `NAME@N` as of that model version."""
    folder, version = split_version(Path.cwd(), name)
    record = open_record(folder, address)
    return folder, record if version is None else record.as_of(version)


def open_model(name: str, address: str | None) -> ModelVersion:
    return ModelVersion.named(name, Path.cwd(), address)


@contextmanager
def resumable(shortcut: Callable[[], str | None] = lambda: None) -> Iterator[None]:
    """Says, on Ctrl-C, how to go on. `shortcut` gives another command that does so, if there is one."""
    try:
        yield
    except KeyboardInterrupt:
        other = f", or: {command}" if (command := shortcut()) else "."
        click.echo(
            f"\nStopped. Finished trials are saved. To resume, run the same command again{other}", err=True
        )
        raise SystemExit(INTERRUPTED) from None


def check_output(out: Path | None, *inputs: Path) -> None:
    """Refuses to write over this command's inputs, any study's table, or what a study has stored."""
    if not out or not out.exists():
        return
    protected = [*inputs, Path("mlruns", "mlflow.db")]
    for folder in study_folders(Path.cwd()):
        with suppress(SweepsError):
            protected += map(Path, manifest.tables) if (manifest := folder.read_manifest()) else ()
        protected += [path for each in (folder, *folder.refits()) for path in each.stored_files()]
    for path in filter(os.path.exists, protected):
        if out.samefile(path) or (out.suffix == ".parquet" and path.resolve() in out.resolve().parents):
            raise SweepsError(f"--out would overwrite an input or a study's file. Name another than {out}.")
