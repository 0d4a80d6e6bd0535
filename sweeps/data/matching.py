"""Open another file of a known table, and find the schema's columns in it."""

from dataclasses import replace
from difflib import get_close_matches

from sweeps.columns.cells import Wanted
from sweeps.columns.schema import Schema
from sweeps.errors import SweepsError
from sweeps.io.names import NameFinder, positions
from sweeps.io.readers import Input, open_source
from sweeps.io.source import Request, Source


def open_like(rows: Input, schema: Schema) -> Source:
    """A source in which the schema's columns go by the schema's names."""
    known = _training_names(schema)
    source = open_source(rows, Request(schema.reading, known, inherited=True))
    if source.names == positions(len(source.names)) and (source.types or not schema.has_header):
        return replace(source, names=_by_position(schema, len(source.names)))

    finder = NameFinder(source.names)
    renames = {found: name for name in known if (found := finder.get(name))}
    renames |= {name: name for name in set(known).intersection(source.names)}  # `x` and `X` may both exist
    matched = set(renames.values())
    if missing := [column.name for column in schema.used_columns if column.name not in matched]:
        raise _lacking(missing, spare=[name for name in source.names if name not in renames])
    return replace(source, names=[renames.get(name, name) for name in source.names])


def wanted_features(schema: Schema, source: Source) -> Wanted:
    return {
        column.name: source.decimal or column.decimal if column.kind == "number" else None
        for column in schema.used_columns
    }


def _lacking(missing: list[str], spare: list[str]) -> SweepsError:
    listed = ", ".join(map(repr, missing[:10])) + (f" and {len(missing) - 10:,} more" if missing[10:] else "")
    nearest = get_close_matches(missing[0], spare, n=1)
    remedy = f"Is {nearest[0]!r} meant? Then rename it." if nearest else "Add them; their cells may be empty."
    return SweepsError(f"The rows lack columns that the model needs: {listed}. {remedy}")


def _training_names(schema: Schema) -> list[str]:
    names = [column.name for column in schema.columns]
    names.insert(len(names) if schema.target_position is None else schema.target_position, schema.target)
    return names


def _by_position(schema: Schema, width: int) -> list[str]:
    """Unnamed columns stand as in training, with or without the target."""
    without_target = [column.name for column in schema.columns]
    for names in (without_target, _training_names(schema)):
        if len(names) == width:
            return names
    raise SweepsError(
        f"The rows have {width} unnamed columns, and training had {len(without_target)} beside the target. "
        "Pass the same columns in the same order."
    )
