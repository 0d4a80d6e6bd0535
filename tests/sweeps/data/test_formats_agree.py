"""The same values are the same table in every format, at training and at prediction."""

import datetime as dt
import json
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from sweeps.config.spec import DataSpec
from sweeps.data.new_rows import read_new_rows
from sweeps.data.table import read_table

ROWS = 12
TOKYO = dt.timezone(dt.timedelta(hours=9))
TIMES = st.datetimes(dt.datetime(1950, 1, 1), dt.datetime(2100, 1, 1)).map(lambda t: t.replace(microsecond=0))
CELLS = (
    st.floats(-1e6, 1e6).map(lambda value: round(value, 4)),
    st.integers(-(10**12), 10**12),
    st.booleans(),
    TIMES.map(dt.datetime.date),
    TIMES,
    TIMES.map(lambda time: time.replace(tzinfo=TOKYO)),
    st.integers(-(10**6), 10**6).map(lambda seconds: dt.timedelta(seconds=seconds)),
    st.integers(1, 90).map(lambda days: dt.timedelta(days=days)),
    st.integers(0, 99).map(lambda month: pd.Period("2020-01", "M") + month),
    st.integers(0, 99).map(lambda quarter: pd.Period("2020Q1", "Q") + quarter),
    st.sampled_from(["red", "RED", "a,b", 'say "x"', "é", "two\nlines", "None"]),
    st.sampled_from(["12%", "7.5%", "100%"]),
)
COLUMNS = st.one_of(*(st.lists(cells | cells | st.none(), min_size=ROWS, max_size=ROWS) for cells in CELLS))


def plain(cell, types):
    """The cell as a format holds it that has only these types."""
    if cell is None or (type(cell) in types and not getattr(cell, "tzinfo", None)):
        return cell
    return str(cell)


def every_format(columns, folder):
    frame = pd.DataFrame(columns)
    frame.to_csv(folder / "t.csv", index=False)
    frame.set_axis(np.arange(ROWS) * 3 % 7).to_parquet(folder / "t.parquet")
    (folder / "parts").mkdir()
    frame[:5].to_parquet(folder / "parts" / "0.parquet")
    frame[5:].to_parquet(folder / "parts" / "1.parquet")
    with zipfile.ZipFile(folder / "t.zip", "w") as archive:
        archive.write(folder / "t.csv", "data/t.csv")
    records = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    (folder / "t.jsonl").write_text("".join(json.dumps(record, default=str) + "\n" for record in records))

    sheet = (book := openpyxl.Workbook()).active
    sheet.append(list(columns))
    for record in records:
        cells = [
            plain(cell, (float, int, bool, dt.date, dt.datetime, dt.timedelta)) for cell in record.values()
        ]
        sheet.append([float(cell[:-1]) / 100 if str(cell).endswith("%") else cell for cell in cells])
    book.save(folder / "t.xlsx")

    no_periods = {
        name: [str(c) if isinstance(c, pd.Period) else c for c in cells] for name, cells in columns.items()
    }
    polars = pl.DataFrame(
        {name: pa.array(cells).cast(without_offsets(cells)) for name, cells in no_periods.items()}
    )
    files = [folder / name for name in ("t.csv", "t.parquet", "parts", "t.zip", "t.jsonl", "t.xlsx")]
    return [frame, *files, pa.Table.from_pandas(frame), polars, columns, records]


def without_offsets(cells):
    """Polars knows zones by name only."""
    type_ = pa.array(cells).type
    return pa.timestamp("us", "Etc/GMT-9") if getattr(type_, "tz", None) else type_


def assert_same_features(rows, table):
    [numbers, codes] = (
        np.concatenate([features[part] for features, _ in read_new_rows(rows, table.schema)])
        for part in (0, 1)
    )
    np.testing.assert_allclose(numbers, table.features.numbers, rtol=1e-12, err_msg=str(rows))
    np.testing.assert_array_equal(codes, table.features.codes, err_msg=str(rows))


@settings(max_examples=10)
@given(st.lists(COLUMNS, min_size=3, max_size=6))
def test_every_format_gives_the_same_table(tmp_path_factory, cells):
    columns = {f"c{index}": column for index, column in enumerate(cells)}
    columns |= {"x": np.sin(range(ROWS)).round(3).tolist(), "y": ["a", "b"] * (ROWS // 2)}
    formats = every_format(columns, tmp_path_factory.mktemp("formats"))
    tables = [read_table(DataSpec(target="y"), rows) for rows in formats]
    for rows, table in zip(formats, tables, strict=True):
        assert table.fingerprint == tables[0].fingerprint, rows
        assert_same_features(rows, tables[0])
        assert_same_features(formats[1], table)


def test_masked_and_sparse_arrays(read, tmp_path):
    values = np.random.default_rng(0).integers(0, 3, (30, 4))
    sparse.save_npz(tmp_path / "t.npz", sparse.csr_array(values))
    for rows in (sparse.coo_matrix(values), tmp_path / "t.npz", pd.DataFrame(values).astype("Sparse[int]")):
        assert read(rows, target=None).fingerprint == read(values, target=None).fingerprint
    is_masked = (values == 2) & [True, False, False, False]
    table = read(np.where(is_masked, np.nan, values), target=None)
    assert read(np.ma.array(values, mask=is_masked), target=None).fingerprint == table.fingerprint
    assert_same_features(np.ma.array(values, mask=is_masked)[:, :3], table)


def test_zero_and_one_stand_for_false_and_true(read, save):
    truths = pd.DataFrame({"on": [True, False, False] * 4, "y": range(12)})
    digits = truths.astype(int)
    for trained, new in ((truths, digits), (digits, truths)):
        for rows in (new, save(new.to_csv(index=False)), pl.from_pandas(new)):
            assert_same_features(rows, read(trained))


@pytest.mark.parametrize("trained_order", [[0, 1, 2], [2, 0, 1]])
@pytest.mark.parametrize("order", [[0, 1, 2], [1, 2, 0]])
def test_integer_names_match_in_any_order(read, save, trained_order, order):
    frame = pd.DataFrame(np.random.default_rng(0).random((12, 4)))
    table = read(frame[[*trained_order, 3]], target="3")
    assert_same_features(frame[order], table)
    assert_same_features(save(frame[order].to_csv(index=False)), table)


def test_one_row_may_be_a_dict_of_scalars(read, customers):
    table = read(customers)
    [(features, _)] = read_new_rows(customers.iloc[3].to_dict(), table.schema)
    np.testing.assert_array_equal(features.numbers, table.features.numbers[3:4])


def test_categorical_types_are_categories(read):
    frame = pl.DataFrame(
        {"size": ["1", "2", "3"] * 4, "y": range(12)}, {"size": pl.Categorical, "y": pl.Int8}
    )
    assert read(frame).schema.columns[0].levels == ("1", "2", "3")
