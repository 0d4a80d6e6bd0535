"""A study is an ordinary Optuna study, which users may touch through Optuna."""

import json
from wsgiref.util import setup_testing_defaults

import optuna
import pytest
from optuna.storages import RDBStorage
from optuna.trial import TrialState


@pytest.fixture
def storage(moons):
    return f"sqlite:///{moons.path}/studies/moons/study.db"


@pytest.fixture
def theirs(storage):
    return optuna.load_study(study_name="moons", storage=storage)


def test_foreign_trials_are_left_alone_and_numbers_agree(moons, theirs, quick_run):
    theirs.optimize(lambda trial: trial.suggest_float("x", -2, -1), n_trials=2)
    theirs.ask()
    foreign = theirs.trials[4:]
    record = quick_run(moons.path, trials=6).record
    assert [trial.number for trial in record.trials] == [0, 1, 2, 3, 7, 8]
    assert theirs.trials[4:7] == foreign
    assert [theirs.trials[trial.number].value for trial in record.ranking] == [
        t.dev_error for t in record.ranking
    ]
    assert moons.json("compare", "moons", 0, 8)["b"] == 8
    moons.sweeps("report", "moons")


@pytest.mark.parametrize("trials", [4, 6])
def test_an_enqueued_trial_runs_next_with_the_rest_from_the_preset(moons, theirs, quick_run, trials):
    theirs.enqueue_trial({"learning_rate": 0.0123, "width": 7}, user_attrs={"why": "a hunch"})
    record = quick_run(moons.path, trials=trials).record
    ours, stored = record.trials[4], theirs.trials[4]
    assert (ours.recipe.learning_rate, ours.recipe.hidden, ours.recipe.activation) == (0.0123, (7,), "relu")
    assert (stored.state, stored.value, stored.params["width"]) == (TrialState.COMPLETE, ours.dev_error, 7)
    assert stored.user_attrs["why"] == "a hunch"
    assert len(record.trials) == len(theirs.trials) == max(trials, 5)


def test_an_enqueued_trial_may_leave_the_space_but_must_be_a_recipe(moons, theirs, quick_run):
    theirs.enqueue_trial({"learning_rate": 0.5, "lambda": 0, "activation": "gelu", "hidden": "[6, 3]"})
    theirs.enqueue_trial({"learnig_rate": 0.1})
    with pytest.warns(UserWarning, match="Trial 5 was enqueued, but cannot be run.*'learning_rate'"):
        recipe = quick_run(moons.path, trials=14).record.trials[4].recipe
    assert (recipe.learning_rate, recipe.lambda_, recipe.activation, recipe.hidden) == (
        0.5,
        0,
        "gelu",
        (6, 3),
    )
    assert theirs.trials[5].state == TrialState.FAIL
    moons.sweeps("export", "moons", "--trial", 4, "--out", "again.toml")
    assert (
        moons.json("run", "again.toml", "--no-track")["trials"][0]["dev_scores"]
        == theirs.trials[4].user_attrs["record"]["dev_scores"]
    )


def test_an_enqueued_trial_that_was_half_stored_is_completed(moons, theirs, quick_run, monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    theirs.enqueue_trial({"width": 7})
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RDBStorage, "set_trial_param", interrupt)
        quick_run(moons.path, trials=5)
    assert quick_run(moons.path, trials=5).record.trials[4].recipe.hidden == (7,)
    assert [trial.state for trial in theirs.trials[4:]] == [TrialState.COMPLETE]


def test_an_enqueued_trial_displaces_no_point_of_a_grid(tmp_path, quick_run):
    grid = {"sampler": "grid", "space": {"width": [4, 5, 6], "epochs": 1}}
    quick_run(tmp_path, trials=1, **grid)
    storage = f"sqlite:///{tmp_path}/studies/moons/study.db"
    optuna.load_study(study_name="moons", storage=storage).enqueue_trial({"width": 9})
    assert [trial.params["width"] for trial in quick_run(tmp_path, **grid).record.trials] == [4, 9, 5, 6]


def test_optuna_dashboard_opens_the_study(storage):
    dashboard = pytest.importorskip("optuna_dashboard")
    request = {"PATH_INFO": "/api/studies/1"}
    setup_testing_defaults(request)
    study = json.loads(b"".join(dashboard.wsgi(storage)(request, lambda *args: None)))
    assert (study["name"], len(study["trials"])) == ("moons", 4)
