import os
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress

from sweeps.store.folder import StudyFolder
from sweeps.tracking.tracker import Tracker


def tracking(root, name="churn"):
    return closing(Tracker(StudyFolder(root, name), None))


def wait_for_runs(root, count):
    for _ in range(1200):
        address = f"{root.as_uri()}/mlruns/mlflow.db?mode=ro"
        with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as link:
            if link.execute("SELECT count(*) FROM runs").fetchone() == (count,):
                return
        time.sleep(0.05)
    raise AssertionError(f"the store never held {count} runs")


def test_no_file_is_touched_before_the_first_update(tmp_path):
    with tracking(tmp_path):
        pass
    assert not list(tmp_path.iterdir())


def test_runs_appear_while_the_study_goes_and_outlast_the_stores_deletion(
    tmp_path, make_record, client_of, runs_of
):
    record = make_record()
    with tracking(tmp_path) as tracker:
        for count in (1, 3):
            tracker.update(record.changed(trials=record.trials[:count]))
            wait_for_runs(tmp_path, count + 1)
        (tmp_path / "mlruns").rename(tmp_path / "gone")
        assert tracker.finish(record, 60) is None
    assert len(runs_of(client_of(tmp_path))) == 7


def test_studies_that_start_together_in_an_empty_folder(tmp_path, make_record, client_of, runs_of):
    records = [make_record(name=name) for name in "abcd"]
    with ExitStack() as stack:
        trackers = [stack.enter_context(tracking(tmp_path, record.setup.name)) for record in records]
        for tracker, record in zip(trackers, records, strict=True):
            tracker.update(record)
        assert not any(tracker.finish(record, 60) for tracker, record in zip(trackers, records, strict=True))
    assert all(len(runs_of(client_of(tmp_path), name)) == 7 for name in "abcd")


def test_a_damaged_store_is_named_and_left_alone(tmp_path, make_record):
    store = tmp_path / "mlruns/mlflow.db"
    store.parent.mkdir()
    store.write_text("not a database" * 100)
    with tracking(tmp_path) as tracker:
        assert "damaged. Delete mlruns/" in tracker.finish(make_record(), 60)
    assert store.read_text() == "not a database" * 100


def test_running_out_of_time_gives_a_warning(tmp_path, make_record):
    with tracking(tmp_path) as tracker:
        assert "no time left" in tracker.finish(make_record(), 0)


def test_the_callers_mlflow_settings_are_neither_used_nor_changed(tmp_path, make_record, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/theirs.db")
    before = dict(os.environ)
    with tracking(tmp_path) as tracker:
        assert tracker.finish(make_record(), 60) is None
    assert dict(os.environ) == before
    assert [path.name for path in tmp_path.iterdir()] == ["mlruns"]


def test_the_local_sink_imports_nothing_heavy(tmp_path):
    script = """
import pathlib, sys, sweeps.tracking.apart
from sweeps.tracking.local import Experiment, LocalStore
LocalStore.of(pathlib.Path()).survey(Experiment("churn", "id", 0))
assert not {"mlflow", "numpy", "pydantic", "sqlalchemy"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
