import numpy as np
import pytest

from sweeps.data.dataset import MISSING_LEVEL, UNSEEN_LEVEL, Dataset, Features
from sweeps.data.preprocessing import MAX_EMBEDDED_LEVELS, Encoding, fit_preprocessor


def fitted(features, scaling="standard"):
    rows = np.arange(len(features.numbers))
    return fit_preprocessor(
        Dataset(features, 0 * rows, 2, None, None, (), rows[:0]), range(len(rows)), Encoding(scaling)
    )


def no_text(values):
    return np.empty((len(values), 0), object)


def numbers(*values):
    return Features(np.array(values, float)[:, None], np.zeros((len(values), 0), np.int32), no_text(values))


def codes(*values):
    return Features(np.zeros((len(values), 0)), np.array(values, np.int32)[:, None], no_text(values))


def test_a_missing_number_becomes_the_centre_and_a_flag():
    encoded = fitted(numbers(1, 3, np.nan)).transform(numbers(3, np.nan))
    np.testing.assert_allclose(encoded, [[1, 0], [0, 1]], atol=1e-6)


def test_robust_scaling_shrugs_off_an_outlier_and_clips_smoothly():
    encoded = fitted(numbers(0, 1, 2, 3, 1e12), "robust").transform(numbers(2, 4, 1e12))
    np.testing.assert_allclose(encoded[:, 0], [0, 1 / np.sqrt(1 + 1 / 9), 3], atol=1e-4)


@pytest.mark.parametrize("scaling", ["standard", "robust", "quantile", "none"])
@pytest.mark.parametrize(
    "values", [(1e308, -1e308, 0, 1e308), (5, 5, 5), (np.nan, np.nan), (0, 0, 0, 1e-310)]
)
def test_awkward_numbers_stay_finite(scaling, values):
    assert np.isfinite(fitted(numbers(*values), scaling).transform(numbers(*values, -1.7e308, 1))).all()


def test_small_differences_on_a_large_offset_survive():
    features = numbers(1.7e12, 1.7e12 + 2)
    np.testing.assert_allclose(fitted(features).transform(features)[:, 0], [-1, 1], atol=1e-3)


def test_only_levels_seen_in_training_get_an_input():
    encoded = fitted(codes(0, 2, MISSING_LEVEL)).transform(codes(MISSING_LEVEL, 2, 1, 7, UNSEEN_LEVEL))
    assert encoded.tolist() == [[1, 0, 0], [0, 0, 1], [0, 0, 0], [0, 0, 0], [0, 0, 0]]


def test_a_huge_vocabulary_is_one_bounded_embedding():
    layout = fitted(codes(*np.repeat(np.arange(30_000), 3))).layout(2)
    assert (layout.columns, layout.vocabularies) == (1, (MAX_EMBEDDED_LEVELS + 1,))


def test_quantile_scaling_makes_a_skewed_column_normal_and_bounds_new_values():
    values = np.exp(2 * np.random.default_rng(0).normal(size=2000))
    preprocessor = fitted(numbers(*values), "quantile")
    np.testing.assert_allclose(
        preprocessor.transform(numbers(*np.exp([-2, 0, 2])))[:, 0], [-1, 0, 1], atol=0.1
    )
    assert abs(preprocessor.transform(numbers(-1e9, 1e9))).max() < 3.2
