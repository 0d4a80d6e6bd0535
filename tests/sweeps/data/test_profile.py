import json

import numpy as np
import pandas as pd
import pytest

from sweeps.data.profile import SHOWN_LEVELS, profile


def test_a_small_table(read):
    text = "id,mass,island,y\n1,2,A,p\n2,,B,q\n3,4,A,p\n4,2,A,p\n5,8,,q\n6,1,A,\n"
    described = json.loads(json.dumps(profile(read(text)), allow_nan=False))
    assert described.pop("warnings") == [
        "Some classes have too few rows to learn or to score well: 'p' (3), 'q' (2)."
    ]
    assert described.pop("reading")["file"] == {"encoding": "utf_8", "separator": ",", "header": True}
    assert described == {
        "rows": 5,
        "target": "y",
        "task": "binary",
        "classes": {"p": 3, "q": 2},
        "columns": [
            {"name": "id", "kind": "ignored", "why": "a row identifier", "missing": 0},
            {"name": "mass", "kind": "number", "missing": 1, "mean": 4, "min": 2, "max": 8},
            {"name": "island", "kind": "category", "missing": 1, "distinct": 2, "levels": {"A": 3, "B": 1}},
        ],
        "test_rows": 0,
        "rows_without_target": 1,
        "duplicate_rows": 1,
        "copies": 0,
        "found_group": None,
    }


@pytest.mark.parametrize("task", ["balanced", "imbalanced", "regression"])
def test_only_the_leaking_column_is_named(read, task):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=5000)
    y = {"balanced": signal > 0, "imbalanced": signal > 2.5, "regression": signal}[task]
    frame = pd.DataFrame(
        {"useful": signal + rng.normal(size=5000) / 2, "flag": rng.random(5000) < 0.01, "y": y}
    )
    [warning] = profile(read(frame.assign(leak=np.exp(y * 1.0)).sort_values("y")))["warnings"]
    assert warning.startswith("Column 'leak' predicts the target almost perfectly")


@pytest.mark.parametrize("seed", range(5))
def test_duplicates_agree_with_pandas(read, seed):
    frame = pd.DataFrame(np.random.default_rng(seed).integers(-1, 2, (300, 6)), columns=[*"abcdey"])
    assert profile(read(frame))["duplicate_rows"] == frame.duplicated().sum()


def test_many_levels_give_a_short_list(read_column):
    [column, _] = profile(read_column([f"shop{row % 500}" for row in range(1500)])[1])["columns"]
    assert (column["distinct"], len(column["levels"])) == (500, SHOWN_LEVELS)
