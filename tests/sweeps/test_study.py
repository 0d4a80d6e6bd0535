"""Whole studies with groups, a time order and weights, on tables that need them."""

import gc
import weakref

import numpy as np
import pandas as pd
import pytest

from sweeps.search.coordinator import Coordinator
from sweeps.store import studies

SPACE = {
    "hidden": [64, 64],
    "learning_rate": 0.01,
    "lambda": 0,
    "dropout": 0,
    "activation": "relu",
    "epochs": 60,
}


@pytest.fixture
def run(tmp_path, quick_run):
    return lambda rows, **options: quick_run(tmp_path, rows, target="y", space=SPACE, folds=3, **options)


def test_with_groups_a_network_gets_no_credit_for_recognising_them(run):
    rng = np.random.default_rng(0)
    member = np.arange(900) // 15
    rows = pd.DataFrame(rng.normal(size=(60, 6))[member] + rng.normal(0, 0.01, (900, 6))).add_prefix("x")
    rows = rows.assign(y=rng.normal(size=60)[member], site=member)
    grouped, ungrouped = run(rows, group="site").summary(), run(rows, ignore=["site"]).summary()
    assert min(grouped["expected_error"], grouped["test_error"]) > 0.6 > 0.2 > ungrouped["test_error"]


def test_with_an_order_the_test_rows_are_the_latest(run):
    rng = np.random.default_rng(0)
    day, x = rng.permutation(1000), rng.normal(size=1000)
    rows = pd.DataFrame({"day": day, "x": x, "y": x + 10 * (day >= 800) + rng.normal(0, 0.1, 1000)})
    summary = run(rows, order_by="day", ignore=["day"]).summary()
    assert summary["test_error"] == pytest.approx(10, abs=0.3) and summary["dev_error"] < 0.3


def test_weights_count_in_training_and_in_the_errors(run):
    x, counts = np.random.default_rng(0).normal(size=900), np.arange(900) % 2
    study = run(pd.DataFrame({"x": x, "w": counts, "y": np.where(counts, x, -x)}), weight="w")
    assert max(study.summary()["expected_error"], study.summary()["test_error"]) < 0.1
    assert study.predict(pd.DataFrame({"x": [1.0]})).prediction[0] == pytest.approx(1, abs=0.1)


def test_the_rows_are_not_kept_in_memory_beside_their_copy_on_disk(tmp_path, quick_run, monkeypatch):
    save, search, saved, alive = studies.save_snapshot, Coordinator.run, [], []

    def watched_save(folder, data):
        saved.append(weakref.ref(data.features.numbers))
        return save(folder, data)

    def watched_search(coordinator):
        gc.collect()
        alive.extend(each() is not None for each in saved)
        search(coordinator)

    monkeypatch.setattr(studies, "save_snapshot", watched_save)
    monkeypatch.setattr(Coordinator, "run", watched_search)
    quick_run(tmp_path, trials=1)
    assert alive == [False]
