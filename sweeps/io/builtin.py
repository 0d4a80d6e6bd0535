"""Tables that need no download."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
lazy from sklearn import datasets

from sweeps.errors import SweepsError, suggest

PREFIX = "builtin:"
GENERATED_ROWS = 1_000

Task = Literal["classification", "regression"]


class Builtin(NamedTuple):
    target: str
    task: Task
    load: Callable[[], pd.DataFrame]


def find_builtin(path: str) -> Builtin:
    name = path.removeprefix(PREFIX).lower().replace("-", "_")
    if name not in BUILTINS:
        raise SweepsError(f"There is no built-in table {name!r}. {suggest(name, BUILTINS)}")
    return BUILTINS[name]


def _from_scikit_learn(name: str, target: str, task: Task, **options: bool) -> Builtin:
    def load() -> pd.DataFrame:
        data = getattr(datasets, f"load_{name}")(**options)
        labels = data.target_names[data.target] if "target_names" in data else data.target
        return pd.DataFrame(data.data, columns=data.feature_names).assign(**{target: labels})

    return Builtin(target, task, load)


def _xor() -> pd.DataFrame:
    x1, x2 = np.random.default_rng(0).uniform(-1, 1, (2, GENERATED_ROWS))
    return pd.DataFrame({"x1": x1, "x2": x2, "y": ((x1 > 0) ^ (x2 > 0)).astype(int)})


def _donut() -> pd.DataFrame:
    """Rings of radius 5 and 10, with unit noise."""
    rng = np.random.default_rng(0)
    y = rng.permutation(GENERATED_ROWS) % 2
    radius, angle = rng.normal(5 + 5 * y), rng.uniform(0, 2 * np.pi, GENERATED_ROWS)
    return pd.DataFrame({"x1": radius * np.cos(angle), "x2": radius * np.sin(angle), "y": y})


def _saddle() -> pd.DataFrame:
    x1, x2 = np.random.default_rng(0).uniform(-2, 2, (2, GENERATED_ROWS))
    return pd.DataFrame({"x1": x1, "x2": x2, "y": x1 * x2})


def _moons() -> pd.DataFrame:
    """Two interleaved half circles, with noise 0.2."""
    rng = np.random.default_rng(0)
    y = rng.permutation(GENERATED_ROWS) % 2
    angle, side = rng.uniform(0, np.pi, GENERATED_ROWS), 1 - 2 * y
    x1, x2 = rng.normal(np.array([y + side * np.cos(angle), y / 2 + side * np.sin(angle)]), 0.2)
    return pd.DataFrame({"x1": x1, "x2": x2, "y": y})


BUILTINS = {
    "digits": _from_scikit_learn("digits", "digit", "classification"),
    "breast_cancer": _from_scikit_learn("breast_cancer", "diagnosis", "classification"),
    "diabetes": _from_scikit_learn("diabetes", "progression", "regression", scaled=False),
    "xor": Builtin("y", "classification", _xor),
    "donut": Builtin("y", "classification", _donut),
    "saddle": Builtin("y", "regression", _saddle),
    "moons": Builtin("y", "classification", _moons),
}
