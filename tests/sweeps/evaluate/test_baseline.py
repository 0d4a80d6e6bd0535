from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

from sweeps.data.dataset import MISSING_LEVEL, Dataset, Features, Fold
from sweeps.evaluate.baseline import baseline_scores
from sweeps.evaluate.cross_validation import constant_error
from sweeps.evaluate.metrics import METRICS, training_loss

RMSE = METRICS["rmse"]
AMPLE = 60.0  # seconds; the trees stop long before


def dataset(y, numbers=None, codes=None, n_classes=0, folds=3):
    rows = np.arange(len(y))
    features = Features(
        np.empty((len(y), 0)) if numbers is None else numbers.reshape(len(y), -1).astype(float),
        np.empty((len(y), 0), np.int32) if codes is None else codes.reshape(len(y), -1).astype(np.int32),
        np.empty((len(y), 0), object),
    )
    splits = tuple(Fold(rows[rows % 3 != k], rows[k::3]) for k in range(folds))
    return Dataset(features, y, n_classes, None, None, splits, rows[:0])


def friedman(n_classes=0, rows=2400, folds=1):
    rng = np.random.default_rng(0)
    x = rng.random((rows, 8))
    y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3]
    y += rng.normal(size=rows)
    if n_classes:
        y = np.quantile(y, np.arange(1, n_classes) / n_classes).searchsorted(y)
    return dataset(y, x, n_classes=n_classes, folds=folds)


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_is_about_as_good_as_scikit_learns_defaults(n_classes):
    data = friedman(n_classes)
    (train, dev), x, metric = data.folds[0], data.features.numbers, training_loss(n_classes)
    kind = HistGradientBoostingClassifier if n_classes else HistGradientBoostingRegressor
    with threadpool_limits(1):
        model = kind(early_stopping=True, random_state=0).fit(x[train], data.y[train])
        z = model.decision_function(x[dev]) if n_classes else model.predict(x[dev])
    theirs = metric(z.reshape(len(dev), -1), data.y[dev])
    assert baseline_scores(data, metric, AMPLE) == pytest.approx([float(theirs)], rel=0.15)


def test_learns_nothing_from_noise():
    rng = np.random.default_rng(0)
    data = dataset(rng.normal(size=900), rng.normal(size=(900, 5)), rng.integers(300, size=900))
    constants = [constant_error(data, RMSE, *fold) for fold in data.folds]
    assert baseline_scores(data, RMSE, AMPLE) == pytest.approx(constants, rel=0.05)


@pytest.mark.parametrize("rare", [0.0, 2.0, np.nan])
def test_tells_a_rare_or_missing_value_from_the_common_one(rare):
    is_rare = np.arange(1000) % 50 == 0
    data = dataset(is_rare.astype(int), np.where(is_rare, rare, 1.0), n_classes=2, folds=1)
    assert baseline_scores(data, METRICS["error_rate"], AMPLE) == [0]


def test_uses_categories():
    rng = np.random.default_rng(0)
    codes = rng.integers(MISSING_LEVEL, 12, 900)
    assert baseline_scores(dataset(rng.normal(size=13)[codes], codes=codes, folds=1), RMSE, AMPLE)[0] < 0.05


def test_rows_of_zero_weight_are_ignored():
    x = np.random.default_rng(0).random(900)
    counts = np.arange(900) % 2 == 0
    data = replace(dataset(np.where(counts, x, -50 * x), x, folds=1), weights=counts.astype(float))
    assert baseline_scores(data, RMSE, AMPLE)[0] < 0.03


def test_the_budget_decides_how_many_of_the_first_folds_are_scored():
    data = friedman(rows=900, folds=3)
    every = baseline_scores(data, RMSE, AMPLE)
    assert len(every) == 3
    assert len(baseline_scores(data, RMSE, 0.03)) == 1
    assert baseline_scores(data, RMSE, 0.001) == []
    assert baseline_scores(data, RMSE, AMPLE) == every


def test_a_small_budget_samples_a_large_table():
    data = friedman(rows=60_000)
    assert baseline_scores(data, RMSE, 0.15)[0] < 0.5 * constant_error(data, RMSE, *data.folds[0])


def test_a_table_without_features_has_no_scores():
    assert baseline_scores(dataset(np.arange(30.0)), RMSE, AMPLE) == []


def test_a_class_that_no_training_row_has_keeps_the_others_in_place():
    y = np.r_[1, np.tile([0, 2], 150)]
    assert baseline_scores(dataset(y, y, n_classes=3, folds=1), METRICS["error_rate"], AMPLE) == [1 / 101]


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(st.integers(3, 60), st.sampled_from([0, 2, 3, 12]), st.sampled_from([0, 0.95, 1]), st.integers(0, 7))
def test_any_small_table_gets_finite_scores(rows, n_classes, missing, seed):
    rng = np.random.default_rng(seed)
    y = rng.geometric(0.4, rows) % n_classes if n_classes else rng.normal(size=rows)
    numbers = np.where(rng.random((rows, 2)) < missing, np.nan, rng.normal(size=(rows, 2)))
    codes = rng.integers(-2, 500, rows) if seed % 2 else None
    weights = rng.integers(3, size=rows).astype(float) if seed > 3 else None
    data = replace(dataset(y, numbers, codes, n_classes, folds=1), weights=weights)
    [score] = baseline_scores(data, training_loss(n_classes), AMPLE)
    assert np.isfinite(score)
