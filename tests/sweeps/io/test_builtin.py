import numpy as np
import pytest
from sklearn import datasets

from sweeps.config.spec import DataSpec
from sweeps.data.table import read_table
from sweeps.errors import SweepsError


def builtin(name):
    return read_table(DataSpec(path=f"builtin:{name}"))


@pytest.mark.parametrize(
    ("name", "options"), [("digits", {}), ("breast_cancer", {}), ("diabetes", {"scaled": False})]
)
def test_bundled_tables_match_scikit_learn(name, options):
    table, expected = builtin(name), getattr(datasets, f"load_{name}")(**options)
    np.testing.assert_array_equal(table.features.numbers, expected.data)
    assert table.schema.number_names == tuple(expected.feature_names)
    if table.schema.classes:
        assert np.array(table.schema.classes)[table.y].tolist() == [
            *map(str, expected.target_names[expected.target])
        ]
    else:
        np.testing.assert_array_equal(table.y, expected.target)


def test_generated_tables_follow_their_rules():
    xor, donut, saddle = map(builtin, ("xor", "donut", "saddle"))
    np.testing.assert_array_equal(xor.y, xor.features.numbers.prod(axis=1) < 0)
    np.testing.assert_allclose(saddle.y, saddle.features.numbers.prod(axis=1))
    noise = np.hypot(*donut.features.numbers.T) - 5 - 5 * donut.y
    assert (noise.mean(), noise.std()) == pytest.approx((0, 1), abs=0.1)
    assert np.bincount(builtin("moons").y).tolist() == [500, 500]


def test_an_unknown_name_suggests_the_nearest():
    with pytest.raises(SweepsError, match="Did you mean 'digits'"):
        builtin("digit")
