"""Whole studies on generated tables, judged on fresh rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import sweeps
from sweeps.errors import SweepsError

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Column")]


@pytest.fixture
def run(tmp_path):
    return lambda rows, **options: sweeps.run(
        rows, **{"target": "y", "trials": 3, "track": False, "directory": tmp_path} | options
    )


def table(target, rows=1500, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"))
    return frame.assign(y=target(frame, rng))


def claims(x, rng):
    return (rng.random(len(x)) < 0.2) * rng.exponential(1000 * np.exp(x.a / 3))


def prices(x, rng):
    return np.exp(8 + 1.2 * x.a + 0.5 * x.b + rng.normal(0, 0.2, len(x)))


def counts(x, rng):
    return rng.poisson(np.exp(1 + x.a)).astype(float)


def rare(x, rng):
    return (rng.random(len(x)) < 1 / (1 + np.exp(4 - 1.7 * x.a))).astype(int)


def noisy_line(x, rng):
    return 3 * x.a + rng.normal(0, 0.3, len(x))


def test_mae_does_not_lose_to_predicting_zero(run):
    new = table(claims, 5000, 1)
    predicted = run(table(claims), metric="mae").predict(new).prediction
    assert abs(predicted - new.y).mean() < 1.005 * new.y.mean()


@pytest.mark.parametrize(
    ("metric", "target", "score", "best"),
    [
        ("rmsle", prices, metrics.root_mean_squared_log_error, 0.2),
        ("mape", prices, metrics.mean_absolute_percentage_error, 0.16),
        ("poisson", counts, metrics.mean_poisson_deviance, 1.07),
    ],
)
def test_a_regression_metric_gets_near_its_best_and_quotes_it(run, metric, target, score, best):
    study, new = run(table(target), metric=metric, task="regression"), table(target, 5000, 1)
    error = score(new.y, study.predict(new).prediction)
    assert error < 1.2 * best
    assert study.summary()["expected_error"] == pytest.approx(error, rel=0.15)


def test_a_metric_refuses_targets_that_it_cannot_score(run):
    with pytest.raises(SweepsError, match="at least 0"):
        run(table(noisy_line), metric="rmsle")


def test_a_skewed_positive_target_tries_a_log_link_and_gets_no_negative_prediction(run):
    study = run(table(prices))
    assert {trial.recipe.log_target for trial in study.record.trials} == {False, True}
    assert study.predict(table(prices, 5000, 1)).prediction.min() > 0


def test_rare_classes_are_found_and_their_probability_is_right_on_average(run):
    rows, new = table(rare, 4000), table(rare, 10_000, 1)
    predicted = run(rows, metric="balanced_error").predict(new)
    assert metrics.balanced_accuracy_score(new.y, predicted.prediction) > 0.75
    assert predicted.p_1.mean() == pytest.approx(rows.y.mean(), rel=0.15)


def test_a_function_is_a_metric(run):
    def worst_miss(y, predicted):
        return abs(y - predicted).max()

    study = run(table(noisy_line, 300), metric=worst_miss, name="worst")
    assert study.summary()["metric"] == "custom:worst_miss" and 0.6 < study.summary()["dev_error"] < 3
    with pytest.raises(SweepsError, match="worst_miss"):
        sweeps.run("worst", trials=4, track=False, directory=study._version.folder.root)


def test_a_trend_carries_on_and_rows_far_outside_are_named(run, caplog):
    study, new = run(table(noisy_line)), pd.DataFrame({"a": [0, 20], "b": 0, "c": 0})
    study.predict(new[:1])
    assert not caplog.text
    assert study.predict(new).prediction[1] == pytest.approx(60, rel=0.05)
    assert "far outside the training range of 'a', so their predictions are extrapolations: 2" in caplog.text


@pytest.mark.parametrize("options", [{}, {"order_by": "day"}])
def test_the_shipped_model_learns_from_the_test_rows_after_they_are_scored(run, options):
    rows = table(lambda x, rng: x.a + rng.normal(size=len(x)), 600).assign(day=range(600), hint="none")
    test = np.load(run(rows, trials=1, **options)._version.folder.data / "test.npy")
    is_high = (rows.y > rows.a)[test]
    rows.loc[test, "hint"] = np.where(is_high, "high", "low")  # only the test rows can teach what it means
    study = run(rows, **options)
    assert study.summary()["test_error"] > 0.85
    excess = study.predict(rows.loc[test]).prediction - rows.a[test]
    assert excess[is_high].mean() > excess[~is_high].mean() + 0.5


def test_single_quotes_the_error_of_the_model_that_it_ships(run):
    def coin(x, rng):
        return (rng.random(len(x)) < 1 / (1 + np.exp(-x.a))).astype(int)

    study, new = run(table(coin, 500), ensemble=False, trials=6), table(coin, 5000, 1)
    error = metrics.log_loss(new.y, study.predict(new).p_1)
    assert study.summary()["expected_error"] == pytest.approx(error, abs=0.04)
