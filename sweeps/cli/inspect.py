"""The `inspect` and `init` commands, which read a table and train nothing."""

from pathlib import Path
from typing import Any

import click

from sweeps.cli import common
from sweeps.errors import SweepsError
from sweeps.files import write_text
from sweeps.formatting import format_command, printable
lazy from sweeps.config.files import commented_study_file, read_study_file, rebase_paths, table_stem
lazy from sweeps.config.spec import build_spec
lazy from sweeps.data.profile import profile
lazy from sweeps.data.table import read_table
lazy from sweeps.report.inspection import print_profile


@click.command()
@click.argument("table")
@common.reading_options
@common.as_json
def inspect(table: str, as_json: bool, **options: Any) -> None:
    """Show how a table is read. Trains nothing.

    TABLE is a table, builtin:NAME or a study file.
    """
    is_study_file = table.lower().endswith(".toml")
    spec = (
        read_study_file(Path(table), options)
        if is_study_file
        else build_spec({"data": {"path": table}}, options)
    )
    (common.print_json if as_json else print_profile)(profile(read_table(spec.data)))


@click.command()
@click.argument("table")
@common.reading_options
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="[default: studies/NAME.toml]")
def init(table: str, out: Path | None, **options: Any) -> None:
    """Write a commented study file for a table."""
    out = out or Path("studies", f"{table_stem(table)}.toml")
    if out.exists():
        raise SweepsError(f"{out} exists already. Edit it, or name another file with --out.")
    spec = build_spec({"data": {"path": table}}, options)
    schema = read_table(spec.data).schema
    found = {"target": schema.target, "task": "classification" if schema.classes else "regression"}
    spec = rebase_paths(build_spec(spec.model_dump(), found), old=Path(), new=out.parent)
    write_text(out, commented_study_file(spec.data))
    click.echo(printable(f"Wrote {out}. Next: {format_command('run', str(out))}"))


COMMANDS = (inspect, init)
