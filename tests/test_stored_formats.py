"""Studies of earlier releases must open, whole. Add a fixture for a new format; never edit an old one."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sweeps
from sweeps.config.spec import DataSpec
from sweeps.data.new_rows import read_new_rows
from sweeps.data.table import read_table
from sweeps.store import studies
from sweeps.store.folder import FORMAT
from sweeps.store.recorder import Recorder
from sweeps.store.schema_migration import FORMAT_1_READING

pytestmark = pytest.mark.filterwarnings("ignore:Column")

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


def test_its_model_can_be_explained_evaluated_and_refitted(stored):
    project, name = stored
    study, table = sweeps.load(name, directory=project), project / f"{name}.csv"
    options = {"threshold": 0.3} if study.model.ensemble.n_classes else {"interval": 0.8}
    assert len(study.predict(table, reasons=1, **options)) >= len(study.out_of_fold().dropna()) > 50
    assert study.explain(track=False)["columns"][0]["importance"] > 0
    assert study.evaluate(table, track=False)["expected_error"] == study.summary()["expected_error"]
    with pytest.raises(sweeps.SweepsError, match="Name its study"):
        sweeps.load(project / "studies" / name / "model.npz").predict(table, reasons=1)
    assert study.refit(table, workers=1).version == 2


@pytest.mark.parametrize("source", ["{}.toml", "{}"])
def test_it_extends(stored, source, monkeypatch):
    project, name = stored
    monkeypatch.chdir(project)
    study = sweeps.run(source.format(name), trials=8, track=False)
    assert (len(study.leaderboard()), study.version) == (8, 2)
    assert_predicts_as_released(sweeps.load(f"{name}@1"), project)


def test_it_extends_on_its_own_rows_only_if_a_table_that_reads_differently_is_unchanged(stored, monkeypatch):
    project, name = stored
    monkeypatch.chdir(project)
    table = project / f"{name}.csv"
    table.write_bytes(table.read_bytes().rstrip().rpartition(b"\n")[0])
    with pytest.raises(sweeps.SweepsError, match="the data has other values"):
        sweeps.run(name, trials=7, track=False)
    os.utime(table, (0, sweeps.load(name).record.setup.created - 1))
    with pytest.warns(UserWarning, match="reads the table differently"):
        assert sweeps.run(name, trials=7, track=False).version == 2


def test_periods_in_parquet_stay_numbers_for_a_model_of_format_1(tmp_path):
    months = pd.period_range("2020-01", periods=9, freq="M")
    pd.DataFrame({"month": months, "y": range(9)}).to_parquet(tmp_path / "t.parquet")
    table = read_table(DataSpec(path=str(tmp_path / "t.parquet"), target="y", **FORMAT_1_READING))
    [(features, _)] = read_new_rows(tmp_path / "t.parquet", table.schema)
    assert features.numbers[:, 0].tolist() == table.features.numbers[:, 0].tolist() == months.asi8.tolist()


def test_a_migration_that_is_cut_short_starts_again(stored, monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    project, name = stored
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Recorder, "set_setup", interrupt)
        sweeps.load(name, directory=project)
    record = sweeps.load(name, directory=project).record
    assert (record.setup.format, [result.deleted for result in record.results]) == (FORMAT, [False])
    monkeypatch.setattr(studies, "migrate_files", interrupt)  # once is enough
    assert sweeps.load(name, directory=project).record == record


def test_rows_that_were_damaged_before_the_migration_are_rebuilt(stored, monkeypatch):
    project, name = stored
    sound = np.load(path := project / "studies" / name / "data/numbers.npy")
    np.save(path, sound + 1)
    monkeypatch.chdir(project)
    with pytest.warns(UserWarning, match="rebuilt from the table"):
        sweeps.run(name, trials=7, track=False)
    np.testing.assert_array_equal(np.load(path), sound)
