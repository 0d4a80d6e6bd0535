import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sweeps.data import target_encoding
from sweeps.data.dataset import UNSEEN_LEVEL, Features
from sweeps.data.target_encoding import choose_crosses, count_inputs, fit_target_encoder


def features(codes, numbers=None):
    codes = np.array(codes, np.int32)
    return Features(
        np.empty((len(codes), 0)) if numbers is None else numbers, codes, np.empty((len(codes), 0))
    )


def fit(rows, crosses, targets, units=None):
    units = np.arange(len(targets)) if units is None else units
    return fit_target_encoder(rows, crosses, targets[:, None], np.ones(len(targets)), units)


def test_a_cross_finds_what_neither_of_its_columns_shows():
    codes = np.random.default_rng(0).integers(20, size=(12_000, 2))
    y = codes.sum(axis=1) % 2 == 0
    encoder, x = fit(features(codes[:10_000]), [(0,), (1,), (0, 1)], y[:10_000])
    for inputs, labels in ((x, y[:10_000]), (encoder.transform(features(codes[10_000:])), y[10_000:])):
        first, second, crossed = (np.corrcoef(each, labels)[0, 1] for each in inputs.T[:3])
        assert abs(first) < 0.1 and abs(second) < 0.1 and crossed > 0.95


@pytest.mark.parametrize("group_size", [1, 8])
def test_a_rows_inputs_tell_nothing_of_its_own_target_or_its_groups(group_size):
    rng, units = np.random.default_rng(0), np.arange(16_000) // group_size
    codes, y = rng.integers(units.max() // 3, size=units.max() + 1)[units], rng.normal(size=16_000)[units]
    x = fit(features(codes[:, None]), [(0,)], y, units)[1]
    assert abs(np.corrcoef(x[:, 0], y)[0, 1]) < 0.08


def test_a_regressions_encoder_keeps_nothing_of_a_value_that_one_row_has():
    encoder, _ = fit(features([[0]] * 9 + [[2]] * 9 + [[1]]), [(0,)], np.arange(19.0))
    repeated, single, unseen = encoder.transform(features([[0], [1], [UNSEEN_LEVEL]])).tolist()
    assert single == unseen != repeated


def test_rows_beyond_the_fitted_ones_are_encoded_as_new_rows(monkeypatch):
    monkeypatch.setattr(target_encoding, "MAX_FITTED_ROWS", 500)
    codes = np.random.default_rng(0).integers(12, size=(2000, 1))
    assert (
        np.corrcoef(fit(features(codes), [(0,)], codes[:, 0] % 3 * 1.0)[1][:, 0], codes[:, 0] % 3)[0, 1] > 0.9
    )


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(1, 200), st.integers(0, 3), st.integers(0, 3), st.integers(0, 99))
def test_a_rows_inputs_are_finite_and_the_same_alone_as_among_others(count, categories, numbers, seed):
    rng = np.random.default_rng(seed)
    values = rng.choice([np.nan, 0.0, -0.0, 1e300, *range(15)], (count, numbers))
    rows = features(rng.integers(15, size=(count, categories)), values)
    if crosses := choose_crosses(rows, 1)["triples"]:
        encoder, x = fit(rows, crosses, rng.random(count) < 0.5)
        assert x.shape == (count, count_inputs(crosses, 1)) and np.isfinite(x).all()
        np.testing.assert_array_equal(encoder.transform(rows.take(slice(1))), encoder.transform(rows)[:1])


def test_each_kind_adds_to_the_one_before_and_numbers_that_never_repeat_are_left_out():
    rng = np.random.default_rng(0)
    numbers = np.column_stack([rng.integers(40, size=500), rng.normal(size=500)])
    kinds = choose_crosses(features(rng.integers([30, 3], size=(500, 2)), numbers), 1)
    assert (kinds["none"], kinds["levels"], kinds["values"]) == ([], [(0,)], [(0,), (2,)])
    assert kinds["pairs"][2:] == [(2, 0), (2, 1), (0, 1)] and kinds["triples"][5:] == [(2, 0, 1)]


def test_a_number_is_the_same_value_when_it_comes_as_float32():
    numbers = np.random.default_rng(0).integers(20, size=(400, 1)) / 10
    encoder, _ = fit(features(np.empty((400, 0)), numbers), [(0,)], numbers[:, 0] > 1)
    rounded = numbers.astype("f").astype(float)
    np.testing.assert_array_equal(
        *(encoder.transform(features(np.empty((400, 0)), x)) for x in (numbers, rounded))
    )


def test_a_huge_table_gets_fewer_crosses_but_keeps_its_categories():
    rows = features(np.random.default_rng(0).integers(20, size=(2000, 9)))
    usual, huge = (choose_crosses(rows, 1, table_rows)["triples"] for table_rows in (100_000, 10_000_000))
    assert len(usual) > 60 and huge == usual[:9]
