import math
import random
import uuid

import pytest

from sweeps.data.schema import Column, Schema
from sweeps.evaluate.record import Curves, Record, Setup, Trial
from sweeps.spec.study import build_spec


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
