"""Cells as people write them, at training and in new rows."""

import numpy as np
import pandas as pd
import pytest

from sweeps.data.new_rows import read_new_rows
from sweeps.data.profile import profile
from sweeps.io import delimited
from sweeps.report.inspection import print_profile

NAN = np.nan


def new_numbers(table, cells, name="x"):
    rows = pd.DataFrame({name: cells, "other": 0.0})
    return np.concatenate([features.numbers for features, _ in read_new_rows(rows, table.schema)])


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1:23:45", "0:00:07", "59:30", "26:00:00.5"], [5025, 7, 3570, 93600.5]),
        (["1 days 02:00:00", "-1 days +23:00:00", "2 days, 0:00:01"], [93600, -3600, 172801]),
        (["2h 5m", "45 min", "1 Hour", "PT1M30S", "250ms"], [7500, 2700, 3600, 90, 0.25]),
        (["3 days", "1 day", "10 days"], [3, 1, 10]),
        (["2 weeks", "3 days"], [14, 3]),
        (["36 months", "60 months"], [36, 60]),
        (["$1.2M", "$950", "($28k)", "-$3bn", "$4.5B"], [1.2e6, 950, -28e3, -3e9, 4.5e9]),
        (["28k", "1.5m", "2 million", "12"], [28e3, 1.5e6, 2e6, 12]),
        (["1,5M €", "12,25k €"], [1.5e6, 12250]),
        (["1.75m", "1.8m"], [1.75, 1.8]),
        (["12kg", "7.5kg"], [12, 7.5]),
        (["12%", "7.5 %", "-3%"], [0.12, 0.075, -0.03]),
        (["12%", "30%", "15"], [0.12, 0.3, 0.15]),
        (["12%", "30%", "0.15"], [0.12, 0.3, 0.15]),
    ],
)
def test_numbers_in_every_notation(read_column, cells, values):
    column, table = read_column(cells * 4)
    assert column.kind == "number"
    np.testing.assert_allclose(table.features.numbers[: len(cells), 0], values)


def test_a_bound_is_its_number_and_a_flag(read_column):
    _, table = read_column(["<5", "> 90", "≤5", "90+", *map(str, range(5, 15))])
    assert table.schema.number_names[:2] == ("x", "x:bound")
    assert table.features.numbers[:5, :2].tolist() == [[5, -1], [90, 1], [5, -1], [90, 1], [5, 0]]
    assert new_numbers(table, ["<5"])[0, :2].tolist() == [5, -1]


@pytest.mark.parametrize("cells", [["<=50K", ">50K"], ["12A", "12B", "13A", "13B"], ["$5", "€5", "£6"]])
def test_labels_that_resemble_numbers_are_levels(read_column, cells):
    assert read_column(cells * 5)[0].levels == tuple(sorted(cells))


@pytest.mark.parametrize(
    ("trained", "new", "values"),
    [
        (["10%", "50%"], [0.12, 0.5], [0.12, 0.5]),
        (["10%", "50%"], [12, 1], [0.12, 0.01]),
        (["110%", "150%"], [1.2], [1.2]),
        ([0.1, 0.5], ["12%"], [0.12]),
        ([10, 50], ["12%"], [12]),
        ([1200, 50], ["$1,300.5", "2k", "<40", "5m"], [1300.5, 2000, 40, NAN]),
        (["90 min", "45 min"], pd.to_timedelta(["2h"]), [120]),
        (["90 min", "45 min"], ["30", "1:00:00"], [30, 60]),
    ],
)
def test_new_rows_get_the_trained_scale(read_column, trained, new, values):
    np.testing.assert_allclose(new_numbers(read_column(trained * 4)[1], new)[:, 0], values)


@pytest.mark.parametrize("cells", [["10:30", "9:15"], ["14:05:00", "09:00:30"], ["9:30 AM", "2:10 PM"]])
def test_times_of_day_are_dates_unless_the_name_says_otherwise(read_column, cells):
    assert read_column(cells * 4)[0].kind == "date"
    assert read_column(["10:30", "9:15"] * 4, "wait")[0].kind == "number"


