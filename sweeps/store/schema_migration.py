"""Upgrades a stored schema, so that its model goes on reading rows as it did when it was trained."""

from typing import Any


def upgrade_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """From format 1 to the current format."""
    return schema
