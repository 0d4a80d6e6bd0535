import base64
import re
import socket
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from sweeps.errors import SweepsError
from sweeps.store.folder import StudyFolder
from sweeps.tracking.apart import SinkProcess
from sweeps.tracking.local import LocalStore
from sweeps.tracking.projection import Projection
from sweeps.tracking.remote import Server
from sweeps.tracking.tracker import Tracker


@pytest.fixture(scope="module")
def server(dashboard):
    with closing(SinkProcess(Server.at(dashboard.url))) as sink:
        yield sink


@pytest.fixture
def client(dashboard):
    from mlflow import MlflowClient

    return MlflowClient(dashboard.url)


def show(sink, root, record):
    Projection(sink, StudyFolder(root, record.setup.name), record).show(record, final=True)


def seen(client, runs):
    """All that the client reads of a study, but for the ids that each store gives out."""
    tags = client.get_experiment(runs[None].info.experiment_id).tags
    view = {key: re.sub(r"[0-9a-f]{32}|experiments/\d+", "", text) for key, text in tags.items()}
    for key, run in runs.items():
        info, data = run.info, run.data
        view[key] = (
            (info.run_name, info.status, info.start_time, info.end_time, info.user_id),
            data.params,
            data.metrics,
            {key: text for key, text in data.tags.items() if not key.endswith(("parentRunId", "stamp"))},
            {
                metric: [
                    (p.step, p.value, p.timestamp) for p in client.get_metric_history(info.run_id, metric)
                ]
                for metric in data.metrics
            },
            [(each.path, each.file_size) for each in client.list_artifacts(info.run_id)],
        )
    return view


def test_both_sinks_read_the_same(tmp_path, make_record, server, client, client_of, runs_of):
    record = make_record(name="same")
    for sink in (server, LocalStore.of(tmp_path)):
        show(sink, tmp_path, record)
    local = client_of(tmp_path)
    assert seen(client, runs_of(client, "same")) == seen(local, runs_of(local, "same"))


def test_half_written_doubled_and_deleted_runs_are_mended(tmp_path, make_record, server, client, runs_of):
    record = make_record(4, name="mended")
    show(server, tmp_path, record.changed(trials=record.trials[:2]))
    runs = runs_of(client, "mended")
    experiment_id = runs[0].info.experiment_id
    for number in ("1", "3"):
        client.create_run(experiment_id, tags={"study_id": record.setup.id, "trial": number})
    client.delete_experiment(experiment_id)
    show(server, tmp_path, record)
    client.delete_run(runs[0].info.run_id)
    show(server, tmp_path, record)
    mended = runs_of(client, "mended")
    assert mended.keys() == {None, 0, 1, 2, 3}
    assert mended[1].info.run_id == runs[1].info.run_id
    assert mended[3].data.metrics["dev_error"] == record.trials[3].dev_error
    assert mended[None].data.metrics["best_dev_error"] == record.best.dev_error


def test_a_namesake_on_a_server_stays_but_is_out_of_the_views(tmp_path, make_record, server, client):
    theirs, ours = make_record(1, name="shared"), make_record(1, name="shared")
    for record in (theirs, ours):
        show(server, tmp_path, record)
    experiment = client.get_experiment_by_name("shared")
    assert len(client.search_runs([experiment.experiment_id])) == 4
    assert ours.setup.id in experiment.tags["mlflow.sharedViewState.leaderboard"]


def warning_from(port, root, record):
    uri = f"http://ada:s3cr%2Ft@127.0.0.1:{port}"
    with closing(Tracker(StudyFolder(root, "churn"), uri)) as tracker:
        tracker.update(record)
        warning = tracker.finish(record, 60)
    assert f"http://127.0.0.1:{port} " in warning
    assert "s3cr" not in warning and "\n" not in warning
    assert not list(root.iterdir())
    return warning


@pytest.mark.parametrize("listens", [False, True], ids=["refusing", "silent"])
def test_an_unreachable_server_gives_a_warning(tmp_path, make_record, listens):
    with socket.socket() as nobody:
        nobody.bind(("127.0.0.1", 0))
        if listens:
            nobody.listen()
        assert "unreachable" in warning_from(nobody.getsockname()[1], tmp_path, make_record())


def test_a_password_reaches_the_server_and_nothing_else(tmp_path, make_record, capfd):
    logins = []

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            logins.append(self.headers["Authorization"])
            self.send_error(401)

    with HTTPServer(("127.0.0.1", 0), Refusing) as mock:
        Thread(target=mock.serve_forever, daemon=True).start()
        assert "401" in warning_from(mock.server_port, tmp_path, make_record())
        mock.shutdown()
    assert f"Basic {base64.b64encode(b'ada:s3cr/t').decode()}" in logins
    assert "s3cr" not in "".join(capfd.readouterr())


@pytest.mark.parametrize(
    "uri",
    [
        "",
        "localhost:5000",
        "ftp://a:s3cret@h",
        "http://",
        "http://a:s3cret@h:x",
        "http://a:12/s3cret@h",
        "http://[",
    ],
)
def test_a_malformed_uri_is_refused_unquoted(tmp_path, uri):
    with pytest.raises(SweepsError, match="--tracking-uri must look like") as refusal:
        Tracker(StudyFolder(tmp_path, "churn"), uri)
    assert "s3cret" not in str(refusal.value)
