"""Studies of earlier releases must open, whole. Add a fixture for a new format; never edit an old one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sweeps

FIXTURES = sorted((Path(__file__).parent / "fixtures").glob("format*"))


@pytest.fixture(params=FIXTURES, ids=lambda path: path.name)
def stored(request, tmp_path):
    """A copy of a project that a release wrote, and the name of its study."""
    return shutil.copytree(request.param, tmp_path / "project"), request.param.name.partition("-")[2]


def assert_predicts_as_released(study, project):
    expected = pd.read_csv(project / "predictions.csv").select_dtypes("float")
    np.testing.assert_allclose(study.predict(project / "new.csv")[list(expected)], expected, 1e-5, 1e-5)


def test_it_shows_the_same_results(stored):
    project, name = stored
    then, now = (
        json.loads((project / "summary.json").read_text()),
        sweeps.load(name, directory=project).summary(),
    )
    for key in ("best_trial", "expected_error", "test_error", "members"):
        assert now[key] == then[key]
    for key in ("number", "state", "params", "dev_scores"):
        assert [trial[key] for trial in now["trials"]] == [trial[key] for trial in then["trials"]]


def test_its_model_predicts_the_same(stored):
    project, name = stored
    assert_predicts_as_released(sweeps.load(project / "studies" / name / "model.npz"), project)
    assert_predicts_as_released(sweeps.load(name, directory=project), project)


@pytest.mark.parametrize("source", ["{}.toml", "{}"])
def test_it_extends(stored, source, monkeypatch):
    project, name = stored
    monkeypatch.chdir(project)
    assert len(sweeps.run(source.format(name), trials=8, track=False).leaderboard()) == 8
