import json
import os
import resource
import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import optuna
import psutil
import pytest

import sweeps
from benchmarks.soak import is_alive, soak
from sweeps import SweepsError
from sweeps.store import recorder as ledger
from sweeps.store import writer

SPACE = {"width": {"low": 4, "high": 32}, "epochs": 2}
QUICK = {"preset": "plain", "space": SPACE, "workers": 1, "track": False}
STUDY = """
[data]
path = "builtin:moons"
[search]
preset = "plain"
workers = 2
[space]
width = { low = 4, high = 32 }
epochs = 5
"""


def run(folder, source="builtin:moons", **options):
    return sweeps.run(source, directory=folder, **QUICK | options)


def contents(folder):
    return {
        path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"
    }


def started(project, *args):
    """A run that has stored its first trial."""
    (project.path / "moons.toml").write_text(STUDY)
    process = project.start("run", "moons.toml", *args)
    assert any(line.startswith("trial 0") for line in process.stderr)
    return process


def test_random_kills_change_nothing():
    assert soak(kills=6, seed=1) >= 1


@pytest.mark.parametrize(
    ("owner", "step", "call"),
    [
        (optuna, "create_study", 2),
        (ledger, "save_candidate", 3),
        (writer.Writer, "add", 9),
        (np, "savez", 13),
        (ledger.Recorder, "set_result", 1),
    ],
)
def test_a_stop_just_before_any_write_changes_nothing(tmp_path, monkeypatch, owner, step, call):
    real, calls = getattr(owner, step), iter(range(1, 1000))

    def failing(*args, **kwargs):
        if next(calls) == call:
            raise KeyboardInterrupt
        return real(*args, **kwargs)

    monkeypatch.setattr(owner, step, failing)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "broken", trials=12)
    assert run(tmp_path / "broken", trials=12).summary() == run(tmp_path / "unbroken", trials=12).summary()


def test_extending_with_other_workers_gives_the_trials_of_one_long_run(tmp_path):
    run(tmp_path / "steps", trials=9, parallel_trials=2)
    extended = run(tmp_path / "steps", "moons", trials=16, workers=2).summary()
    assert extended | {"test_looks": 1} == run(tmp_path / "once", trials=16, parallel_trials=2).summary()
    assert extended["test_looks"] == 2
    assert len({str(trial["params"]) for trial in extended["trials"]}) == 16


def test_a_finished_command_trains_and_scores_nothing_more(tmp_path):
    first = run(tmp_path, trials=3).record
    assert run(tmp_path, trials=3).record == first
    (tmp_path / "studies/moons/model.npz").unlink()
    assert run(tmp_path, trials=3).record == first
    assert (tmp_path / "studies/moons/model.npz").exists()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_run_and_leaves_the_best_so_far(project, stop):
    process = started(project, "--trials", 5000)
    workers = psutil.Process(process.pid).children()
    assert f"process {process.pid}" in project.refusal("run", "moons.toml", "--trials", 5000)
    assert optuna.load_study(
        study_name="moons", storage=f"sqlite:///{project.path}/studies/moons/study.db"
    ).trials
    assert project.json("show", "moons")["trials"]
    process.send_signal(stop)
    assert "sweeps run moons" in process.communicate(timeout=30)[1]
    assert process.returncode == 130 and not any(map(is_alive, workers))
    (project.path / "new.csv").write_text("x1,x2\n0,1\n1,-0.5\n")
    assert [line[0] for line in project.sweeps("predict", "moons", "new.csv").stdout.splitlines()] == [
        "p",
        "0",
        "1",
    ]


def test_killed_workers_are_replaced_and_change_nothing(project, new_project):
    process = started(project, "--trials", 25, "--json")
    for child in psutil.Process(process.pid).children():
        if "sweeps.evaluate.cross_validation" in " ".join(child.cmdline()):
            child.kill()
    calm = started(new_project(), "--trials", 25, "--json")
    assert json.loads(process.communicate()[0]) == json.loads(calm.communicate()[0])


