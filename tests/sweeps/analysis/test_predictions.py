"""Out-of-fold predictions, cut-offs, intervals, reasons and single rows."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import sweeps
from sweeps.evaluate.usual_metrics import constant_metrics, usual_metrics
from sweeps.model import build
from sweeps.model.cutoffs import Costs, cheapest_threshold, count_flagged


def dev_rows(study):
    return study._version.training.dev_rows


def test_out_of_fold_predictions_give_the_quoted_errors_and_metrics(churn, clients):
    predicted, summary, left = churn.out_of_fold(), churn.summary(), clients(3000).left
    assert list(predicted) == list(churn.predict(clients(3))) and len(predicted) == 3000
    is_dev = np.isin(range(3000), dev_rows(churn))
    for rows, key in ((is_dev, "expected_error"), (~is_dev, "test_error")):
        assert metrics.log_loss(left[rows], predicted.p_here[rows]) == pytest.approx(summary[key], rel=1e-4)
    gone, dev = left[is_dev] == "gone", predicted[is_dev]
    assert summary["positive"] == "gone" and summary["metrics"] == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(left[is_dev], dev.prediction),
            "roc_auc": metrics.roc_auc_score(gone, dev.p_gone),
            "average_precision": metrics.average_precision_score(gone, dev.p_gone),
            "precision": metrics.precision_score(gone, dev.prediction == "gone"),
            "recall": metrics.recall_score(gone, dev.prediction == "gone"),
        },
        abs=1e-3,
    )
    guessing = {
        "accuracy": 1 - gone.mean(),
        "roc_auc": 0.5,
        "average_precision": gone.mean(),
        "precision": 0,
        "recall": 0,
    }
    assert summary["constant_metrics"] == pytest.approx(guessing)


def test_the_usual_metrics_of_many_classes_and_of_a_regression_are_scikit_learns():
    rng = np.random.default_rng(0)
    z, y, weights = rng.normal(size=(200, 4)), rng.integers(4, size=200), rng.random(200)
    found, options = (
        usual_metrics(z, y, weights, np.zeros(4), 0),
        {"average": "macro", "sample_weight": weights},
    )
    assert found["precision"] == pytest.approx(metrics.precision_score(y, z.argmax(axis=1), **options))
    assert found["recall"] == pytest.approx(metrics.recall_score(y, z.argmax(axis=1), **options))
    found = usual_metrics(z[:, :1], z[:, 1], weights, None, 0)
    assert found["r2"] == pytest.approx(metrics.r2_score(z[:, 1], z[:, 0], sample_weight=weights))
    assert constant_metrics(np.array([0.0, 1, 8]), np.ones(3), 0, 0)["mae"] == pytest.approx(8 / 3)
    assert usual_metrics(z[:, :1], 0 * y, weights, np.zeros(1), 1).keys() == {"accuracy"}


def test_out_of_fold_rows_keep_their_place_and_cells_when_others_lack_a_target(fit, houses, tmp_path):
    rows = houses(200).assign(id=lambda rows: rows.id.map("A{:03}".format))
    rows.loc[[0, 7, 8], "price"] = np.nan
    rows.to_csv(tmp_path / "t.csv", index=False)
    study = fit(tmp_path / "t.csv", target="price", folds=1, repeats=1)
    predicted = study.out_of_fold(["id", "price"])
    assert predicted.index.equals(rows.dropna().index) and predicted.id.tolist() == rows.dropna().id.tolist()
    np.testing.assert_allclose(predicted.price, rows.price.dropna())
    assert predicted.prediction.isna().sum() == study.record.setup.train_rows
    rows[::-1].to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(sweeps.SweepsError, match="has changed"):
        study.out_of_fold("id")


def test_rows_beyond_the_stacking_sample_get_the_same_kind_of_prediction(fit, houses, monkeypatch):
    monkeypatch.setattr(build, "MAX_STACKED_VALUES", 150)
    training = fit(houses(300, 5), target="price", metric="rmsle")._version.training
    selection = build.select_members(training._record, training.data, training.folder)
    assert len(selection.rows) == 150 and not np.isnan(training.held_out).any()
    np.testing.assert_allclose(training.held_out[selection.rows], selection.outputs)


def test_a_cost_sets_the_cut_off_and_its_counts_are_those_of_the_out_of_fold_rows(churn, clients):
    found, dev = churn.cutoff(cost="10:1"), churn.out_of_fold("left").iloc[dev_rows(churn)]
    is_flagged, is_gone = dev.p_gone >= found["threshold"], dev.left == "gone"
    assert (found["positive"], found["rows"]) == ("gone", len(dev)) and 0.06 < found["threshold"] < 0.13
    assert (found["caught"], found["false_alarms"]) == (
        (is_flagged & is_gone).sum(),
        (is_flagged & ~is_gone).sum(),
    )
    assert found["cost"] == 10 * found["missed"] + found["false_alarms"] < 0.6 * found["default"]["cost"]
    new = churn.predict(clients(500, 1), cost=(10, 1))
    assert ((new.prediction == "gone") == (new.p_gone >= found["threshold"])).all()
    new = churn.predict(clients(500, 1), threshold=0.95, positive="HERE")
    assert ((new.prediction == "here") == (new.p_here >= 0.95)).all()


@pytest.mark.parametrize(("slope", "bias"), [(1, 0), (1, 2), (2.5, 0)])
def test_the_cut_off_is_near_the_best_even_if_probabilities_are_not_calibrated(slope, bias):
    rng = np.random.default_rng(0)
    logits = rng.normal(-2, 1.5, 20_000)
    y, z = (rng.logistic(size=len(logits)) < logits).astype(int), slope * logits + bias
    threshold = cheapest_threshold(count_flagged(z[:, None], y, np.ones(len(y)))[1], Costs(10, 1))
    cost = lambda is_flagged: np.where(is_flagged, 1, 10 * np.exp(logits)) @ (1 / (1 + np.exp(logits)))  # noqa: E731
    assert cost(1 / (1 + np.exp(-z)) >= threshold) < 1.03 * cost(logits >= np.log(0.1))


def test_intervals_cover_in_the_quiet_and_the_noisy_rows_and_beat_a_constant_width(prices, houses):
    new = houses(6000, 1)
    predicted = prices.predict(new, interval=0.9)
    is_inside = new.price.between(predicted.low, predicted.high)
    assert (
        0.88 < is_inside.mean() < 0.94 and predicted.prediction.between(predicted.low, predicted.high).all()
    )
    assert is_inside.groupby(pd.qcut(new.area, 3), observed=True).mean().between(0.84, 0.97).all()
    assert (predicted.high - predicted.low).mean() < 0.95 * 2 * (
        new.price - predicted.prediction
    ).abs().quantile(0.9)
    half = prices.predict(new, interval=0.5)
    assert 0.45 < new.price.between(half.low, half.high).mean() < 0.58


def test_reasons_name_the_true_causes_and_their_direction(prices, churn, houses, clients):
    new = houses(400, 2)
    true = pd.DataFrame(
        {
            "area": 2 * (new.area - 115),
            "age": -2.5 * (new.age - 40),
            "district": 90 * ((new.district == "downtown") - 1 / 3),
        }
    )
    predicted = prices.predict(new, reasons=2)
    assert (predicted.reason_1.replace("rooms", "area") == true.abs().idxmax(axis=1)).mean() > 0.8
    is_age = predicted.reason_1 == "age"
    assert (predicted.effect_1 - true.age)[is_age].abs().median() < 10 < true.age[is_age].abs().min()
    assert (predicted.effect_1.abs() >= predicted.effect_2.abs()).all()
    pd.testing.assert_frame_equal(prices.predict(new[5:8], reasons=2), predicted[5:8], rtol=1e-3)
    usual = churn.predict({"calls": 3, "plan": "monthly", "height": 170}, reasons=1).iloc[0]
    assert usual.reason_1 == "plan" and usual.effect_1 > 0.3  # though it is the commonest level


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"interval": 90}, "between 0 and 1"),
        ({"interval": 0.9}, "is for a regression"),
        ({"cost": "10"}, "10:1"),
        ({"cost": (1, 0)}, "above 0"),
        ({"cost": "1:1", "threshold": 0.5}, "not both"),
        ({"threshold": float("nan")}, "from 0 to 1"),
        ({"threshold": 0.2, "positive": "gon"}, "Did you mean 'gone'"),
        ({"reasons": 4}, "uses 3 columns"),
        ({"reasons": 1, "keep": "reason_1"}, "Cannot keep"),
    ],
)
def test_bad_options_are_refused(churn, clients, options, message):
    with pytest.raises(sweeps.SweepsError, match=message):
        churn.predict(clients(3), **options)


def test_a_regression_has_no_cut_off_and_few_errors_give_no_extreme_interval(prices, houses):
    with pytest.raises(sweeps.SweepsError, match="is for classes"):
        prices.predict(houses(3), threshold=0.5)
    with pytest.raises(sweeps.SweepsError, match="too few"):
        prices.predict(houses(3), interval=0.99999)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"area": "120.5", "district": " Downtown"},
        {"area": None, "age": float("nan"), "district": None, "sold": None},
        {"area": np.float32(100), "age": np.int64(3), "district": "new", "colour": 7},
        {"sold": "2024-03-05T10:00+09:00", "colour": "NA"},
        {"sold": "5 March 2024", "colour": "A"},
        {"sold": date(2024, 3, 5), "area": np.float64(99)},
        {"sold": "2024-03-05", "age": 10**400},
    ],
)
def test_a_dict_is_predicted_as_a_table_of_one_row_is(prices, houses, changes):
    row = houses(1, 3).to_dict("records")[0] | changes
    options = {"interval": 0.8, "reasons": 1}
    pd.testing.assert_frame_equal(
        prices.predict(row, **options), prices.predict([row, row], **options)[:1], rtol=1e-4
    )


def test_single_rows_can_be_predicted_from_many_threads_and_after_pickling(churn, clients):
    rows = clients(200, 4)
    with ThreadPoolExecutor(8) as threads:
        singly = pd.concat(threads.map(churn.predict, rows.to_dict("records")), ignore_index=True)
    pd.testing.assert_frame_equal(singly, churn.predict(rows), rtol=1e-4)
    assert len(pickle.loads(pickle.dumps(churn.model)).ensemble.networks) == len(
        churn.model.ensemble.networks
    )


def test_a_model_file_alone_gives_all_of_these(prices, houses):
    alone, new = sweeps.load(prices._version.folder.model), houses(50, 1)
    pd.testing.assert_frame_equal(*(each.predict(new, interval=0.9, reasons=2) for each in (alone, prices)))
    assert alone.evaluate(new)["error"] == prices.evaluate(new)["error"]
    assert alone.explain(new)["columns"][0]["name"] in ("area", "age")
    with pytest.raises(sweeps.SweepsError, match="holds no rows"):
        alone.explain()
