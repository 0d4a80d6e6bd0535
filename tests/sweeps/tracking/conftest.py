import math
import os
import random
import signal
import socket
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from mlflow import MlflowClient

from sweeps.columns.schema import Column, Schema
from sweeps.config.spec import build_spec
from sweeps.store.record import Curves, Record, Setup, Trial

SWEEPS = [sys.executable, "-m", "sweeps"]


def made_up_trial(number):
    """Later ones tend to be better. Of every six, one is pruned and one diverges."""
    chance = random.Random(number)
    params = {"learning_rate": 10 ** chance.uniform(-4, -1), "width": 16, "depth": 1, "activation": "relu"}
    times = {"started": 1.8e9 + number, "finished": 1.8e9 + number + 0.5}
    if number % 6 == 4:
        return Trial(number=number, state="diverged", params=params, failure="the loss overflowed", **times)
    error, folds = 0.1 + 0.5 / math.sqrt(1 + number) ** 3, 1 if number % 6 == 2 else 3
    return Trial(
        number=number,
        state="complete" if folds == 3 else "pruned",
        params=params,
        train_scores=[error - 0.01 * chance.random() for _ in range(folds)],
        dev_scores=[error + 0.01 * chance.random() for _ in range(folds)],
        curves=Curves(epochs=(1, 5, 10), train=(0.7, 0.65, error), dev=(0.7, 0.68, error)),
        **times,
    )


def made_up_record(trials=6, name="churn", target="churned"):
    space = {"learning_rate": {"low": 1e-4, "high": 0.1, "log": True}, "width": [16], "depth": [1]}
    setup = Setup(
        id=uuid.uuid4().hex,
        name=name,
        created=1.8e9,
        spec=build_spec({"data": {"path": "churn.csv", "target": target}}, {}),
        space=space | {"activation": ["relu", "tanh"]},
        metric="log_loss",
        table=Schema(
            target=target, task="binary", classes=("no", "yes"), columns=(Column(name="x", kind="number"),)
        ),
        fingerprint="0123456789abcdef",
        folds=3,
        train_rows=200,
        dev_rows=100,
        test_rows=0,
        constant_scores=(0.69, 0.69, 0.69),
        parallel_trials=1,
        versions={"python": "3.11", "mlflow": "3.19.0"},
    )
    return Record(setup=setup, trials=tuple(map(made_up_trial, range(trials))))


@pytest.fixture(scope="session")
def make_record():
    return made_up_record


@pytest.fixture(scope="session")
def client_of():
    """MLflow's own client, on a project's store."""
    return lambda project: MlflowClient(f"sqlite:///{project}/mlruns/mlflow.db")


@pytest.fixture(scope="session")
def runs_of():
    """An experiment's runs by trial number, with the summary under None. None may be there twice."""

    def read(client, name="churn"):
        runs = client.search_runs([client.get_experiment_by_name(name).experiment_id], max_results=5000)
        found = {int(run.data.tags["trial"]) if "trial" in run.data.tags else None: run for run in runs}
        assert len(found) == len(runs)
        parents = {run.data.tags.get("mlflow.parentRunId") for run in runs}
        assert parents <= {None, found[None].info.run_id}
        return found

    return read


@pytest.fixture(scope="session")
def plants(tmp_path_factory):
    """A real study, `plants`, of a table with gaps, whole numbers and categories.

    Its first model was registered as `prod`, and then it was extended to a second.
    """
    chance, root = random.Random(0), tmp_path_factory.mktemp("project")
    rows = pd.DataFrame(
        {
            "height": [chance.gauss(0, 1) if row % 7 else None for row in range(120)],
            "leaves": [chance.randrange(40) for _ in range(120)],
            "soil": [chance.choice(["clay", "sand", "peat", None]) for _ in range(120)],
        }
    )
    rows["size"] = [">50 cm" if leaves + chance.gauss(0, 5) > 20 else "<=50 cm" for leaves in rows.leaves]
    rows.to_csv(root / "plants.csv", index=False)
    options = ["--target", "size", "--preset", "plain", "--trials", "2", "--folds", "2", "--workers", "1"]
    for command in (
        ["run", "plants.csv", *options],
        ["register", "plants", "prod"],
        ["run", "plants", "--trials", "5"],
    ):
        subprocess.run([*SWEEPS, *command], cwd=root, check=True)
    return root


@contextmanager
def running_dashboard(root, *options):
    command = [*SWEEPS, "dashboard", "--no-open", *options]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True) as process:
        try:
            link = process.stdout.readline().strip()
            assert link.startswith("http://127.0.0.1:")
            yield SimpleNamespace(process=process, link=link, url=link.partition("/#")[0])
        finally:
            process.kill()


@pytest.fixture(scope="session")
def start_dashboard():
    return running_dashboard


@pytest.fixture(scope="session")
def dashboard(plants):
    with running_dashboard(plants, "--port", "0") as running:
        yield running
        running.process.terminate()
        assert running.process.wait(30) == 0


@contextmanager
def running_mlflow(*command, cwd):
    """One of MLflow's commands that serve. Yields its address."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with subprocess.Popen(
        [sys.executable, "-m", "mlflow", *command, "--host", "127.0.0.1", "--port", str(port)],
        env=os.environ | {"PATH": path, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
        cwd=cwd,
        start_new_session=True,
    ) as process:
        try:
            while not is_listening(port):
                assert process.poll() is None
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="session")
def start_mlflow():
    return running_mlflow


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """The address of a team's server, which also takes the artifacts."""
    options = ["--backend-store-uri", "sqlite:///team.db", "--workers", "1"]
    with running_mlflow("server", *options, cwd=tmp_path_factory.mktemp("server")) as url:
        MlflowClient(url).search_experiments()  # returns once it has loaded
        yield url


@pytest.fixture
def client(server):
    return MlflowClient(server)


@pytest.fixture(scope="session")
def run_python():
    """Runs a user's script in a fresh process, and returns what it printed."""

    def run(script, cwd):
        return subprocess.run(
            [sys.executable, "-P", "-c", script], cwd=cwd, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    return run
