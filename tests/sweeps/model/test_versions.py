"""A shipped model never changes."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import sweeps
from nncore.recipe import DOMAINS
from sweeps import SweepsError
from sweeps.store.migrations import FORMAT_1_RECIPE

NEW_ROWS = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 2)), columns=["x1", "x2"])


def load(project, name):
    return sweeps.load(name, directory=project.path)


def test_extending_a_study_adds_a_version_and_changes_no_earlier_one(moons, quick_run):
    held, first = load(moons, "moons"), load(moons, "moons").summary()
    predicted = load(moons, "moons").predict(NEW_ROWS)
    latest = quick_run(moons.path, trials=8)
    assert (held.version, latest.version) == (1, 2)
    for same in (held, load(moons, "moons@1")):
        assert same.predict(NEW_ROWS).equals(predicted)
    for same in (load(moons, "moons@2"), sweeps.load(moons.path / "studies/moons/model.npz")):
        assert same.predict(NEW_ROWS).equals(latest.predict(NEW_ROWS))
    assert not latest.predict(NEW_ROWS).equals(predicted)
    assert moons.json("show", "moons@1") == first
    assert [each["trials"] for each in latest.summary()["versions"]] == [4, 8]
    for name in ("moons@3", "moons@0"):
        with pytest.raises(SweepsError, match="Its versions are 1, 2"):
            load(moons, name)


def test_switching_to_a_single_recipe_is_a_new_version(moons, quick_run):
    assert [quick_run(moons.path, trials=4, ensemble=False).version for _ in range(2)] == [2, 2]


def test_an_older_database_does_not_lead_to_overwriting_later_models(moons, quick_run):
    database = moons.path / "studies/moons/study.db"
    shutil.copy(database, moons.path / "backup.db")
    second = quick_run(moons.path, trials=6).predict(NEW_ROWS)
    shutil.copy(moons.path / "backup.db", database)
    assert quick_run(moons.path, trials=5).version == 3
    assert load(moons, "moons@2").predict(NEW_ROWS).equals(second)


def test_a_lost_version_is_restored_from_its_copy_or_its_number_is_retired(moons, quick_run):
    folder = moons.path / "studies/moons"
    (folder / "models/1.npz").unlink()
    assert quick_run(moons.path, trials=4).version == 1
    for file in ("models/1.npz", "model.npz"):
        (folder / file).unlink()
    assert quick_run(moons.path, trials=4).version == 2


def test_at_the_disk_limit_a_run_is_refused_until_a_version_is_deleted(moons, quick_run):
    quick_run(moons.path, trials=5)
    limit = 1e-9 * (1 + (moons.path / "studies/moons/models/2.npz").stat().st_size)
    before = moons.contents()
    with pytest.raises(SweepsError, match="sweeps delete moons@1"):
        quick_run(moons.path, trials=6, model_disk_gb=limit)
    assert moons.contents() == before
    assert "latest model" in moons.refusal("delete", "moons@2", "--yes")
    moons.sweeps("delete", "moons@1", "--yes")
    study = quick_run(moons.path, trials=6, model_disk_gb=limit)
    assert [(result.version, result.deleted) for result in study.record.results] == [
        (1, True),
        (2, False),
        (3, False),
    ]


def test_a_model_file_holds_every_hyperparameter_and_its_errors(moons):
    with np.load(moons.path / "studies/moons/models/1.npz") as file:
        metadata, ensemble = (json.loads(file[name].tobytes()) for name in ("metadata", "ensemble"))
    assert all(each["recipe"].keys() == DOMAINS.keys() for each in ensemble["networks"])
    assert metadata["result"]["expected_error"] == load(moons, "moons").summary()["expected_error"]


def test_old_recipes_have_a_value_for_every_hyperparameter():
    """A new field of Recipe needs a migration that gives it the value that old networks had."""
    assert FORMAT_1_RECIPE.keys() == DOMAINS.keys()