@pytest.mark.parametrize("name", ["zip", "ZipCode", "billing_postal_code", "Postcode", "PLZ"])
def test_postal_codes_are_categories(read_column, name):
    assert read_column([90210 + row for row in range(12)], name)[0].levels[0] == "90210"
    assert read_column(["00501", "10001-0001"] * 4, name)[0].levels == ("00501", "10001-0001")


@pytest.mark.parametrize("name", ["income_by_zip", "zip_population", "postal_fee"])
def test_figures_about_postal_codes_are_numbers(read_column, name):
    assert read_column([90210 + row for row in range(12)], name)[0].kind == "number"


def test_a_time_keeps_its_local_hour_but_orders_by_the_instant(read_column):
    cells = ["1970-01-02T06:00+09:00", "1970-01-02T03:00:00-06:00", "1970-01-02 00:00Z"] * 2
    _, table = read_column(cells, order_by="x")
    assert table.features.numbers[:3, 0].tolist() == [1.25, 1.125, 1]
    assert table.order[:3].tolist() == [0.875, 1.375, 1]
    assert new_numbers(table, ["1970-01-02 06:00"])[0, 0] == 1.25
    assert read_column(cells, utc=True)[1].features.numbers[0, 0] == 0.875


@pytest.mark.parametrize(
    ("name", "first", "last", "options"),
    [
        ("x", 1940, 1999, {}),
        ("x", 1955, 2024, {}),
        ("x", 2019, 2024, {}),
        ("x", 2025, 2055, {}),
        ("date_of_birth", 1920, 1960, {}),
        ("x", 1901, 1910, {"first_year": 1900}),
    ],
)
def test_two_digit_years_fall_in_the_century_that_suits(read_column, name, first, last, options):
    _, table = read_column([f"25/03/{year % 100:02}" for year in range(first, last + 1)], name, **options)
    described = profile(table)["columns"][0]
    assert (described["first"], described["last"]) == (f"{first}-03-25", f"{last}-03-25")
    assert new_numbers(table, [f"25/03/{first % 100:02}"], name)[0, 0] == table.features.numbers[0, 0]


@pytest.mark.parametrize("cells", [["25/03/2020", "26/03/2020"], ["2020-03-25", "2020-03-26"]])
def test_no_word_is_read_from_the_clock(read_column, cells):
    assert np.isnan(new_numbers(read_column(cells * 4)[1], ["now", "today", cells[0]])[:2, 0]).all()


@pytest.mark.parametrize(("last", "day"), [("01/31/1970", 1), ("31/01/1970", 31), ("01/02/1970", 31)])
def test_a_new_file_is_read_one_way_throughout(read, save, monkeypatch, last, day):
    schema = read("x,y\n" + "25/01/1970,0\n26/01/1970,1\n" * 3).schema
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 1)
    chunks = list(read_new_rows(save("x,z\n" + "01/02/1970,1\n" * 4000 + f"{last},1\n"), schema))
    assert len(chunks) > 1
    assert set(np.concatenate([features.numbers[:, 0] for features, _ in chunks])[:-1]) == {day}


def test_levels_that_differ_in_case_or_spacing_are_one(read_column):
    cells = ["New York", "new york", "NEW  YORK", "New York", "NewYork.", "m", "M", "M"]
    column, table = read_column(cells)
    assert column.levels == ("M", "New York")
    assert table.features.codes[:, 0].tolist() == [1] * 5 + [0] * 3
    assert "case_sensitive=['x']" in table.warnings[0]
    assert len(read_column(cells, case_sensitive=("x",))[0].levels) == 6
    assert read_column(["AA", "Aa", "aa"] * 3)[0].levels == ("AA", "Aa", "aa")


def test_inspect_shows_each_decision_and_no_escape_sequence(read, capsys):
    frame = pd.DataFrame(
        {"rate": ["1,5%", "20%"], "took": ["1:02:03", "0:00:09"], "born": ["25/03/50", "1/1/99"]}
    )
    frame = pd.concat([frame.assign(**{"\x1b[2J": ["\x1b]0;a\x07", "b"]}, y=["\x1b[1m", "b"])] * 3)
    print_profile(profile(read(frame.to_csv(sep=";", index=False))))
    shown = capsys.readouterr().out
    for line in (
        "separated by ';'",
        "'rate': percentages",
        "'took': durations, in seconds",
        "from 1925 to 2024",
    ):
        assert line in shown
    assert "\x1b" not in shown
