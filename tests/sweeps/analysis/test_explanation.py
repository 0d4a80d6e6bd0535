import numpy as np
import pandas as pd
import pytest

import sweeps
from sweeps.analysis.explanation import explain
from sweeps.report.analyses import describe_effect


def by_name(found):
    return {each["name"]: each for each in found["columns"]}


@pytest.mark.parametrize("has_table", [False, True])
def test_causes_rank_above_noise_and_correlated_columns_are_named_together(prices, houses, has_table):
    found = prices.explain(houses(800, 1) if has_table else None)
    columns = by_name(found)
    assert list(columns)[:3] == ["area", "age", "district"] and "id" not in columns and not found["warnings"]
    assert all(columns[name]["interval"][0] > 10 for name in ("area", "age", "district"))
    assert all(abs(columns[name]["importance"]) < 1.5 for name in ("noise", "colour", "sold"))
    assert (columns["area"]["related"], columns["rooms"]["related"], columns["age"]["related"]) == (
        ["rooms"],
        ["area"],
        [],
    )
    # Swapping a column doubles its part of the variance.
    noise = found["error"]
    assert columns["age"]["importance"] == pytest.approx(
        np.sqrt(2 * 2.5**2 * 80**2 / 12 + noise**2) - noise, rel=0.15
    )


def test_effects_follow_the_true_slopes_and_levels(prices, churn):
    columns = by_name(prices.explain())
    age, district = columns["age"]["effect"], columns["district"]["effect"]
    assert np.polyfit(age["values"], age["predictions"], 1)[0] == pytest.approx(-2.5, rel=0.12)
    assert district["values"][np.argmax(district["predictions"])] == "downtown"
    assert describe_effect(age).startswith("the prediction falls from")
    assert describe_effect(by_name(churn.explain())["calls"]["effect"]).startswith("P('gone') rises from")


def test_a_peak_is_described_as_one():
    effect = {"kind": "number", "label": None, "values": [1, 2, 3, None], "predictions": [5, 9, 4, 7]}
    assert (
        describe_effect(effect)
        == "the prediction rises from 5 at 1 to 9 at 2, then falls to 4 at 3; 7 if missing"
    )


def test_a_memorised_column_gets_no_credit_even_on_the_training_table(fit):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(150, 8))).add_prefix("x")
    rows["y"] = rows.x0 + rng.normal(size=150)
    space = {
        "hidden": [128, 128],
        "learning_rate": 0.01,
        "lambda": 0,
        "dropout": 0,
        "activation": "relu",
        "epochs": 80,
    }
    study = fit(rows, target="y", space=space)
    own, again = study.explain(), study.explain(rows)
    assert (
        own["columns"][0]["name"] == "x0"
        and own["columns"][1]["importance"] < 0.3 * own["columns"][0]["importance"]
    )
    assert again["columns"] == own["columns"] and "learned from 150 rows" in again["warnings"][0]


def test_a_leak_is_pointed_out(fit, clients):
    rows = clients(600, 1)
    rows["refund"] = (rows.left == "gone") ^ (np.arange(600) % 60 == 0)
    found = fit(rows, target="left").explain()
    assert [each["name"] for each in found["columns"] if each["may_leak"]] == ["refund"]
    assert "'refund'" in found["warnings"][0] and "leak" in found["warnings"][0]


def test_in_a_wide_table_with_little_time_the_causes_still_lead(fit):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(1200, 120))).add_prefix("x")
    rows["y"] = 2 * rows.x77 - 1.5 * rows.x3 + rows.x101 + rng.normal(0, 0.3, 1200)
    study = fit(
        rows,
        target="y",
        space={"hidden": [], "learning_rate": 0.03, "lambda": 0, "dropout": 0, "activation": "relu"},
    )
    found = explain(study.model, None, study._version.training, seconds=0.1)
    assert list(by_name(found))[:3] == ["x77", "x3", "x101"] and len(found["columns"]) == 120


def test_text_is_one_column(fit):
    rng = np.random.default_rng(0)
    moods, words = rng.integers(2, size=300), rng.choice([f"word{k}" for k in range(300)], (300, 6))
    texts = [" ".join([*row, ("awful", "lovely")[mood]]) for row, mood in zip(words, moods, strict=True)]
    rows = pd.DataFrame({"review": texts, "x": rng.normal(size=300), "y": moods + rng.normal(0, 0.2, 300)})
    study = fit(rows, target="y")
    assert study.explain()["columns"][0]["name"] == "review"
    predicted = study.predict(rows[:40], reasons=1)
    assert (predicted.reason_1 == "review").mean() > 0.9 and (
        (predicted.effect_1 > 0) == moods[:40]
    ).mean() > 0.9
    for text in (texts[0], f" {texts[1]} ", "NA", None, "überraschend lovely"):
        row = {"review": text, "x": 1}
        pd.testing.assert_frame_equal(study.predict(row), study.predict([row, row])[:1], rtol=1e-4)
    drifted = study.evaluate(rows[["x"]].assign(review=[text.replace("awful", "dreck") for text in texts]))
    assert [each["column"] for each in drifted["drift"]] == ["review"]


def test_a_table_without_targets_is_refused(prices, houses):
    with pytest.raises(sweeps.SweepsError, match="needs 20 rows with a value of 'price'"):
        prices.explain(houses(50, 1).drop(columns="price"))


@pytest.mark.filterwarnings("ignore:Column 'year' predicts the target")
def test_a_trend_counts_even_if_each_period_has_one_time(tmp_path):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"year": np.repeat(np.arange(2000, 2012), 40), "x": rng.normal(size=480)})
    rows["y"] = rows.year - 2000 + 0.5 * rows.x + rng.normal(0, 0.1, 480)
    study = sweeps.run(
        rows, target="y", order_by="year", trials=1, workers=1, track=False, directory=tmp_path
    )
    first = study.explain()["columns"][0]
    assert first["name"] == "year" and "at 2000 " in describe_effect(first["effect"])


def test_a_small_effect_gets_the_digits_that_show_it():
    effect = {"kind": "number", "label": None, "values": [1, 2], "predictions": [293.11, 293.42]}
    assert describe_effect(effect) == "the prediction rises from 293.1 at 1 to 293.4 at 2"
