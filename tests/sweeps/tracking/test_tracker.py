import base64
import os
import shutil
import socket
import sqlite3
import time
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

import sweeps
from sweeps.errors import SweepsError
from sweeps.store.folder import StudyFolder
from sweeps.tracking.tracker import Tracker, register, sync


def wait_for_runs(root, count):
    for _ in range(1200):
        address = f"{root.as_uri()}/mlruns/mlflow.db?mode=ro"
        with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as connection:
            if connection.execute("SELECT count(*) FROM runs").fetchone() == (count,):
                return
        time.sleep(0.05)
    raise AssertionError(f"the store never held {count} runs")


def test_no_file_is_touched_before_the_first_update(tmp_path):
    Tracker(StudyFolder(tmp_path, "churn"), None).close()
    assert not list(tmp_path.iterdir())


def test_runs_appear_while_the_study_goes_and_outlast_the_stores_deletion(
    tmp_path, make_record, client_of, runs_of, monkeypatch
):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/theirs.db")
    record, environment = make_record(), dict(os.environ)
    with closing(Tracker(StudyFolder(tmp_path, "churn"), None)) as tracker:
        for count in (1, 3):
            tracker.update(record.changed(trials=record.trials[:count]))
            wait_for_runs(tmp_path, count + 1)
        shutil.rmtree(tmp_path / "mlruns")
        assert tracker.finish(record, 120) is None
    assert dict(os.environ) == environment
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mlruns", "studies"]
    assert len(runs_of(client_of(tmp_path))) == 7


def test_the_caller_never_imports_mlflow(tmp_path, run_python):
    script = (
        "import sys, sweeps.tracking.tracker; print({'mlflow', 'numpy', 'pydantic'} & sys.modules.keys())"
    )
    assert run_python(script, tmp_path) == "set()\n"


def test_what_is_outstanding_is_named_and_sync_delivers_it(plants, project, server, client, runs_of):
    shutil.copytree(plants / "studies", project.path / "studies")
    folder, record = StudyFolder(project.path, "plants"), sweeps.load("plants", directory=project.path).record
    uri = server.replace("://", "://ada:s3cret@")
    with closing(Tracker(folder, uri)) as tracker:
        warning = tracker.finish(record, 0)
    assert f"MLflow at {server} lacks 5 trials, model 1 and model 2: the time ran out" in warning
    assert "`sweeps sync plants --tracking-uri http://USER:PASSWORD@127.0.0.1:" in warning
    assert "s3cret" not in folder.tracking_state.read_text()

    sync(folder, record.as_of(1))
    with closing(Tracker(folder, server)) as tracker:
        warning = tracker.finish(record, 0)
    assert "lacks 3 trials and model 2:" in warning and "`sweeps sync plants`" in warning
    assert server in project.sweeps("sync", "plants").stdout
    assert len(runs_of(client, "plants")) == 6
    assert project.sweeps("register", "plants", "team").stdout == "models:/team/1\n"
    model_id = client.get_model_version("team", "1").source.removeprefix("models:/")
    assert client.get_logged_model(model_id).name == "plants@2"
    assert not (project.path / "mlruns").exists()


def test_a_renamed_studys_experiment_follows_at_the_next_sync(plants, tmp_path, client_of):
    shutil.copytree(plants, tmp_path, dirs_exist_ok=True)
    sync(StudyFolder(tmp_path, "flora"), sweeps.rename("plants", "flora", directory=tmp_path).record)
    assert {each.name for each in client_of(tmp_path).search_experiments()} == {"Default", "flora"}


def test_a_registered_model_predicts_the_same_after_its_study_is_extended(plants, tmp_path, run_python):
    script = f"""
import mlflow, pandas
mlflow.set_tracking_uri("sqlite:///{plants}/mlruns/mlflow.db")
print(mlflow.pyfunc.load_model("models:/prod/1").predict(pandas.read_csv("{plants}/plants.csv")).iloc[0, 1])
"""
    first, second = (
        sweeps.load(f"plants@{n}", directory=plants).predict(plants / "plants.csv").iloc[0, 1] for n in (1, 2)
    )
    assert float(run_python(script, tmp_path)) == pytest.approx(first)
    assert first != pytest.approx(second)


def test_a_model_that_is_not_there_cannot_be_registered(plants, tmp_path, make_record):
    folder = StudyFolder(tmp_path, "plants")
    with pytest.raises(SweepsError, match="has no model yet"):
        register(folder, make_record(), "prod")
    with pytest.raises(SweepsError, match="Cannot register plants@2: its file was deleted"):
        register(folder, sweeps.load("plants", directory=plants).record, "prod")


def warning_from(port, root, record):
    with closing(Tracker(StudyFolder(root, "churn"), f"http://ada:s3cr%2Ft@127.0.0.1:{port}")) as tracker:
        tracker.update(record)
        warning = tracker.finish(record, 60)
    assert f"http://127.0.0.1:{port} lacks 6 trials" in warning
    assert "s3cr" not in warning and "\n" not in warning
    return warning


@pytest.mark.parametrize("listens", [False, True], ids=["refusing", "silent"])
def test_an_unreachable_server_gives_a_warning(tmp_path, make_record, listens):
    with socket.socket() as nobody:
        nobody.bind(("127.0.0.1", 0))
        if listens:
            nobody.listen()
        assert "unreachable" in warning_from(nobody.getsockname()[1], tmp_path, make_record())


@pytest.mark.parametrize("status", [401, 503])
def test_a_refusal_is_not_retried_and_the_password_reaches_the_server_alone(
    tmp_path, make_record, capfd, status
):
    logins = []

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            logins.append(self.headers["Authorization"])
            self.send_error(status)

        do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Refusing) as mock:
        Thread(target=mock.serve_forever, daemon=True).start()
        assert str(status) in warning_from(mock.server_port, tmp_path, make_record())
        mock.shutdown()
    assert set(logins) == {f"Basic {base64.b64encode(b'ada:s3cr/t').decode()}"}
    assert len(logins) <= 4
    assert "s3cr" not in "".join(capfd.readouterr())
