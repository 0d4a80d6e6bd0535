"""Stopping a run in any way, and going on."""

import json
import resource
import signal

import optuna
import psutil
import pytest

import sweeps
from benchmarks.soak import is_alive, soak
from sweeps import SweepsError
from sweeps.store import recorder, studies
from sweeps.study import run

pytestmark = pytest.mark.slow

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


def started(project, *args, **options):
    """A run that has stored its first trial."""
    (project.path / "moons.toml").write_text(STUDY)
    process = project.start("run", "moons.toml", *args, **options)
    assert any(line.startswith("trial 0") for line in process.stderr)
    return process


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory, quick_run):
    return quick_run(tmp_path_factory.mktemp("unbroken"), trials=6).summary()


def test_random_kills_change_nothing():
    assert soak(kills=2, seed=1).total() == 2


@pytest.mark.parametrize(
    ("owner", "step", "call"),
    [
        (studies, "save_snapshot", 1),
        (optuna.Study, "set_user_attr", 1),
        (recorder, "save_candidate", 3),
        (recorder.Recorder, "_append", 5),
        (run, "save_held_out", 1),
        (run, "ship", 1),
        (run, "write_report", 1),
        (run, "update_latest_copy", 1),
        (recorder.Recorder, "set_results", 1),
    ],
)
def test_a_stop_just_before_any_write_changes_nothing(
    tmp_path, quick_run, unbroken, monkeypatch, owner, step, call
):
    real, calls = getattr(owner, step), iter(range(1, 1000))

    def failing(*args, **kwargs):
        if next(calls) == call:
            raise KeyboardInterrupt
        return real(*args, **kwargs)

    monkeypatch.setattr(owner, step, failing)
    with pytest.raises(KeyboardInterrupt):
        quick_run(tmp_path / "broken", trials=6)
    resumed = quick_run(tmp_path / "broken", trials=6)
    assert (resumed.version, resumed.summary()) == (1, unbroken)


def test_extending_with_other_workers_gives_the_trials_of_one_long_run(tmp_path, quick_run):
    quick_run(tmp_path / "steps", trials=9, parallel_trials=2)
    extended = quick_run(tmp_path / "steps", "moons", trials=16, workers=2).summary()
    at_once = quick_run(tmp_path / "once", trials=16, parallel_trials=2).summary()
    for key in ("trials", "members", "expected_error", "test_error"):
        assert extended[key] == at_once[key]
    assert extended["test_looks"] == 2
    assert len({str(trial["params"]) for trial in extended["trials"]}) == 16


def test_a_finished_command_trains_and_scores_nothing_more(moons, quick_run):
    first = sweeps.load("moons", directory=moons.path).record
    (moons.path / "studies/moons/model.npz").unlink()
    assert quick_run(moons.path, trials=4).record == first
    assert (moons.path / "studies/moons/model.npz").exists()


@pytest.mark.parametrize(("stop", "options"), [(signal.SIGINT, []), (signal.SIGTERM, ["--no-track"])])
def test_a_signal_stops_the_run_and_leaves_the_best_so_far(project, stop, options):
    as_background_job = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_IGN)}
    process = started(project, "--trials", 5000, *options, **as_background_job)
    try:
        workers = psutil.Process(process.pid).children()
        assert f"process {process.pid}" in project.refusal("run", "moons.toml", "--trials", 5000)
        assert f"process {process.pid}" in project.refusal("delete", "moons", "--yes")
        storage = f"sqlite:///{project.path}/studies/moons/study.db"
        assert optuna.load_study(study_name="moons", storage=storage).trials
        assert project.json("show", "moons")["trials"]
        process.send_signal(stop)
        assert "sweeps run moons" in process.communicate(timeout=30)[1]
    finally:
        process.kill()
    assert process.returncode == 130 and not any(map(is_alive, workers))
    (project.path / "new.csv").write_text("x1,x2\n0,1\n1,-0.5\n")
    predictions = project.sweeps("predict", "moons", "new.csv").stdout.splitlines()
    assert [line[0] for line in predictions] == ["p", "0", "1"]


def test_killed_workers_are_replaced_and_change_nothing(project, new_project):
    process = started(project, "--trials", 25, "--json", "--no-track")
    for child in psutil.Process(process.pid).children():
        if "cross_validation" in " ".join(child.cmdline()):
            child.kill()
    calm = started(new_project(), "--trials", 25, "--json", "--no-track")
    out, err = process.communicate()
    assert "A worker was killed" in err
    assert json.loads(out)["trials"] == json.loads(calm.communicate()[0])["trials"]


@pytest.mark.parametrize("room", [10_000, 100_000, 250_000])
def test_a_full_disk_is_explained_and_the_study_resumes(project, room):
    (project.path / "moons.toml").write_text(STUDY)
    limited = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))}
    assert "Free some disk space" in project.refusal("run", "moons.toml", "--trials", 12, **limited)
    assert len(project.json("run", "moons.toml", "--trials", 12, "--no-track")["trials"]) == 12


def test_a_folder_that_cannot_be_made_is_explained(tmp_path, quick_run):
    (tmp_path / "studies").write_text("a file is in the way")
    with pytest.raises(SweepsError, match="make the folder writable"):
        quick_run(tmp_path, trials=1)


def test_studies_that_start_together_all_succeed(project):
    options = ["--trials", 1, "--workers", 1, "--preset", "plain", "--folds", 2]
    runs = [project.start("run", "builtin:xor", "--name", name, *options) for name in "ab"]
    assert [(each.communicate()[1].count("Warning"), each.returncode) for each in runs] == [(0, 0)] * 2
    assert [each["name"] for each in project.json("list")] == ["a", "b"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"folds": 3}, "folds was 5 and is now 3"),
        ({"test_fraction": 0.1}, "test rows was 200 and is now 100"),
        ({"metric": "roc_auc"}, "metric was log_loss and is now roc_auc"),
        ({"target": "x1"}, "target was y and is now x1"),
        ({"ignore": ["x1"]}, "features was 2 and is now 1"),
        ({"source": "builtin:xor", "name": "moons"}, "the data has other values"),
    ],
)
def test_a_changed_study_is_refused_and_untouched(moons, quick_run, change, message):
    before = moons.contents()
    with pytest.raises(SweepsError, match=message):
        quick_run(moons.path, trials=6, **change)
    assert moons.contents() == before


def test_stating_a_default_is_no_change(moons, quick_run):
    assert len(quick_run(moons.path, trials=5, folds=5, metric="log_loss").record.trials) == 5


def test_from_scores_the_old_best_recipes_afresh(moons, quick_run):
    old = sweeps.load("moons", directory=moons.path).record.best
    first = quick_run(moons.path, name="new", from_study="moons", folds=3, trials=1).record.trials[0]
    assert first.params | {"seed": 0} == old.params | {"seed": 0}
    assert len(first.dev_scores) == 3
