import math
import random
import signal
import subprocess
import sys
import uuid
from contextlib import contextmanager
from types import SimpleNamespace

import pandas as pd
import pytest

from sweeps.columns.schema import Column, Schema
from sweeps.config.spec import build_spec
from sweeps.store.record import Curves, Record, Setup, Trial
from sweeps.tracking.local import LocalStore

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


@pytest.fixture(scope="session", autouse=True)
def warm_cache(private_cache):
    """In another process, as building the store changes the settings of the one that does it."""
    subprocess.run([sys.executable, "-m", "sweeps.tracking.template"], check=True)


@pytest.fixture(scope="session")
def client_of():
    """MLflow's own client, on a project's store."""
    from mlflow import MlflowClient

    return lambda project: MlflowClient(LocalStore.of(project).uri)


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
def plants(tmp_path_factory, warm_cache):
    """A real study, `plants`, of a table with gaps, whole numbers and categories."""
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
    options = ["--target", "size", "--preset", "plain", "--trials", "4", "--folds", "2", "--workers", "1"]
    subprocess.run([*SWEEPS, "run", "plants.csv", *options], cwd=root, check=True)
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
    """It is a real MLflow server, so it also stands in for a team's."""
    with running_dashboard(plants, "--port", "0") as running:
        yield running
        running.process.send_signal(signal.SIGINT)
        assert running.process.wait(30) == 0
