"""Failures are called by their names."""

import os
import signal

import optuna
import pytest

from sweeps.search import coordinator
from sweeps.workers.local import LocalWorkers

pytestmark = pytest.mark.slow

GRID = {"sampler": "grid", "space": {"width": [4, 5, 6], "epochs": 1}}


@pytest.fixture
def kill_when(monkeypatch):
    """Makes the system kill a worker that trains the network of width 5, if the condition holds."""
    real = LocalWorkers.submit

    def arrange(condition):
        def submit(self, rank, task, *args):
            if task is coordinator.evaluate_folds and args[0].recipe.hidden == (5,) and condition(self):
                return self._pool.submit(signal.raise_signal, signal.SIGKILL)
            return real(self, rank, task, *args)

        monkeypatch.setattr(LocalWorkers, "submit", submit)

    return arrange


@pytest.mark.filterwarnings("ignore:A worker")
def test_a_trial_that_needs_more_memory_runs_again_on_fewer_workers(tmp_path, quick_run, kill_when):
    kill_when(lambda workers: workers.slots > 1)
    with pytest.warns(
        UserWarning, match="killed, probably for lack of memory. Its task runs again, on 1 worker"
    ):
        trials = quick_run(tmp_path, workers=4, **GRID).record.trials
    assert [trial.state for trial in trials] == ["complete"] * 3


@pytest.mark.filterwarnings("ignore:A worker")
def test_a_trial_that_kills_even_a_lone_worker_has_failed_and_not_diverged(tmp_path, quick_run, kill_when):
    kill_when(lambda workers: True)
    study = quick_run(tmp_path, workers=2, **GRID)
    assert [trial["state"] for trial in study.summary()["trials"]] == ["complete", "failed", "complete"]
    assert "lack of memory" in study.summary()["trials"][1]["advice"]
    theirs = optuna.load_study(study_name="moons", storage=f"sqlite:///{tmp_path}/studies/moons/study.db")
    assert theirs.trials[1].state == optuna.trial.TrialState.FAIL


def test_an_error_in_the_reference_trees_costs_only_them(tmp_path, quick_run, monkeypatch):
    def fail(*args):
        raise ValueError("no trees today")

    monkeypatch.setattr(coordinator, "baseline_scores", fail)
    with pytest.warns(UserWarning, match="reference trees failed.*no trees today"):
        study = quick_run(tmp_path, trials=2)
    assert (study.version, study.record.reference) == (1, None)


def test_a_run_without_a_model_fails_and_leaves_a_report(project):
    space = "[space]\nlearning_rate = 1e5\noptimizer = 'sgd'\nactivation = 'relu'\n"
    (project.path / "wild.toml").write_text(f"[data]\npath = 'builtin:saddle'\n{space}")
    run = project.sweeps("run", "wild.toml", "--trials", 2, "--preset", "plain", "--no-track", code=1)
    assert "there is no model" in run.stderr and "Lower learning_rate" in run.stdout
    assert "diverged" in (project.path / "studies/wild/report.html").read_text(encoding="utf-8")


def test_labels_survive_a_pipe_with_a_narrow_code_page(project):
    (project.path / "t.csv").write_text("x,y\n" + "1,はい\n2,нет\n3,はい\n" * 5, encoding="utf-8")
    as_on_windows = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert "はい" in project.sweeps("inspect", "t.csv", "--target", "y", env=as_on_windows).stdout
    assert "'нет'" in project.refusal("inspect", "t.csv", "--target", "нет", env=as_on_windows)
