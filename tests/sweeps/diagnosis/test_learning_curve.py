from dataclasses import replace

import numpy as np
import pytest

from nncore import Recipe
from sweeps.data.dataset import Dataset, Features, Fold
from sweeps.diagnosis.learning_curve import curve, decompose, outlook
from sweeps.diagnosis.resampling import Fit, refit, retrain
from sweeps.errors import SweepsError
from sweeps.evaluate.cross_validation import Job
from sweeps.evaluate.metrics import METRICS

LINEAR = Recipe(hidden=(), optimizer="momentum", learning_rate=0.1, epochs=150, batch_size=0)
NOISE = 0.5


def dataset(x, y, train_rows, n_classes=0, folds=5):
    """Each fold trains on rows of its own, and all are scored on the rest, but for the last 10."""
    rows = np.arange(len(y))
    trains, dev = np.split(rows[: folds * train_rows], folds), rows[folds * train_rows : -10]
    features = Features(x, np.empty((len(y), 0), np.int32), np.empty((len(y), 0), object))
    return Dataset(features, y, n_classes, None, None, tuple(Fold(each, dev) for each in trains), rows[-10:])


def regression(features, train_rows, bend=0.0, folds=5):
    """A linear term, a product of variance bend² that no linear model can follow, and noise."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(5 * train_rows + 6000, features))
    y = x[:, 0] + bend * x[:, 0] * x[:, 1] + rng.normal(0, NOISE, len(x))
    return dataset(x, y, train_rows, folds=folds)


def rounds_of(data, recipe=LINEAR, metric="rmse"):
    return retrain(data, Job(recipe, METRICS[metric]), lambda tasks: [refit(data, task) for task in tasks])


def planned(data, recipe=LINEAR):
    seen = []

    def run(tasks):
        seen.extend(tasks)
        return [Fit(len(task.fold.train), 0, 0, np.zeros(1)) for task in tasks]

    retrain(data, Job(recipe, METRICS["rmse"]), run)
    return seen


@pytest.mark.parametrize("bend", [0.0, 1.0])
def test_the_split_matches_least_squares_theory(bend):
    data = regression(features=40, train_rows=400, bend=bend)
    measured, unexplained = decompose(data, rounds_of(data)), NOISE**2 + bend**2
    assert (measured.loss, measured.rows) == ("squared_error", 200)
    assert measured.bias_and_noise == pytest.approx(unexplained, rel=0.1)
    assert measured.variance == pytest.approx(unexplained * 41 / (200 - 41), rel=0.2)


def test_the_split_of_log_loss_finds_the_entropy_of_the_labels():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(12_000, 30))
    p = 1 / (1 + np.exp(-x[:, 0]))
    data = dataset(x, (rng.random(len(p)) < p).astype(int), train_rows=1200, n_classes=2)
    measured = decompose(data, rounds_of(data, metric="log_loss"))
    assert measured.bias_and_noise == pytest.approx(
        -np.mean(p * np.log(p) + (1 - p) * np.log1p(-p)), rel=0.03
    )
    assert measured.variance == pytest.approx(31 / (2 * 600), rel=0.3)  # weights / 2·rows, for many rows


def test_more_rows_help_a_linear_model_with_many_features():
    rounds = rounds_of(regression(features=40, train_rows=160))
    ahead = outlook(rounds, constant=1.1, dev_per_train=0)  # these folds share no training rows
    assert [point.rows for point in curve(rounds)] == [20, 40, 80, 160]
    assert ahead.more_data_helps == "yes"
    assert ahead.doubled_error == pytest.approx(NOISE * np.sqrt(1 + 41 / (320 - 41)), rel=0.05)


@pytest.mark.parametrize("folds", [1, 5])
def test_more_rows_do_not_help_a_linear_model_of_a_curved_target(folds):
    data = regression(features=2, train_rows=2000, bend=1.0, folds=folds)
    assert outlook(rounds_of(data), constant=1.5, dev_per_train=0).more_data_helps == "no"


def test_smaller_samples_get_as_many_steps():
    unfinished = replace(LINEAR, optimizer="sgd", learning_rate=0.01, epochs=2, batch_size=50, init="zeros")
    points = curve(rounds_of(regression(features=2, train_rows=1600), unfinished))
    assert points[0].dev_error == pytest.approx(points[-1].dev_error, rel=0.05)


def test_samples_are_nested_and_halves_are_disjoint():
    data = regression(features=2, train_rows=80)
    eighth, quarter, half, whole, other = (set(task.fold.train) for task in planned(data)[:5])
    assert eighth < quarter < half < whole == set(data.folds[0].train)
    assert other == whole - half


def test_groups_stay_whole():
    data = regression(features=2, train_rows=80)
    data = replace(data, groups=np.arange(len(data.y), dtype=np.int32) // 5)
    for task in planned(data):
        assert set(np.unique(data.groups[task.fold.train], return_counts=True)[1]) == {5}


def test_test_rows_are_never_used():
    data = regression(features=2, train_rows=80)
    for task in planned(data):
        assert not np.isin(data.test, np.concatenate(task.fold)).any()


def test_a_small_table_gets_a_shorter_curve():
    assert [point.rows for point in curve(rounds_of(regression(features=2, train_rows=20)))] == [10, 20]
    with pytest.raises(SweepsError, match="too few training rows"):
        rounds_of(regression(features=2, train_rows=10))


def test_a_recipe_that_diverges_is_explained():
    with pytest.raises(SweepsError, match="lower learning_rate"):
        rounds_of(regression(features=2, train_rows=80), replace(LINEAR, learning_rate=100.0))
