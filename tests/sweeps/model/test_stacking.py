import numpy as np
import pytest

from sweeps.evaluate.metrics import METRICS, probabilities
from sweeps.model.stacking import OutOfFold, choose_factors, cross_fitted, error_interval

LOG_LOSS, RMSE = METRICS["log_loss"], METRICS["rmse"]


def out_of_fold(outputs, y, for_classes=True):
    return OutOfFold(np.array(outputs), np.zeros(outputs[0].shape[1]), y, np.ones(len(y)), for_classes)


def labels(z, rng):
    return (probabilities(z).cumsum(axis=1) < rng.random((len(z), 1))).sum(axis=1)


@pytest.mark.parametrize("outputs", [1, 4])
@pytest.mark.parametrize("confidence", [0.5, 3, 30])
def test_probabilities_are_calibrated(outputs, confidence):
    rng = np.random.default_rng(0)
    z = rng.normal(0, 2, (5000, outputs))
    factors = choose_factors(out_of_fold([confidence * z], labels(z, rng)), LOG_LOSS, 1)
    assert factors[0] == pytest.approx(1 / confidence, rel=0.08)


def test_independent_errors_are_averaged_and_a_useless_trial_is_dropped():
    rng = np.random.default_rng(0)
    y = rng.normal(0, 100, 4000)
    outputs = [y + rng.normal(0, 10, 4000), y + rng.normal(0, 20, 4000), rng.normal(0, 100, 4000)]
    factors = choose_factors(out_of_fold([each[:, None] for each in outputs], y, for_classes=False), RMSE, 16)
    np.testing.assert_allclose(factors, [0.8, 0.2, 0], atol=0.03)


def test_on_coin_flips_the_best_trial_beats_chance_and_the_expected_error_does_not():
    best, expected, metric = [], [], METRICS["error_rate"]
    for rng in map(np.random.default_rng, range(30)):
        oof = out_of_fold(rng.normal(size=(60, 200, 1)), rng.integers(2, size=200))
        best.append(metric(oof.centered_outputs, oof.y).min())
        expected.append(metric(cross_fitted(oof, np.arange(200) % 5, metric, 16), oof.y))
    assert np.mean(best) < 0.43
    assert np.mean(expected) == pytest.approx(0.5, abs=0.02)


def test_the_interval_covers_the_true_error_also_when_rows_come_in_groups():
    covered = []
    for rng in map(np.random.default_rng, range(600)):
        groups = np.arange(600) // 6
        z, y = rng.normal(size=(100, 1))[groups], np.zeros(600)
        covered.append(abs(RMSE(z, y) - 1) < error_interval(z, y, np.ones(600), groups, RMSE))
    assert np.mean(covered) == pytest.approx(0.95, abs=0.04)


def test_identical_perfect_trials_share_the_factor():
    y = np.random.default_rng(0).normal(size=500)
    factors = choose_factors(out_of_fold([y[:, None] * (1 + 1e-9)] * 3, y, for_classes=False), RMSE, 16)
    assert factors.min() >= 0 and factors.sum() == pytest.approx(1)


def test_a_negligible_member_is_dropped():
    a, b = np.random.default_rng(0).normal(size=(2, 50_000, 1))
    factors = choose_factors(out_of_fold([a, b], (a + 0.01 * b)[:, 0], for_classes=False), RMSE, 16)
    assert factors[0] == pytest.approx(1, abs=0.01) and factors[1] == 0


def test_the_interval_of_a_few_groups_is_students():
    errors = np.array([1.0, 2.0, 6.0])
    margin = error_interval(errors[:, None], np.zeros(3), np.ones(3), np.arange(3), METRICS["mae"])
    assert margin == pytest.approx(4.303 * errors.std(ddof=1) / 3**0.5, rel=1e-3)
