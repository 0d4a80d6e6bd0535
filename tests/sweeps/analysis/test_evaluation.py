"""Next month's rows, and one study against another."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score

import sweeps
from sweeps.analysis.drift import find_drift
from sweeps.columns.schema import Column, Schema
from sweeps.data.column_map import ColumnMap
from sweeps.data.dataset import UNSEEN_LEVEL, Features
from sweeps.data.marginals import fit_marginals


def test_rows_from_the_same_source_score_as_expected(churn, clients):
    new = clients(900, 1)
    found, p = churn.evaluate(new), churn.predict(new).p_here
    assert found["error"] == pytest.approx(log_loss(new.left, p))
    assert found["metrics"]["roc_auc"] == pytest.approx(roc_auc_score(new.left, p))
    assert (found["rows"], found["expected_error"]) == (900, churn.summary()["expected_error"])
    assert (found["drift"], found["worse_than_expected"], found["warnings"]) == ([], False, [])


def test_only_the_columns_that_moved_are_named_with_or_without_labels(prices, houses):
    new = houses(600, 1)
    new = new.assign(
        age=new.age + 30, noise=new.noise.mask(new.index % 5 == 0), colour=new.colour.replace("a", "z")
    )
    found, unlabelled = prices.evaluate(new), prices.evaluate(new.drop(columns="price"))
    assert {each["column"] for each in found["drift"]} == {"age", "noise", "colour"} and found[
        "worse_than_expected"
    ]
    assert unlabelled["drift"] == found["drift"] == prices.evaluate(new.assign(price=np.nan))["drift"]
    assert (unlabelled["error"], unlabelled["metrics"], unlabelled["labelled_rows"]) == (None, {}, 0)
    [missing] = [each for each in found["drift"] if each["column"] == "noise"]
    assert (missing["rows"], missing["before"], missing["now"]) == ("missing", 0, 0.2)


def test_the_training_table_is_not_passed_off_as_new(prices, houses):
    assert "learned from 2,500 rows" in prices.evaluate(houses(2500))["warnings"][0]


def test_class_weights_count_as_they_did_in_the_study(fit, clients):
    study, new = fit(clients(400, 2), target="left", class_weight={"gone": 5}), clients(300, 3)
    weights = np.where(new.left == "gone", 5, 1)
    assert study.evaluate(new)["error"] == pytest.approx(
        log_loss(new.left, study.predict(new).p_here, sample_weight=weights)
    )


def draw(rng, rows, group_size=1):
    """Columns of many kinds, whose values repeat within a group."""
    count = -(-rows // group_size)
    numbers = np.column_stack(
        [
            rng.normal(size=(count, 6)),
            rng.lognormal(size=count),
            rng.poisson(2, count),
            rng.random(count) < 0.01,
        ]
    )
    numbers[rng.random(count) < 0.05, 0] = np.nan
    codes = np.column_stack(
        [rng.integers(3, size=count), rng.integers(500, size=count), rng.zipf(1.3, count).clip(max=500) - 1]
    )
    return Features(numbers, codes.astype(np.int32), np.empty((count, 0), object)).take(
        np.arange(rows) // group_size
    )


def described(features, units):
    levels = tuple(map(str, range(500)))
    columns = [Column(name=f"x{k}", kind="number") for k in range(9)] + [
        Column(name=f"c{k}", kind="category", levels=levels) for k in range(3)
    ]
    schema = Schema(target="y", task="regression", columns=tuple(columns))
    statistics = SimpleNamespace(marginals=fit_marginals(ColumnMap(schema), features, units))
    return SimpleNamespace(
        columns=ColumnMap(schema), statistics=statistics, metadata=SimpleNamespace(table=schema)
    )


@pytest.mark.parametrize(("training_rows", "group_size"), [(60, 1), (3000, 1), (3000, 10)])
def test_the_same_source_seldom_raises_an_alarm_at_any_size(training_rows, group_size):
    rng, alarms = np.random.default_rng(0), {size: [] for size in (1, 8, 100, 5000)}
    for _ in range(60):
        model = described(draw(rng, training_rows, group_size), np.arange(training_rows) // group_size)
        for size, raised in alarms.items():
            raised.append(bool(find_drift(model, draw(rng, size, group_size))))
    assert max(map(np.mean, alarms.values())) <= 0.05


def test_a_shift_a_wider_spread_and_new_levels_are_found_and_a_trifle_is_not():
    rng = np.random.default_rng(0)
    model, new = described(draw(rng, 40_000), np.arange(40_000)), draw(rng, 40_000)
    new.numbers[:, 1] += 0.3
    new.numbers[:, 2] *= 1.4
    new.numbers[:, 3] += 0.05
    new.codes[::20, 0] = UNSEEN_LEVEL
    for rows in (1000, 40_000):
        assert {each["column"] for each in find_drift(model, new.take(slice(rows)))} == {"x1", "x2", "c0"}


def test_a_study_without_a_cause_is_worse_and_one_without_noise_is_not(prices, fit, houses):
    without_age = fit(houses(2500), name="no age", from_study="prices", ignore=["age"], trials=1)
    found = without_age.compare(prices)
    assert (found["better"], found["own_columns"]) == ("prices", [[], ["age"]]) and found["p_value"] < 1e-4
    assert found["errors"] == pytest.approx(
        [each.summary()["expected_error"] for each in (without_age, prices)]
    )
    assert prices.compare("no age")["p_value"] == found["p_value"]
    assert prices.compare(prices)["p_value"] == 1


def test_a_column_of_noise_makes_no_difference(churn, fit, clients):
    assert (
        fit(clients(3000), name="short", from_study="churn", ignore=["height"], space=None).compare(churn)[
            "better"
        ]
        is None
    )


@pytest.mark.parametrize(
    ("change", "options", "reason"),
    [
        (lambda rows: rows[:150], {}, "200 and 150 labelled rows"),
        (lambda rows: rows[::-1], {}, "in another order"),
        (lambda rows: rows, {"target": "area"}, "different targets"),
        (lambda rows: rows, {"target": "district"}, "regression and the other multiclass"),
        (lambda rows: rows, {"order_by": "sold"}, "groups or time orders"),
        (lambda rows: rows, {"weight": "age"}, "weight the rows differently"),
    ],
)
def test_studies_that_cannot_be_paired_say_why(fit, houses, change, options, reason):
    first, second = (
        fit(houses(200), target="price"),
        fit(change(houses(200)), **{"target": "price"} | options),
    )
    with pytest.raises(sweeps.SweepsError, match=reason):
        first.compare(second)


def test_a_refit_is_the_next_version_and_learns_the_new_rows_alone(fit, houses):
    def later(rows, seed):
        frame = houses(rows, seed)
        return frame.assign(
            price=frame.price + 300 * (frame.district == "suburb"),
            district=frame.district.replace("suburb", "park"),
            extra=1,
        )

    first, new = fit(houses(500, 6), target="price", name="monthly"), later(400, 8)
    before = first.predict(new)
    second = first.refit(later(700, 7).iloc[::-1, ::-1].rename(columns=str.upper), workers=1)
    assert second.model.columns.names == first.model.columns.names
    summary, found = second.summary(), second.evaluate(new)
    assert (second.version, summary["trial_count"], summary["refit"]["rows"]) == (2, 1, 700)
    assert (
        found["error"] < 0.4 * first.evaluate(new)["error"]
        and not found["drift"]
        and not found["worse_than_expected"]
    )
    assert len(second.out_of_fold()) == 700 and second.explain()["columns"][0]["name"] == "district"
    assert first.refit(later(700, 7)[::-1], workers=1).version == 2 == fit("monthly").version

    folder = second._version.folder
    pd.testing.assert_frame_equal(sweeps.load("monthly@1", directory=folder.root).predict(new), before)
    with pytest.warns(UserWarning, match="learns from the study's own table"):
        assert fit("monthly", trials=2).version == 3
    sweeps.delete("monthly@2", directory=folder.root)
    assert not folder.refits()
    with pytest.raises(sweeps.SweepsError, match=r"lack columns.*'age'"):
        first.refit(new.drop(columns="age"))
    assert first.refit(new, workers=1).version == 4
    sweeps.delete("monthly", directory=folder.root)
    assert not folder.path.exists()
