"""Real Dask and PostgreSQL processes, on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import optuna
import pytest

import sweeps
from sweeps import SweepsError
from sweeps.workers.cluster import ClusterWorkers

pytestmark = pytest.mark.slow

RUN = ["run", "builtin:moons", "--preset", "plain", "--folds", 2, "--workers", 1, "--no-track"]
PASSWORD = "s3cret-word"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def dask(tmp_path):
    with ExitStack() as processes:

        def start(*args, **options):
            command = [sys.executable, "-m", "dask", *map(str, args), "--host", "127.0.0.1", "--no-dashboard"]
            process = subprocess.Popen(
                [*command, "--dashboard-address", "127.0.0.1:0"],
                cwd=tmp_path,
                stderr=subprocess.DEVNULL,
                **options,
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


@pytest.mark.parametrize("joins", ["first", "late"])
def test_a_dask_worker_without_the_package_is_named(dask, project, tmp_path, joins):
    (tmp_path / "bare").mkdir()
    (tmp_path / "bare/sweeps.py").write_text("raise ModuleNotFoundError('sweeps')")
    bare, port = {"env": os.environ | {"PYTHONPATH": str(tmp_path / "bare")}}, free_port()
    address = f"tcp://127.0.0.1:{port}"
    dask("scheduler", "--port", port, **bare)
    worker = dask("worker", address, "--nthreads", 1, "--no-nanny", **bare if joins == "first" else {})
    process = project.start(*RUN, "--trials", 1000, "--scheduler", address)
    if joins == "late":
        assert any(line.startswith("trial 0") for line in process.stderr)
        worker.kill()
        dask("worker", address, "--nthreads", 1, "--no-nanny", **bare)
    assert "lacks nn-sweeps" in process.communicate(timeout=100)[1] and process.returncode == 2


def test_workers_that_join_late_are_counted(dask):
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    dask("scheduler", "--port", port)
    dask("worker", address, "--nthreads", 1, "--no-nanny")
    with closing(ClusterWorkers(address)) as workers:
        assert workers.slots == 1
        dask("worker", address, "--nthreads", 3, "--no-nanny")
        assert any(time.sleep(0.2) or workers.slots == 4 for _ in range(500))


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
    assert f"process {process.pid}" in new_project().refusal(*on_server)  # as from another machine
    process.kill()
    process.communicate()
    trials = len(optuna.load_study(study_name="moons", storage=postgres).trials) + 2

    resumed = project.sweeps(*on_server, "--trials", trials, "--json")
    local = new_project().json(*RUN, "--trials", trials)
    assert all(json.loads(resumed.stdout)[key] == local[key] for key in ("members", "expected_error"))
    assert not (project.path / "studies/moons/study.db").exists()
    shown = project.sweeps("show", "moons", env=os.environ | {"PGPASSWORD": PASSWORD})
    refused = project.refusal("show", "moons", "--storage", postgres.replace("ada:", "bob:"))
    assert "authentication failed" in refused
    assert PASSWORD not in resumed.stdout + resumed.stderr + shown.stdout + refused
    assert not any(
        PASSWORD.encode() in path.read_bytes() for path in project.path.rglob("*") if path.is_file()
    )


def test_a_run_that_loses_its_connection_stops_writing(postgres, project):
    import psycopg

    process = project.start(*RUN, "--name", "cut", "--storage", postgres, "--trials", 1000)
    assert any(line.startswith("trial 1") for line in process.stderr)
    with psycopg.connect(postgres.replace("+psycopg", "")) as admin:
        admin.execute("SELECT pg_terminate_backend(pid, 9000) FROM pg_locks WHERE locktype = 'advisory'")
    theirs = optuna.load_study(study_name="cut", storage=postgres)
    stored = len(theirs.trials)
    assert "127.0.0.1" in process.communicate(timeout=100)[1].splitlines()[-1]
    assert (process.returncode, len(theirs.trials)) == (2, stored)
    assert (
        project.json("run", "cut", "--storage", postgres, "--trials", stored + 1, "--no-track")["trial_count"]
        == stored + 1
    )


def test_a_second_machine_needs_the_weights(postgres, project, new_project, quick_run):
    options, second = {"name": "shared", "storage": postgres}, new_project()
    record = quick_run(project.path, trials=2, **options).record
    with pytest.raises(SweepsError, match="another folder, which holds its weights"):
        quick_run(second.path, trials=3, **options)
    assert sweeps.load(directory=second.path, **options).record == record and not second.contents()

    shutil.copytree(project.path, second.path, dirs_exist_ok=True)
    assert quick_run(second.path, trials=3, **options).version == 2
    with pytest.warns(UserWarning, match="weights of 1 trial are missing"):
        results = quick_run(project.path, trials=4, **options).record.results
    assert [(each.version, each.trials, each.deleted) for each in results] == [
        (1, 2, False),
        (2, 3, False),
        (3, 4, False),
    ]


def test_rows_of_an_earlier_study_of_the_name_are_never_trained_on(postgres, project, new_project, quick_run):
    options = {"name": "reused", "storage": postgres, "trials": 1}
    quick_run(project.path, **options)
    before = project.contents()
    optuna.delete_study(study_name="reused", storage=postgres)
    with pytest.raises(SweepsError, match="holds models, but"):
        quick_run(project.path, **options)
    quick_run(new_project().path, "builtin:xor", **options)
    with pytest.raises(SweepsError, match="someone else's study"):
        quick_run(project.path, "builtin:xor", **options)
    assert project.contents() == before


@pytest.mark.parametrize("trials", [0, 1])
def test_someone_elses_study_of_the_name_is_left_alone(postgres, project, quick_run, trials):
    theirs = optuna.create_study(study_name=f"theirs{trials}", storage=postgres)
    theirs.optimize(lambda trial: 1.0, n_trials=trials)
    with pytest.raises(SweepsError, match="someone else's study"):
        quick_run(project.path, name=theirs.study_name, storage=postgres)
    assert (len(theirs.trials), theirs.user_attrs, project.contents()) == (trials, {}, {})


def test_a_study_on_a_server_is_renamed_and_deleted(postgres, project, quick_run):
    trials = quick_run(project.path, name="before", storage=postgres, trials=2).record.trials
    assert sweeps.rename("before", "after", directory=project.path, storage=postgres).record.trials == trials
    assert {"before", "after"} & set(optuna.get_all_study_names(postgres)) == {"after"}
    sweeps.delete("after", directory=project.path, storage=postgres)
    assert "after" not in optuna.get_all_study_names(postgres) and not project.contents()
