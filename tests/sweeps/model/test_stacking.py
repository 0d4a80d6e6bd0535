import numpy as np
import pytest

from sweeps.evaluate.metrics import METRICS, probabilities
from sweeps.model.estimate import estimate_from_periods, estimate_from_rows, jackknife, standard_error
from sweeps.model.stacking import OutOfFold, choose_blend, cross_fitted

LOG_LOSS, RMSE = METRICS["log_loss"], METRICS["rmse"]


def out_of_fold(outputs, y, metric=LOG_LOSS):
    return OutOfFold(np.array(outputs), np.zeros(outputs[0].shape[1]), y, np.ones(len(y)), metric)


def labels(z, rng):
    return (probabilities(z).cumsum(axis=1) < rng.random((len(z), 1))).sum(axis=1)


@pytest.mark.parametrize("outputs", [1, 4])
@pytest.mark.parametrize("confidence", [0.5, 3, 30])
def test_probabilities_are_calibrated(outputs, confidence):
    rng = np.random.default_rng(0)
    z = rng.normal(0, 2, (5000, outputs))
    factors = choose_blend(out_of_fold([confidence * z], labels(z, rng))).factors
    assert factors[0] == pytest.approx(1 / confidence, rel=0.08)


def test_independent_errors_are_averaged_and_a_useless_trial_is_dropped():
    rng = np.random.default_rng(0)
    y = rng.normal(0, 100, 4000)
    outputs = [y + rng.normal(0, 10, 4000), y + rng.normal(0, 20, 4000), rng.normal(0, 100, 4000)]
    factors = choose_blend(out_of_fold([each[:, None] for each in outputs], y, RMSE)).factors
    np.testing.assert_allclose(factors, [0.8, 0.2, 0], atol=0.03)


def test_one_extreme_row_does_not_scale_up_every_prediction():
    rng = np.random.default_rng(0)
    predicted = rng.normal(0, 0.3, 3000)
    y = predicted + rng.normal(0, 0.5, 3000)
    predicted[0], y[0] = 10, 80
    assert choose_blend(out_of_fold([predicted[:, None]], y, RMSE)).factors[0] < 1.25


def test_on_coin_flips_the_best_trial_beats_chance_and_the_expected_error_does_not():
    best, expected, metric = [], [], METRICS["error_rate"]
    for rng in map(np.random.default_rng, range(30)):
        oof = out_of_fold(rng.normal(size=(60, 200, 1)), rng.integers(2, size=200), metric)
        best.append(metric(oof.centered_outputs, oof.y).min())
        expected.append(metric(cross_fitted(oof, np.arange(200) % 5), oof.y))
    assert np.mean(best) < 0.43
    assert np.mean(expected) == pytest.approx(0.5, abs=0.02)


def test_the_interval_covers_the_true_error_also_when_rows_come_in_groups():
    covered = []
    for rng in map(np.random.default_rng, range(600)):
        groups = np.arange(600) // 6
        z, y = rng.normal(size=(100, 1))[groups], np.zeros(600)
        low, high = estimate_from_rows(
            RMSE(z, y), *standard_error(jackknife(z, y, np.ones(600), groups, RMSE))
        ).interval
        covered.append(low < 1 < high)
    assert np.mean(covered) == pytest.approx(0.9, abs=0.04)


def test_identical_perfect_trials_share_the_factor():
    y = np.random.default_rng(0).normal(size=500)
    factors = choose_blend(out_of_fold([y[:, None] * (1 + 1e-9)] * 3, y, RMSE)).factors
    assert factors.min() >= 0 and factors.sum() == pytest.approx(1)


def test_a_negligible_member_is_dropped():
    a, b = np.random.default_rng(0).normal(size=(2, 50_000, 1))
    factors = choose_blend(out_of_fold([a, b], (a + 0.01 * b)[:, 0], RMSE)).factors
    assert factors[0] == pytest.approx(1, abs=0.01) and factors[1] == 0


def test_the_standard_error_of_a_few_groups_is_that_of_their_mean():
    errors = np.array([1.0, 2.0, 6.0])
    noise = standard_error(jackknife(errors[:, None], np.zeros(3), np.ones(3), np.arange(3), METRICS["mae"]))
    assert noise == pytest.approx((errors.std(ddof=1) / 3**0.5, 2))


def test_periods_that_differ_widen_the_interval_and_later_ones_count_more():
    rows = estimate_from_rows(15, 0.1, 19)
    steady = estimate_from_periods([15, 15, 15], [1, 2, 3], rows)
    rising = estimate_from_periods([10, 15, 30], [1, 2, 3], rows)
    assert steady.interval == pytest.approx(rows.interval)
    assert rising.error > np.mean([10, 15, 30]) and rising.interval[1] > 40


def test_probabilities_are_right_on_average_when_every_trial_is_too_low():
    rng = np.random.default_rng(0)
    z = rng.normal(-2.5, 1, (5000, 1))
    oof = out_of_fold([z - 0.8], labels(z, rng))
    predicted = probabilities(oof.combine(choose_blend(oof)))[:, 1]
    assert predicted.mean() == pytest.approx(oof.y.mean(), rel=0.02)


def test_members_are_combined_for_the_median_under_mae():
    rng = np.random.default_rng(0)
    y = rng.exponential(size=4000) * (rng.random(4000) < 0.3)
    oof = out_of_fold([np.full((4000, 1), y.mean())], y, METRICS["mae"])
    assert abs(oof.combine(choose_blend(oof))).max() < 0.01
