import pickle
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from sweeps.diagnosis.verdict import VERDICT_COLORS, VERDICT_NAMES, Diagnosis
from sweeps.store.folder import StudyFolder
from sweeps.tracking.local import LocalStore
from sweeps.tracking.projection import Projection
from sweeps.tracking.values import TrackingError

KILLED_WHILE_WRITING = """
import itertools, pathlib, pickle, signal, sys
from sweeps.store.folder import StudyFolder
from sweeps.tracking import local, projection

record, calls, set_pairs = pickle.load(sys.stdin.buffer), itertools.count(), local._set_pairs
local._set_pairs = lambda *args: set_pairs(*args) if next(calls) < 13 else signal.raise_signal(signal.SIGKILL)
projection.BATCH, root = 4, pathlib.Path.cwd()
projection.Projection(local.LocalStore.of(root), StudyFolder(root, "churn"), record).show(record, final=True)
"""


def show(root, record):
    Projection(LocalStore.of(root), StudyFolder(root, record.setup.name), record).show(record, final=True)


def sql(root, statement):
    with closing(sqlite3.connect(root / "mlruns/mlflow.db")) as link, link:
        return link.execute(statement).fetchall()


def contents(root):
    tables = ("experiments", "experiment_tags", "runs", "tags", "params", "metrics", "latest_metrics")
    return {table: set(sql(root, f"SELECT * FROM {table}")) for table in tables}


def test_a_run_holds_its_trial(tmp_path, make_record, client_of, runs_of):
    record = make_record()
    show(tmp_path, record)
    client = client_of(tmp_path)
    runs, trial = runs_of(client), record.trials[1]
    run, label = runs[1], Diagnosis(record).verdict(trial).label

    assert run.data.metrics["dev_error"] == trial.dev_error
    assert run.data.metrics["gap"] == trial.dev_error - trial.train_error
    assert float(run.data.params["learning_rate"]) == pytest.approx(trial.params["learning_rate"], rel=0.01)
    assert -4 <= float(run.data.params["log10_learning_rate"]) <= -1
    assert run.data.tags["mlflow.note.content"].lower().startswith(VERDICT_NAMES[label])
    assert run.data.tags["mlflow.runColor"] == VERDICT_COLORS[label]
    assert run.info.end_time - run.info.start_time == 500
    curve = client.get_metric_history(run.info.run_id, "dev_curve")
    assert [(point.step, point.value) for point in curve] == list(
        zip((1, 5, 10), trial.curves.dev, strict=True)
    )
    assert [runs[key].info.status for key in (None, 1, 2, 4)] == ["FINISHED", "FINISHED", "KILLED", "FAILED"]
    assert not runs[4].data.metrics


def test_a_replay_changes_nothing_and_a_deleted_store_comes_back(tmp_path, make_record):
    record = make_record()
    show(tmp_path, record)
    before = contents(tmp_path)
    show(tmp_path, record)
    assert contents(tmp_path) == before
    shutil.rmtree(tmp_path / "mlruns")
    show(tmp_path, record)
    assert contents(tmp_path) == before


def test_a_repeated_study_writes_no_trial_again(tmp_path, make_record, monkeypatch):
    record, written = make_record(450), []
    show(tmp_path, record)
    monkeypatch.setattr(LocalStore, "retag", lambda _, runs: written.extend(runs))
    monkeypatch.setattr(LocalStore, "write", lambda _, _id, runs: written.extend(runs) or ["id"])
    show(tmp_path, record)
    assert [run.name for run in written] == ["summary"]


def test_verdicts_follow_the_best_trial(tmp_path, make_record, client_of, runs_of):
    record = make_record(12)
    early = record.changed(trials=record.trials[:2])
    projection = Projection(LocalStore.of(tmp_path), StudyFolder(tmp_path, "churn"), early)
    labels = []
    for each in (early, record):
        projection.show(each, final=False)
        runs = runs_of(client_of(tmp_path))
        labels.append([runs[trial.number].data.tags["diagnosis"] for trial in each.trials])
        assert labels[-1] == [Diagnosis(each).verdict(trial).label for trial in each.trials]
        assert runs[None].info.status == "RUNNING"
    assert labels[0] != labels[1][:2]


def test_a_kill_loses_and_doubles_nothing(tmp_path, make_record):
    record = make_record(10)
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_WHILE_WRITING], input=pickle.dumps(record), cwd=tmp_path
    )
    assert killed.returncode == -signal.SIGKILL
    assert sql(tmp_path, "SELECT count(*) FROM runs") == [(5,)]
    show(tmp_path, record)
    resumed = contents(tmp_path)
    shutil.rmtree(tmp_path / "mlruns")
    show(tmp_path, record)
    assert resumed == contents(tmp_path)


def test_artifacts_follow_a_moved_project(tmp_path, make_record, client_of, runs_of):
    record, old, new = make_record(), tmp_path / "old", tmp_path / "new 100%41 #?é"
    show(old, record)
    old.rename(new)
    show(new, record)
    client = client_of(new)
    runs = runs_of(client)
    assert [each.path for each in client.list_artifacts(runs[None].info.run_id)] == ["study.toml"]
    client.log_text(runs[0].info.run_id, "mine", "note.txt")
    client.log_text(client.create_run(runs[0].info.experiment_id).info.run_id, "mine", "note.txt")
    assert len(list(new.rglob("note.txt"))) == 2
    assert not old.exists()


@pytest.mark.parametrize("action", ["delete run", "delete summary", "delete experiment", "rename experiment"])
def test_what_is_removed_in_the_ui_comes_back(tmp_path, make_record, client_of, runs_of, action):
    record = make_record()
    show(tmp_path, record)
    client = client_of(tmp_path)
    runs = runs_of(client)
    {
        "delete run": lambda: client.delete_run(runs[3].info.run_id),
        "delete summary": lambda: client.delete_run(runs[None].info.run_id),
        "delete experiment": lambda: client.delete_experiment("1"),
        "rename experiment": lambda: client.rename_experiment("1", "other"),
    }[action]()
    show(tmp_path, record)
    assert runs_of(client).keys() == runs.keys()
    assert client.get_experiment_by_name("churn").lifecycle_stage == "active"


def test_a_new_study_replaces_its_namesake_but_not_a_users_run(tmp_path, make_record, client_of):
    show(tmp_path, make_record(6))
    client, record = client_of(tmp_path), make_record(2)
    client.create_run("1", tags={"study_id": "mine"})
    show(tmp_path, record)
    owners = [run.data.tags["study_id"] for run in client.search_runs(["1"])]
    assert sorted(owners) == [record.setup.id] * 3 + ["mine"]


def test_odd_names(tmp_path, make_record, client_of, runs_of):
    names = ["Default", "a/../b", 'it\'s 100% "x"; --', "données 数据", "churn", "Churn"]
    for name in names:
        show(tmp_path, make_record(1, name, target="recall/>50K"))
    assert all(len(runs_of(client_of(tmp_path), name)) == 2 for name in names)


def test_a_store_of_another_version_is_left_alone(tmp_path, make_record):
    show(tmp_path, make_record())
    sql(tmp_path, "UPDATE alembic_version SET version_num = 'later'")
    before = contents(tmp_path)
    with pytest.raises(TrackingError, match="another version of MLflow"):
        show(tmp_path, make_record())
    assert contents(tmp_path) == before
