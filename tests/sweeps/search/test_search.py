import numpy as np
import optuna
import pandas as pd
import pytest

import sweeps
from sweeps import SweepsError
from sweeps.config.presets import PRESETS, Preset, one_of
from sweeps.store import candidates

pytestmark = pytest.mark.usefixtures("without_trees")


def run(folder, source="builtin:saddle", **options):
    return sweeps.run(source, directory=folder, **{"preset": "plain", "workers": 1, "track": False} | options)


@pytest.mark.parametrize("preset", ["plain", "tuned"])
def test_every_preset_samples_the_five_core_hyperparameters(tmp_path, preset):
    record = run(tmp_path, preset=preset, sampler="random", trials=2, space={"epochs": 1}).record
    study = optuna.load_study(study_name="saddle", storage=f"sqlite:///{tmp_path}/studies/saddle/study.db")
    searched = study.best_trial.distributions
    assert {"learning_rate", "lambda", "width", "depth", "activation", "dropout"} <= searched.keys()
    assert searched["learning_rate"].log and searched["lambda"].log
    assert (study.best_trial.number, study.best_value) == (record.best.number, record.best.dev_error)


def test_a_grid_runs_every_combination_once(tmp_path):
    space = {"hidden": [[], [4, 2]], "penalty": ["l1", "l2"], "epochs": {"low": 1, "high": 2}}
    recipes = [trial.recipe for trial in run(tmp_path, sampler="grid", space=space).record.trials]
    assert len(recipes) == len({(each.hidden, each.penalty, each.epochs) for each in recipes}) == 8


def test_tpe_learns_to_avoid_where_trials_diverge(tmp_path):
    space = {
        "learning_rate": {"low": 1e-3, "high": 1e3, "log": True},
        "optimizer": "sgd",
        "epochs": 3,
        "width": 8,
    }
    trials = run(tmp_path, trials=50, space=space | {"activation": "relu", "depth": 1}).record.trials
    diverged = [trial.state == "diverged" for trial in trials]
    assert sum(diverged[:10]) >= 3
    assert sum(diverged[20:]) <= 9  # 1 to 7 on six seeds; at random it would be about 15


def test_a_study_in_which_everything_diverges_says_so(tmp_path):
    with pytest.warns(UserWarning, match="has no model"):
        study = run(
            tmp_path, trials=2, space={"learning_rate": 1e4, "optimizer": "sgd", "activation": "relu"}
        )
    assert study.summary()["best_trial"] is None
    with pytest.raises(SweepsError, match="no complete trial"):
        study.predict(pd.DataFrame({"x1": [0], "x2": [0]}))


def test_only_the_best_trials_keep_their_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(candidates, "MAX_CANDIDATES", 3)
    record = run(tmp_path, trials=8, prune=False, space={"epochs": 1}).record
    kept = {int(path.stem) for path in (tmp_path / "studies/saddle/trials").iterdir()}
    assert kept == {trial.number for trial in record.ranking[:3]}


def test_time_alone_lifts_the_trial_count_and_ends_with_a_model(tmp_path):
    record = run(tmp_path, preset="tuned", time=12).record
    assert record.setup.spec.search.trials is None
    assert record.result.test_error < 0.5 * np.mean(record.setup.constant_scores)


def test_too_little_time_is_said_and_leaves_no_study(tmp_path):
    with pytest.raises(SweepsError, match="Not even one trial fits"):
        run(tmp_path, time=1, space={"epochs": 100_000})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("preset", ["plain", "tuned"])
def test_a_study_survives_a_change_of_its_preset(tmp_path, monkeypatch, preset):
    before = run(tmp_path, preset=preset, trials=1).record.setup.space
    monkeypatch.setitem(PRESETS, preset, lambda shape: Preset({"noise": one_of(0.5, 0.7)}, ({"width": 999},)))
    record = run(tmp_path, preset=preset, trials=3).record
    assert record.setup.space == before and record.trials[2].params.keys() == record.trials[0].params.keys()


def test_a_network_past_the_limit_is_refused(tmp_path):
    with pytest.raises(SweepsError, match="the limit is 50,000,000"):
        run(tmp_path, space={"width": 8000, "depth": [1, 5]})


@pytest.mark.parametrize("preset", ["plain", "tuned"])
@pytest.mark.parametrize("layers", [{"depth": 1}, {"width": 4}, {"hidden": [[4], [3, 2]]}, {"depth": 0}])
def test_any_part_of_the_layers_can_be_fixed(tmp_path, preset, layers):
    trials = run(
        tmp_path, preset=preset, sampler="random", trials=2, space=layers | {"epochs": 1}
    ).record.trials
    [(key, allowed)] = layers.items()
    assert all(trial.params[key] in (allowed if key == "hidden" else [allowed]) for trial in trials)
