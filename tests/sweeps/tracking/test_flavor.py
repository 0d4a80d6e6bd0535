import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import Request, urlopen

import pandas as pd
import pytest

import sweeps


@pytest.fixture(scope="module")
def artifacts(plants):
    (folder,) = plants.glob("mlruns/1/*/artifacts")
    return folder


@pytest.fixture(scope="module")
def served(artifacts):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["-m", "mlflow", "models", "serve", "-m", artifacts / "model", "--env-manager", "local"]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with subprocess.Popen(
        [sys.executable, *command, "--host", "127.0.0.1", "--port", str(port)],
        env=os.environ | {"PATH": path},
        cwd=artifacts.parent,
        start_new_session=True,
    ) as server:
        try:
            while not is_listening(port):
                assert server.poll() is None
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/invocations"
        finally:
            os.killpg(server.pid, signal.SIGKILL)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_the_summary_run_has_the_study_and_its_model(plants, artifacts, client_of, runs_of):
    record = sweeps.load("plants", directory=plants).record
    summary = runs_of(client_of(plants), "plants")[None].data
    assert summary.metrics["expected_error"] == record.result.expected_error
    assert summary.metrics["test_error"] == record.result.test_error
    assert summary.tags["data_fingerprint"] == record.setup.fingerprint
    assert summary.tags["version.numpy"] == record.setup.versions["numpy"]
    assert 'target = "size"' in (artifacts / "study.toml").read_text()
    assert (artifacts / "model/model.npz").read_bytes() == (plants / "studies/plants/model.npz").read_bytes()


def test_the_model_has_a_signature_and_installs_nothing_under_our_names(artifacts):
    from mlflow.models import Model

    signature = Model.load(artifacts / "model").signature
    assert signature.inputs.input_names() == ["height", "leaves", "soil"]
    assert signature.outputs.input_names() == ["prediction", "p_<=50 cm", "p_>50 cm"]
    for name in ("requirements.txt", "conda.yaml", "python_env.yaml"):
        text = (artifacts / "model" / name).read_text()
        assert "sweeps" not in text and "nncore" not in text


@pytest.mark.parametrize("form", ["csv", "split", "records"])
@pytest.mark.parametrize("count", [1, 40], ids=["a column of gaps alone", "many rows"])
def test_the_served_model_predicts_as_the_study_does(plants, served, tmp_path, form, count):
    rows = pd.read_csv(plants / "plants.csv").head(count)
    rows.loc[rows.index == 3, "soil"] = "unseen"
    rows.to_csv(tmp_path / "new.csv", index=False)
    if form == "csv":
        body, kind = rows.to_csv(index=False), "text/csv"
    else:
        table = json.loads(rows.to_json(orient=form, double_precision=15))
        body, kind = json.dumps({f"dataframe_{form}": table}), "application/json"
    with urlopen(Request(served, body.encode(), {"Content-Type": kind})) as answer:
        predicted = pd.DataFrame(json.load(answer)["predictions"])
    expected = sweeps.load("plants", directory=plants).predict(tmp_path / "new.csv")
    pd.testing.assert_frame_equal(predicted, expected, check_dtype=False)
