"""Which values of the target are missing, and whether it is a quantity."""

import numpy as np
import pandas as pd
import pytest

from sweeps.errors import SweepsError

RNG = np.random.default_rng(0)
VALUES = RNG.normal(size=200).round(2).tolist()


@pytest.fixture
def read_target(read):
    def read_cells(y, name="y", **options):
        frame = pd.DataFrame({"x": np.sin(np.arange(len(y))), name: y})
        return read(frame.to_csv(index=False), target=name, **options)

    return read_cells


@pytest.mark.parametrize(
    ("y", "options", "classes", "left_out"),
    [
        (["NA", "None", "Mild"] * 20, {}, ("Mild", "NA", "None"), 0),
        (["NA", "low", "high"] * 20, {}, ("NA", "high", "low"), 0),
        (["NA", "low", "high"] * 20, {"target_missing": ("NA",)}, ("high", "low"), 20),
        (["NA"] + ["low", "high"] * 20, {}, ("high", "low"), 1),
        (["NA"] + ["low", "high"] * 20, {"target_missing": ()}, ("NA", "high", "low"), 0),
        (["NA", "yes", "no"] * 20, {}, ("no", "yes"), 20),
        (["\\N", "Y", "N"] * 20, {}, ("N", "Y"), 20),
        (["None"] + ["0", "1"] * 20, {}, ("0", "1"), 1),
        (["-9999", "0", "1"] * 20, {}, ("0", "1"), 20),
        (["?!", "a", "b"] * 20, {"target_missing": ("?!",)}, ("a", "b"), 20),
        (["Fire", "fire", "fire", "no fire", "no  fire", "no fire"] * 9, {}, ("fire", "no fire"), 0),
        ([*VALUES, -9999, -9999.0, -999], {}, (), 3),
        ([*VALUES, 99999], {}, (), 1),
        ([*VALUES, -9999], {"target_missing": ()}, (), 0),
        ([*VALUES, 77], {"target_missing": (77,)}, (), 1),
        ([*range(10, 9000, 30), 9999, 9999], {}, (), 0),
    ],
)
def test_missing_targets(read_target, y, options, classes, left_out):
    table = read_target(y, **options)
    assert (table.schema.classes, table.rows_without_target) == (classes, left_out)


@pytest.mark.parametrize("y", [["NA"] * 8 + ["low", "high"] * 36, [*range(100, 300), 999, 999]])
def test_doubt_is_refused_with_the_option_that_settles_it(read_target, y):
    with pytest.raises(SweepsError, match=r"target_missing=\[\]"):
        read_target(y)


@pytest.mark.parametrize("mean", [0.7, 1.5, 3, 8])
@pytest.mark.parametrize("rows", [300, 5000])
def test_counts_are_a_quantity(read_target, mean, rows):
    counts = np.random.default_rng(rows).poisson(mean, rows)
    assert read_target(counts).schema.task == "regression"
    assert read_target(counts * (np.arange(rows) % 2)).schema.task == "regression"
    assert read_target(counts, "class").schema.task == "multiclass"


@pytest.mark.parametrize("sizes", [[100] * 10, [500, 200, 100, 50], [300, 100, 5, 200, 80, 3]])
def test_numbered_classes_are_not(read_target, sizes):
    y = np.repeat(np.arange(len(sizes)), sizes)
    assert read_target(y).schema.task == "multiclass"
    assert read_target(y, "num_children").schema.task == "regression"


def test_a_target_may_be_an_amount_or_a_duration(read_target):
    assert read_target(["$1.5k", "$20", "$3M"] * 2).y[:3].tolist() == [1500, 20, 3e6]
    assert read_target(["1:00:01", "0:00:05", "0:01:00"] * 9).y[:3].tolist() == [3601, 5, 60]
