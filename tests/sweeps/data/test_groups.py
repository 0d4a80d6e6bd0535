import numpy as np
import pandas as pd
import pytest

from sweeps.config.spec import DataSpec, ValidationSpec
from sweeps.data import splits
from sweeps.data.table import read_table


def noise(rows, task="classification", seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=rows) if task == "classification" else rng.normal(size=rows)
    return pd.DataFrame(rng.normal(size=(rows, 4)).round(2), columns=list("abcd")).assign(y=y)


def split(frame, **options):
    return splits.split(read_table(DataSpec(target="y", **options), frame), ValidationSpec(), 0)


def crosses(data, units):
    units = np.asarray(units)
    sides = [*data.folds, (np.concatenate(data.folds[0]), data.test)]
    return any(np.isin(units[held], units[train]).any() for train, held in sides)


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("copies", [3, 600])
def test_copies_stay_together_unless_that_is_turned_off(task, copies):
    frame = noise(300, task)
    frame = pd.concat([frame, frame.sample(copies, replace=True, random_state=0)])
    assert not crosses(split(frame), frame.index)
    assert crosses(split(frame, group=False), frame.index)


def test_copies_join_the_groups_that_they_lie_in():
    frame = noise(400).iloc[[*range(400), *range(0, 40, 4)]].assign(ward=np.arange(410) // 4)
    data = split(frame, group="ward")
    assert not crosses(data, frame.index) and not crosses(data, frame.ward)


@pytest.mark.parametrize("seed", range(4))
def test_rows_of_a_few_coarse_columns_repeat_naturally(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.integers(3, size=(1500, 3 + seed))).add_prefix("x")
    is_noisy = seed % 2
    assert split(frame.assign(y=frame.x0 + is_noisy * rng.integers(2, size=1500) > 1)).groups is None


def test_sales_of_one_product_are_no_copies_but_a_sale_that_is_listed_twice_is():
    sales = noise(100).iloc[np.arange(1000) % 100].assign(y=noise(1000, "regression").y.to_numpy())
    assert split(sales).groups is None
    assert len(np.unique(split(pd.concat([sales, sales[:50]])).groups)) == 1000


@pytest.mark.parametrize("name", ["patient_id", "SubjectID", "patient", "customer_no", "id"])
@pytest.mark.parametrize("spell", [int, "P{:04}".format])
@pytest.mark.parametrize("options", [{}, {"ignore": True}])
def test_a_repeated_identifier_of_a_person_groups_the_rows(name, spell, options):
    ids = np.random.default_rng(0).integers(80, size=600)
    frame = noise(600).assign(**{name: list(map(spell, ids))})
    data = split(frame, **dict.fromkeys(options, (name,)))
    assert not crosses(data, ids)
    assert data.features.numbers.shape[1] + data.features.codes.shape[1] == 4


@pytest.mark.parametrize(
    ("name", "levels", "options"),
    [
        ("store_id", 60, {}),
        ("user_id", 12, {}),
        ("patient_id", 60, {"group": False}),
        ("patient_id", 60, {"kinds": {"patient_id": "category"}}),
        ("patient_id", 60, {"order_by": "a"}),
    ],
)
def test_other_identifiers_remain_features(name, levels, options):
    data = split(noise(600).assign(**{name: np.arange(600) % levels}), **options)
    assert data.groups is None and data.features.codes.shape[1] == 1


def test_many_groups_are_dealt_out_evenly(monkeypatch):
    monkeypatch.setattr(splits, "MAX_PLACED_GROUPS", 20)
    frame = noise(5000).assign(patient_id=np.arange(5000) // 2, y=np.arange(5000) < 250)
    data = split(frame)
    assert not crosses(data, frame.patient_id)
    assert [len(fold.dev) for fold in data.folds] == pytest.approx([800] * 5, abs=16)
    assert [data.y[fold.dev].sum() for fold in data.folds] == pytest.approx([40] * 5, abs=8)


def test_a_study_says_how_it_groups_and_resumes_so(project):
    noise(600).assign(patient_id=np.arange(600) // 6).to_csv(project.path / "t.csv", index=False)
    said = " ".join(project.sweeps("inspect", "t.csv", "--target", "y").stdout.split())
    assert "the rows of each 'patient_id'" in said and "--no-group" in said
    assert project.json("inspect", "t.csv", "--target", "y", "--no-group")["found_group"] is None
    for trials in (1, 2):
        summary = project.json(
            "run", "t.csv", "--target", "y", "--preset", "plain", "--trials", trials, "--no-track"
        )
    assert summary["trial_count"] == 2
    assert "group" in project.refusal("run", "t.csv", "--target", "y", "--no-group")
