"""Real Dask and PostgreSQL processes, on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import optuna
import pytest

RUN = ["run", "builtin:moons", "--preset", "plain", "--workers", 1]
PASSWORD = "s3cret-word"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def dask(tmp_path):
    with ExitStack() as processes:

        def start(*args):
            command = [sys.executable, "-m", "dask", *map(str, args), "--host", "127.0.0.1", "--no-dashboard"]
            process = subprocess.Popen(
                [*command, "--dashboard-address", "127.0.0.1:0"], cwd=tmp_path, stderr=subprocess.DEVNULL
            )
            processes.callback(process.wait)
            processes.callback(process.kill)
            return process

        yield start


def test_a_cluster_that_loses_and_gains_workers_gives_the_local_study(dask, project, new_project):
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    dask("scheduler", "--port", port)
    only_worker = dask("worker", address, "--nthreads", 1, "--no-nanny")
    process = project.start(*RUN, "--trials", 10, "--scheduler", address, "--json")
    assert any(line.startswith("trial 1") for line in process.stderr)
    only_worker.kill()
    dask("worker", address, "--nthreads", 2, "--no-nanny")
    assert json.loads(process.communicate(timeout=200)[0]) == new_project().json(*RUN, "--trials", 10)


@pytest.fixture(scope="module")
def postgres():
    found = [
        *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")),
        *filter(None, [shutil.which("initdb")]),
    ]
    if not found:
        pytest.skip("PostgreSQL is not installed")
    programs, port = Path(found[-1]).resolve().parent, free_port()
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with TemporaryDirectory() as folder:

        def call(program, *args):
            subprocess.run(
                [programs / program, "-D", "data", *args],
                cwd=folder,
                user=user,
                check=True,
                stdout=subprocess.DEVNULL,
            )

        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
        call("initdb", "-U", "ada", "--pwfile", "password", "--auth", "scram-sha-256", "--no-sync")
        call("pg_ctl", "start", "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k {folder}")
        yield f"postgresql+psycopg://ada:{PASSWORD}@127.0.0.1:{port}/postgres"
        call("pg_ctl", "stop", "-m", "immediate")


def test_postgres_keeps_the_record_and_nothing_keeps_the_password(postgres, project, new_project):
    on_server = [*RUN, "--storage", postgres]
    process = project.start(*on_server, "--trials", 1000)
    assert any(line.startswith("trial 1") for line in process.stderr)
    assert f"process {process.pid}" in new_project().refusal(
        *on_server
    )  # from another folder, as from another machine
    process.kill()
    process.communicate()
    trials = len(optuna.load_study(study_name="moons", storage=postgres).trials) + 2

    resumed = project.sweeps(*on_server, "--trials", trials, "--json")
    assert json.loads(resumed.stdout) == new_project().json(*RUN, "--trials", trials)
    assert not (project.path / "studies/moons/study.db").exists()
    shown = project.sweeps("show", "moons", env=os.environ | {"PGPASSWORD": PASSWORD})
    refused = project.refusal("show", "moons", "--storage", postgres.replace("ada:", "bob:"))
    assert "authentication failed" in refused
    assert PASSWORD not in resumed.stdout + resumed.stderr + shown.stdout + refused
    assert not any(
        PASSWORD.encode() in path.read_bytes() for path in project.path.rglob("*") if path.is_file()
    )
