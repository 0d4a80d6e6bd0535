"""Upgrades a stored schema, so that its model goes on reading rows as it did when it was trained."""

from typing import Any

# How format 1 read every column. A percent sign was a unit like any other, so 12% was 12.
FORMAT_1_COLUMN: dict[str, Any] = {
    "why": None,
    "missing": [],
    "levels": [],
    "case_sensitive": True,
    "ngrams": False,
    "suffixes": [],
    "scale": 1,
    "max_percent": None,
    "seconds": None,
    "bounds": "missing",
    "boolean": False,
    "has_time": False,
    "utc": True,
    "first_year": 1969,
}

FORMAT_1_READING = {
    "quotes": None,
    "fill_merged": False,
    "period_numbers": True,
    "first_year": 1969,
    "utc": True,
}


def upgrade_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """From format 1 to the current format."""
    schema = dict(schema)
    target = {
        "name": schema["target"],
        "kind": "category" if schema["classes"] else "number",
        "decimal": schema.pop("target_decimal"),
        "unit": schema.pop("target_unit"),
    }
    reading = schema["reading"] | FORMAT_1_READING
    return schema | {
        "columns": [_upgrade_column(column) for column in schema["columns"]],
        "target_column": _upgrade_column(target),
        "order_column": None,
        "weight_column": None,
        "found_group": None,
        "reading": reading | {"encoding": reading["encoding"] or "cp1252"},  # for a file that is not Unicode
    }


def _upgrade_column(column: dict[str, Any]) -> dict[str, Any]:
    return FORMAT_1_COLUMN | column | {"date_format": column.get("date_format") or "ISO8601"}
