"""Studies of earlier versions must open, whole. Add a fixture for a new format; never edit an old one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sweeps


@pytest.mark.parametrize(
    "fixture", sorted((Path(__file__).parent / "fixtures").glob("format*")), ids=lambda path: path.name
)
def test_a_stored_study_opens_predicts_and_goes_on(fixture, tmp_path):
    project = shutil.copytree(fixture, tmp_path / "project")
    stored, expected = (
        json.loads((project / "summary.json").read_text()),
        pd.read_csv(project / "predictions.csv"),
    )
    study = sweeps.load("plants", directory=project)
    summary = study.summary()
    for key in ("best_trial", "expected_error", "test_error", "members"):
        assert summary[key] == stored[key]
    for now, then in zip(summary["trials"], stored["trials"], strict=True):
        assert [now[key] for key in ("state", "params", "dev_scores")] == [
            then[key] for key in ("state", "params", "dev_scores")
        ]

    (model := project / "studies/plants/model.npz").rename(project / "model.npz")
    for each in (sweeps.load(project / "model.npz"), study):  # as stored, and as rebuilt from the trials
        predicted = each.predict(project / "plants.csv")
        np.testing.assert_allclose(predicted.iloc[:, 1:], expected.iloc[:, 1:], atol=1e-3)
    assert len(sweeps.run(project / "plants.toml", directory=project, trials=7).leaderboard()) == 7
    assert model.exists()
