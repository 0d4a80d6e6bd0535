"""Column kinds, targets, and the columns that shape validation."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sweeps.columns.schema import Schema
from sweeps.config.spec import DataSpec
from sweeps.data.dataset import MISSING_LEVEL, UNSEEN_LEVEL
from sweeps.data.new_rows import read_new_rows
from sweeps.data.table import read_table
from sweeps.errors import SweepsError
from sweeps.store.schema_migration import upgrade_schema

ROWS = np.arange(60)
FORMAT_1_FINGERPRINTS = {
    "orders": "c102c75c375f14e011f887e4fa868b12",
    "plants": "1f26a683ffa8b6df7a11d69f239b0c2e",
}


@pytest.mark.parametrize(
    ("name", "cells", "kind", "why"),
    [
        ("year", ROWS + 1960, "number", None),
        ("x", ROWS, "number", None),
        ("price", ROWS * 1013 + 100_000, "number", None),
        ("paid", ROWS * 7, "number", None),
        ("PassengerId", ROWS + 1, "ignored", "a row identifier"),
        ("index", ROWS, "ignored", "a row index"),
        ("store_id", ROWS % 5 + 100, "category", None),
        ("name", [f"person {row}" for row in ROWS], "ignored", "a row identifier"),
        ("item_id", [f"u{row // 2}" for row in ROWS], "category", None),
        ("review", [f"it broke after {row} days" for row in ROWS], "text", None),
        ("x", [3.5] * 60, "ignored", "constant"),
        ("x", [None] * 60, "ignored", "empty"),
        ("x", ["x", None] * 30, "category", None),
        ("x", pd.Categorical(ROWS % 3), "category", None),
        ("x", pd.to_timedelta(ROWS, "h"), "number", None),
        ("x", pd.date_range("2024-01-01", periods=60, freq="h", tz="Europe/Paris"), "date", None),
        ("x", pd.period_range("2020-01", periods=60, freq="M"), "date", None),
        ("x", pd.period_range("2020-01", periods=60, freq="W"), "date", None),
        ("x", [[row % 2] for row in ROWS], "category", None),
        ("x", [1, "2", 3.5, None] * 15, "number", None),
    ],
)
def test_kinds(read_column, name, cells, kind, why):
    column, _ = read_column(cells, name)
    assert (column.kind, column.why) == (kind, why)


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["EU", "NA", "AS"], ("AS", "EU", "NA")),
        (["MALE", "NA", "FEMALE", "?"], ("FEMALE", "MALE")),
        (["None", "Mild", "Severe"], ("Mild", "None", "Severe")),
        (["00501", "90210"], ("00501", "90210")),
        (["0", "1", "2", "3+"], ("0", "1", "2", "3+")),
        (["Y", "N", "y"], ("false", "true")),
        (["t", "n", "y", "f"], ("f", "n", "t", "y")),
    ],
)
def test_levels(read_column, cells, levels):
    assert read_column(cells * 10)[0].levels == levels


def test_a_stray_word_is_missing_and_its_row_is_named(read):
    table = read("x,y\n" + "".join(f"{'oops' if row == 7 else row / 2},{row % 2}\n" for row in ROWS))
    np.testing.assert_array_equal(table.features.numbers[:, 0], np.where(ROWS == 7, np.nan, ROWS / 2))
    assert table.warnings == ("Column 'x' holds 'oops', which is not a number, in row 9: read as missing.",)


def test_infinite_and_huge_values(read_column):
    _, table = read_column([np.inf, -1e308, 1, 2, 3, 4])
    np.testing.assert_array_equal(table.features.numbers[:3, 0], [np.nan, -1e100, 1])


def test_dates_become_numbers(read_column):
    _, table = read_column(["1970-01-02 06:00", "1970-01-09", None] * 2)
    parts = dict(zip(table.schema.number_names, table.features.numbers.T, strict=True))
    np.testing.assert_array_equal(parts["x:days"][:3], [1.25, 8, np.nan])
    np.testing.assert_array_equal(parts["x:day_of_month"][:3], [2, 9, np.nan])
    np.testing.assert_array_equal(parts["x:hour_sin"][:2], [1, 0])
    assert parts["x:week_sin"][0] == parts["x:week_sin"][1]


@pytest.mark.parametrize(
    ("cells", "options", "first"),
    [
        (["02/01/1970", "03/01/1970"], {"day_first": True}, 1),
        (["02/01/1970", "03/01/1970"], {"day_first": False}, 31),
        (["1970|002", "1970|003"], {"date_format": "%Y|%j"}, 1),
        ([19700102, 19700103], {"kinds": {"X": "date"}}, 1),
        (["1,234", "2,345"], {"decimal": ","}, 1.234),
        (["1,234", "2,345"], {"decimal": "."}, 1234),
        (["007", "008"], {"kinds": {"x": "number"}}, 7),
    ],
)
def test_options_settle_doubts(read_column, cells, options, first):
    assert read_column(cells * 4, **options)[1].features.numbers[0, 0] == first


def test_pixels_stay_numbers_in_order(read):
    frame = pd.DataFrame({"b": 0, "y": ROWS % 2, "id": ROWS, "a": np.nan, "c": ROWS % 3})
    assert read(frame, image_shape=(2, 2)).schema.number_names == ("b", "id", "a", "c")
    with pytest.raises(SweepsError, match="needs 6 pixel columns"):
        read(frame, image_shape=(2, 3))


@pytest.mark.parametrize(
    ("y", "task", "expected", "classes"),
    [
        (["b", "a"] * 30, None, "binary", ("a", "b")),
        (["1", "1.0", "1", "-1"] * 15, None, "binary", ("-1", "1")),
        (["Yes", "yes", "Yes", "No"] * 15, None, "binary", ("No", "Yes")),
        ([10, 9, 2] * 20, None, "multiclass", ("2", "9", "10")),
        ([10, 9, 2] * 20, "regression", "regression", ()),
        ([0.5, 1.5, 2.5] * 20, None, "regression", ()),
        ([0.5, 1.5, 2.5] * 20, "classification", "multiclass", ("0.5", "1.5", "2.5")),
        (ROWS**2, None, "regression", ()),
        (np.arange(1000) % 100, None, "multiclass", tuple(map(str, range(100)))),
    ],
)
def test_tasks(read, y, task, expected, classes):
    schema = read(pd.DataFrame({"x": np.sin(np.arange(len(y))), "y": y}), task=task).schema
    assert (schema.task, schema.classes) == (expected, classes)


def test_rows_without_a_target_are_counted_and_left_out(read):
    table = read("x,y\n1,a\n2,\n3,b\n4,?\n5,a\n6,b\n7,a\n")
    assert table.rows_without_target == 2
    assert table.features.numbers[:, 0].tolist() == [1, 3, 5, 6, 7]
    assert table.y.tolist() == [0, 1, 0, 1, 0]


def test_test_rows_are_read_as_in_training(read, customers):
    test = customers[:3].assign(city=["Köln", "Oslo", None]).iloc[:, ::-1]
    table = read(customers, test)
    assert table.schema == read(customers).schema
    assert table.test_rows == 3
    assert table.features.codes[-3:, 0].tolist() == [0, UNSEEN_LEVEL, MISSING_LEVEL]
    np.testing.assert_array_equal(table.features.numbers[-3:], table.features.numbers[:3])
    with pytest.raises(SweepsError, match="In the test rows: Row 1 has the label 'maybe'"):
        read(customers, test.assign(y="maybe"))


def test_groups_order_and_weights(read, customers):
    table = read(
        customers, customers[:9], group="City", order_by="joined", weight="visits", class_weight={"yes": 2}
    )
    own = slice(table.own_rows)
    assert not {"city", "visits"} & {column.name for column in table.schema.used_columns}
    np.testing.assert_array_equal(table.groups[own], pd.factorize(customers.city, sort=True)[0])
    np.testing.assert_array_equal(table.order[own], (customers.joined - pd.Timestamp(0)).dt.days)
    np.testing.assert_array_equal(table.weights[own], customers.visits * np.where(customers.y == "yes", 2, 1))
    assert "also trained on" in table.warnings[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": None}, "`target`"),
        ({"task": "regression"}, "Regression needs numbers"),
        ({"ignore": ("citty",)}, "Did you mean 'city'"),
        ({"group": "y"}, "cannot be ignored, or be the group"),
        ({"order_by": "ratio"}, "row 5 holds nothing"),
        ({"weight": "amount"}, "at least 0"),
        ({"class_weight": {"yess": 2}}, "Did you mean 'yes'"),
        ({"kinds": {"city": "number"}}, "not a number"),
        ({"ignore": ("amount", "ratio", "visits", "city", "active", "joined")}, "No column is left"),
    ],
)
def test_refusals(read, customers, options, message):
    with pytest.raises(SweepsError, match=message):
        read(customers, **options)


def test_the_schema_survives_json(read, customers):
    schema = read(customers, day_first=True).schema
    assert Schema.model_validate_json(schema.model_dump_json()) == schema


@pytest.mark.parametrize("name", ["orders", "plants"])
def test_a_format_1_study_recognises_its_table(name):
    project = Path(__file__).parents[2] / "fixtures" / f"format1-{name}"
    with np.load(project / "studies" / name / "model.npz") as model:
        schema = Schema.model_validate(upgrade_schema(json.loads(model["description"].tobytes())["table"]))
    table = read_table(DataSpec(path=str(project / f"{name}.csv"), target=schema.target), like=schema)
    assert table.fingerprint == FORMAT_1_FINGERPRINTS[name]


def test_a_stored_schema_overrules_inference(read, customers):
    stored = read(customers, kinds={"visits": "category"}, ignore=("city",))
    assert read(customers.rename(columns=str.upper), like=stored.schema).fingerprint == stored.fingerprint


@pytest.mark.parametrize(
    "change",
    [
        lambda f: f.assign(amount=f.amount + 1),
        lambda f: f.assign(city=f.city.replace("Köln", "Lyon")),
        lambda f: f.assign(extra=f.amount**2),
        lambda f: f.assign(flat=f.amount**2),
        lambda f: f.drop(columns="ratio"),
        lambda f: f[1:],
    ],
)
def test_a_stored_schema_hides_no_change(read, customers, change):
    stored = read(frame := customers.assign(flat=1))
    assert read(change(frame), like=stored.schema).fingerprint != stored.fingerprint
    with pytest.raises(SweepsError, match="'maybe'"):
        read(frame.replace("yes", "maybe"), like=stored.schema)


def test_an_upgraded_schema_states_every_setting_and_reads_as_format_1_did():
    with np.load(Path(__file__).parents[2] / "fixtures/format1-orders/studies/orders/model.npz") as model:
        upgraded = upgrade_schema(json.loads(model["description"].tobytes())["table"])
    schema = Schema.model_validate(upgraded)
    assert schema.model_dump(mode="json") == upgraded
    row = {"discount": "12%", "placed": "1970-01-02T06:00+06:00", "zip": "20095", "channel": "web"}
    row |= {"born": "01/01/68", "stock": "<5", "wait": "6:00:00"}
    [(features, _)] = read_new_rows(
        [row, row | {"stock": "7", "channel": "Web"}], schema, warn=lambda _: None
    )
    numbers = dict(zip(schema.number_names, features.numbers[0], strict=True))
    assert [numbers[name] for name in ("discount", "placed:days", "zip", "wait:hour_sin")] == [
        12,
        1,
        20095,
        1,
    ]
    assert numbers["born:days"] == (pd.Timestamp("2068") - pd.Timestamp(0)).days
    assert np.isnan(numbers["stock"])
    assert features.codes[:, 0].tolist() == [3, 2]
