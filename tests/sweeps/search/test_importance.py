from types import SimpleNamespace

import numpy as np
import pytest

from sweeps.config.space import parse_space
from sweeps.search.importance import importance
from sweeps.store.record import Setup, Trial

SPACE = {
    "learning_rate": {"low": 1e-9, "high": 1},
    "dropout": {"low": 0, "high": 0.8},
    "hidden": [[8], [8, 8]],
}


def record(count, error):
    """`error` maps a trial's params to its dev error, or to None if it diverges."""
    rng, trials = np.random.default_rng(0), []
    for index in range(count):
        hidden = [8] * (1 + index % 2)
        params = {"learning_rate": rng.random(), "dropout": rng.uniform(0, 0.9), "hidden": hidden}
        state, scores = ("diverged", []) if error(params) is None else ("complete", [error(params)] * 2)
        trials.append(Trial(number=3 * index, state=state, params=params, dev_scores=scores))
    setup = Setup.model_construct(space=parse_space(SPACE), constant_scores=[2.0])
    return SimpleNamespace(trials=trials, best=min(trials, key=lambda trial: trial.dev_error), setup=setup)


def best_in_the_middle(params):
    return abs(params["learning_rate"] - 0.5) + 0.15 * len(params["hidden"])


@pytest.mark.filterwarnings("error")
def test_keys_are_ranked_by_their_effect_silently_and_reproducibly(capfd):
    values = importance(record(200, best_in_the_middle))  # some dropouts lie outside the space
    assert list(values) == ["learning_rate", "hidden", "dropout"]
    assert sum(values.values()) == pytest.approx(1) and values["dropout"] < 0.05
    assert importance(record(200, best_in_the_middle)) == values
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("limit", [0.05, 0.3, 0.6])
def test_a_learning_rate_that_decides_divergence_is_the_most_important(limit):
    study = record(200, lambda params: None if params["learning_rate"] > limit else params["dropout"])
    assert importance(study)["learning_rate"] > 0.6


@pytest.mark.parametrize("seed", [0, 1])
def test_the_learning_rate_comes_first_in_a_real_study_that_it_decides(quick_run, tmp_path, seed):
    rates = {"low": 1e-6, "high": 1, "log": True}
    space = {"learning_rate": rates, "width": {"low": 16, "high": 32}, "epochs": 10}
    values = quick_run(tmp_path, space=space, trials=30, folds=3, seed=seed).summary()["importance"]
    assert next(iter(values)) == "learning_rate" and values["learning_rate"] > 0.35


def test_failed_trials_are_left_out():
    study = record(30, best_in_the_middle)
    before = importance(study)
    study.trials += [Trial(number=99, state="failed", params=study.best.params)] * 20
    assert importance(study) == before


def test_few_or_equal_trials_give_no_importance():
    assert importance(record(9, best_in_the_middle)) == importance(record(30, lambda _: 0.5)) == {}
