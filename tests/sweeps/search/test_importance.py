from types import SimpleNamespace

import numpy as np

from sweeps.config.space import parse_space
from sweeps.search.importance import importance
from sweeps.store.record import Trial

SPACE = {
    "learning_rate": {"low": 1e-9, "high": 1},
    "dropout": {"low": 0, "high": 0.9},
    "activation": ["relu", "tanh"],
}


def record(count):
    rng, trials = np.random.default_rng(0), []
    for number in range(count):
        params = {
            "learning_rate": rng.random(),
            "dropout": rng.random(),
            "activation": ["relu", "tanh"][number % 2],
        }
        error = abs(params["learning_rate"] - 0.5) + 0.1 * (params["activation"] == "tanh")
        trials.append(Trial(number=number, state="complete", params=params, dev_scores=[error]))
    setup = SimpleNamespace(space=parse_space(SPACE), searched=list(SPACE))
    return SimpleNamespace(trials=trials, best=min(trials, key=lambda trial: trial.dev_error), setup=setup)


def test_a_key_with_a_best_value_in_mid_range_leads_and_an_idle_one_gets_nothing():
    shares = importance(record(200))
    assert list(shares) == ["learning_rate", "activation", "dropout"]
    assert shares["learning_rate"] > 0.7 and shares["dropout"] < 0.03


def test_a_few_trials_say_nothing():
    assert importance(record(9)) == {}
