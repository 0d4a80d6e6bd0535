from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from nncore import DivergedError, Recipe
from sweeps.config.spec import DataSpec, ValidationSpec
from sweeps.data.preprocessing import Encoding, fit_transform
from sweeps.data.splits import split
from sweeps.data.table import read_table
from sweeps.evaluate.cross_validation import Job, evaluate_folds, target_transform
from sweeps.evaluate.metrics import METRICS

RMSE = METRICS["rmse"]
KINDS = {"a": "number", "b": "number", "few": "category", "many": "category", "note": "text"}


def random_rows(rng, rows, prefix="", scale=1.0):
    return pd.DataFrame(
        {
            "a": rng.normal(0, scale, rows),
            "b": np.where(rng.random(rows) < 0.1, np.nan, rng.exponential(scale, rows)),
            "few": [f"{level}{prefix}" for level in rng.integers(4, size=rows)],
            "many": [f"{level}{prefix}" for level in rng.integers(60, size=rows)],
            "note": [f"w{a}{prefix} and w{b}" for a, b in rng.integers(40, size=(rows, 2))],
            "y": rng.normal(0, scale, rows),
        }
    )


def dataset(frame):
    return split(read_table(DataSpec(target="y", task="regression", kinds=KINDS), frame), ValidationSpec(), 0)


@pytest.mark.parametrize("seed", range(6))
def test_dev_and_test_rows_change_no_preprocessing_and_no_weight(seed):
    rng = np.random.default_rng(seed)
    frame = random_rows(rng, 600)
    data, fold = dataset(frame), seed % 5
    unseen = np.concatenate([data.folds[fold].dev, data.test])
    frame.loc[unseen] = random_rows(rng, len(unseen), prefix="new", scale=1e3).set_axis(unseen)
    frame.loc[unseen[:5], "a"] = np.nan
    changed = replace(dataset(frame), folds=data.folds, test=data.test)
    scaling, embedding = (
        ["standard", "robust", "quantile"][seed // 2],
        ["none", "piecewise", "periodic"][seed % 3],
    )
    recipe = Recipe(
        hidden=(8,), epochs=3, patience=seed % 2, scaling=scaling, embedding=embedding, dropout=0.2
    )
    recipe = replace(
        recipe, activation="matern" if seed > 3 else "relu", target_encoding=["none", "pairs"][seed % 2]
    )
    job, encoding = Job(recipe, RMSE), Encoding.of(recipe)

    np.testing.assert_array_equal(*(fit_transform(each, fold, encoding, None)[1] for each in (data, changed)))
    [before], [after] = evaluate_folds(data, job, [fold]), evaluate_folds(changed, job, [fold])
    np.testing.assert_array_equal(before.weights, after.weights)
    assert before.train_error == after.train_error
    assert before.dev_error != after.dev_error


def test_errors_are_in_the_targets_units_without_dropout_or_penalty():
    frame = random_rows(np.random.default_rng(0), 400).assign(y=lambda rows: 1e6 + 100 * rows.a)
    data = dataset(frame)
    [result] = evaluate_folds(data, Job(Recipe(dropout=0.5, lambda_=1, learning_rate=0.01), RMSE), [0])
    residuals = result.dev_outputs[:, 0] - data.y[data.folds[0].dev]
    assert result.dev_error == pytest.approx(np.sqrt(np.mean(residuals**2)))
    assert result.dev_error < 30
    assert (result.train_curve[-1], result.dev_curve[-1]) == pytest.approx(
        (result.train_error, result.dev_error)
    )


def test_a_loss_that_blows_up_without_overflowing_has_diverged():
    job = Job(Recipe(learning_rate=100, epochs=2), RMSE)
    with pytest.raises(DivergedError, match="blew up"):
        evaluate_folds(dataset(random_rows(np.random.default_rng(0), 200)), job, [0])


def test_a_row_without_weight_does_not_set_the_targets_scale():
    data = dataset(random_rows(np.random.default_rng(0), 200))
    rows = data.folds[0].train
    data.y[rows[0]] = 1e9
    weighted = replace(data, weights=(np.arange(200) != rows[0]).astype(float))
    target, _ = target_transform(weighted, Job(Recipe(), RMSE), 0)
    assert target.scale == pytest.approx(data.y[rows[1:]].std())
