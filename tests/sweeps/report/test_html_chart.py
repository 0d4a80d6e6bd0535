from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sweeps.report.html.axes import Axis, category_axis, error_axis, linear_axis, log_axis, value_axis
from sweeps.report.html.chart import BLUE, Chart, Point, blend

UNIT = Axis("", 0, 1, {0: "0", 1: "1"})


def drawn(chart):
    return ElementTree.fromstring(chart.svg("a chart"))


@pytest.mark.parametrize(
    ("axis", "labels"),
    [
        (linear_axis("", 0, 1), "0.0 0.2 0.4 0.6 0.8 1.0"),
        (linear_axis("", -12, 12), "−10 −5 0 5 10"),
        (linear_axis("", 0, 2, whole=True), "0 1 2"),
        (linear_axis("", 0, 2.1e6), "0 0.5M 1M 1.5M 2M"),
        (linear_axis("", 0, 4e-5), "0 1e−5 2e−5 3e−5 4e−5"),
        (linear_axis("", 100_001, 100_005), "100,001 100,002 100,003 100,004 100,005"),
        (log_axis("", 1e-4, 1), "1e−4 0.001 0.01 0.1 1"),
        (log_axis("", 16, 256), "20 30 50 100 200"),
    ],
)
def test_ticks_are_round_and_short(axis, labels):
    assert list(axis.ticks.values()) == labels.split()


@settings(derandomize=True, database=None, deadline=None)
@example([0, 5e-324])
@example([-5e-324, 1e-310])
@example([5e-324, 5e-324])
@given(st.lists(st.floats(-1e30, 1e30, width=64), min_size=2, max_size=2).map(sorted))
def test_any_range_lies_on_its_axis_and_has_distinct_ticks(ends):
    axis = linear_axis("", *ends)
    assert all(0 < share < 1 for share in axis.share(ends))
    assert 2 <= len(set(axis.ticks.values())) == len(axis.ticks) <= 7


def test_a_log_axis_spaces_ratios_evenly():
    assert log_axis("", 0.01, 100).share(1) == pytest.approx(0.5)


def test_outliers_and_diverged_trials_do_not_flatten_an_axis():
    errors = error_axis("", [0.30, 0.31, 0.33, 0.35, 0.4, 50, np.inf])
    assert errors.share(0.4) - errors.share(0.3) > 0.9
    values = value_axis("", np.append(np.linspace(0, 1, 200), 1e9))
    assert values.share(1) - values.share(0) > 0.9


def test_errors_of_many_sizes_get_a_log_axis_unless_zero_must_be_on_it():
    assert error_axis("", [0.01, 0.1, 0.5]).is_log
    assert not error_axis("", [0, 0.1, 0.5], including=[0]).is_log


def test_a_point_lies_at_its_value_or_as_an_arrowhead_at_the_edge():
    chart = Chart(UNIT, UNIT)
    chart.points([Point(0.25, 0.75, BLUE), Point(0.5, 1e9, BLUE)])
    dot, arrowhead = drawn(chart).findall("*[@class='dot']")
    assert (float(dot.get("cx")), float(dot.get("cy"))) == pytest.approx(
        (chart.width / 4, chart.height / 4), abs=0.1
    )
    assert arrowhead.get("transform") == f"translate({chart.width / 2:.1f} 0.0)rotate(0)"


def test_a_heat_grid_joins_neighbours_of_one_color():
    chart = Chart(UNIT, UNIT)
    chart.heat(np.array([[0, 0, 1], [1, 1, 1]]), ["white", "black"])
    assert {path.get("fill"): path.get("d") for path in drawn(chart).find("g")} == {
        "white": "M0 0H2v1H0z",
        "black": "M2 0H3v1H2zM0 1H3v1H0z",
    }


def test_text_stays_text_and_a_long_name_is_whole_in_its_tooltip():
    long = "<b>" + "x" * 200 + "&7"
    chart = Chart(category_axis('"><i>', [">50K", "<=50K"]), category_axis("", [long]))
    chart.points([Point(0, 0, BLUE, "<script>")])
    texts = set(drawn(chart).itertext())
    assert {'"><i>', ">50K", "<=50K", "<script>", long, "<b>xxxxxxx…xxxxxxx&7"} == texts - {""}


def test_blend():
    assert blend("#000000", "#ff8040", 0.25) == "#402010"
