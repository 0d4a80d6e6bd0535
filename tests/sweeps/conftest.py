from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sweeps.config.spec import DataSpec
from sweeps.data.table import read_table


@pytest.fixture
def customers():
    rng, rows = np.random.default_rng(0), 40
    return pd.DataFrame(
        {
            "amount": (rng.normal(size=rows) * 3000).round(2),
            "ratio": np.where(np.arange(rows) % 9 == 4, np.nan, rng.random(rows).round(3)),
            "visits": rng.integers(0, 90_000, rows),
            "city": rng.choice(["Köln", "São Paulo", "New York, NY"], rows),
            "active": rng.random(rows) < 0.5,
            "joined": pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 700, rows), "D"),
            "y": rng.choice(["yes", "no"], rows),
        }
    )


@pytest.fixture
def save(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(save):
    """Reads a table in memory, a path, or the content of a CSV file."""

    def read_rows(rows, test_rows=None, like=None, **options):
        options = {"target": "y"} | options
        if not isinstance(rows, str | bytes | Path):
            return read_table(DataSpec(**options), rows, test_rows, like=like)
        path = save(rows) if isinstance(rows, str | bytes) else rows
        return read_table(DataSpec(path=str(path), **options), test_rows=test_rows, like=like)

    return read_rows


@pytest.fixture
def read_column(read):
    """Reads the given cells beside one ordinary feature, and returns their column and the table."""

    def read_cells(cells, name="x", **options):
        rows = np.arange(len(cells))
        table = read(pd.DataFrame({name: cells, "other": np.sin(rows), "y": rows % 2}), **options)
        return table.schema.columns[0], table

    return read_cells