def test_a_trial_that_keeps_killing_workers_is_given_up(tmp_path, monkeypatch):
    from sweeps.workers.local import LocalWorkers

    def submit(self, rank, task, *args):
        deadly = getattr(args[0], "recipe", None) and args[0].recipe.hidden == (5,)
        return self._pool.submit(os._exit, 9) if deadly else real(self, rank, task, *args)

    real = LocalWorkers.submit
    monkeypatch.setattr(LocalWorkers, "submit", submit)
    trials = run(tmp_path, sampler="grid", space={"width": [4, 5, 6], "epochs": 1}).record.trials
    assert [trial.state for trial in trials] == ["complete", "diverged", "complete"]
    assert "kept dying" in trials[1].failure


@pytest.mark.parametrize("room", [10_000, 100_000, 250_000])
def test_a_full_disk_is_explained_and_the_study_resumes(project, room):
    (project.path / "moons.toml").write_text(STUDY)
    limited = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))}
    assert "Free some disk space" in project.refusal("run", "moons.toml", "--trials", 12, **limited)
    assert len(project.json("run", "moons.toml", "--trials", 12)["trials"]) == 12


def test_a_folder_that_cannot_be_made_is_explained(tmp_path):
    (tmp_path / "studies").write_text("a file is in the way")
    with pytest.raises(SweepsError, match="make the folder writable"):
        run(tmp_path, trials=1)


def test_studies_that_start_together_all_succeed(project):
    runs = [
        project.start("run", "builtin:xor", "--name", name, "--trials", 1, "--workers", 1) for name in "abc"
    ]
    assert [(each.communicate()[1].count("Warning"), each.returncode) for each in runs] == [(0, 0)] * 3
    assert [study["name"] for study in project.json("list")] == ["a", "b", "c"]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    run(folder, trials=4)
    return folder


@pytest.fixture
def copy(finished, tmp_path):
    return Path(shutil.copytree(finished, tmp_path / "moved"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"folds": 3}, "folds was 5 and is now 3"),
        ({"metric": "roc_auc"}, "metric was log_loss and is now roc_auc"),
        ({"space": SPACE | {"epochs": 3}}, r"\[space\] epochs was 2 and is now 3"),
        ({"target": "x1"}, "target was y and is now x1"),
        ({"source": "builtin:xor", "name": "moons"}, "the data has other values"),
    ],
)
def test_a_changed_study_is_refused_and_untouched(copy, change, message):
    before = contents(copy)
    with pytest.raises(SweepsError, match=message):
        run(copy, trials=6, **change)
    assert contents(copy) == before


def test_from_scores_the_old_best_recipes_afresh(copy):
    old = sweeps.load("moons", directory=copy).record.best
    first = run(copy, name="new", from_study="moons", folds=3, trials=1).record.trials[0]
    assert first.params | {"seed": 0} == old.params | {"seed": 0}
    assert len(first.dev_scores) == 3


def test_a_moved_study_goes_on(copy):
    assert len(run(copy, "moons", trials=6).record.trials) == 6


def test_a_newer_study_is_refused_and_untouched(copy):
    with closing(sqlite3.connect(copy / "studies/moons/study.db")) as link, link:
        link.execute("UPDATE study_user_attributes SET value_json = json_set(value_json, '$.format', 99)")
    before = contents(copy)
    with pytest.raises(SweepsError, match=r"study\.db has format 99"):
        run(copy, trials=6)
    assert contents(copy) == before


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:3000], lambda data: data[:200] + data[:199:-1]]
)
@pytest.mark.parametrize("file", ["study.db", "model.npz"])
def test_a_damaged_file_is_refused_by_name_and_untouched(copy, file, damage):
    path = copy / "studies/moons" / file
    path.write_bytes(damage(path.read_bytes()))
    before = contents(copy)
    with pytest.raises(SweepsError, match=f"{file} is damaged"):
        run(copy, trials=6) if file == "study.db" else sweeps.load(path)
    assert contents(copy) == before


def test_a_newer_model_is_refused(tmp_path):
    np.savez(tmp_path / "model.npz", format=99)
    with pytest.raises(SweepsError, match=r"model\.npz has format 99"):
        sweeps.load(tmp_path / "model.npz")
