"""Tables that need no download."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from sweeps.errors import SweepsError, suggest

PREFIX = "builtin:"
GENERATED_ROWS = 1_000


class Builtin(NamedTuple):
    target: str
    task: Literal["classification", "regression"]
    load: Callable[[], pd.DataFrame]


def find_builtin(path: str) -> Builtin:
    name = path.removeprefix(PREFIX).lower().replace("-", "_")
    if name not in BUILTINS:
        raise SweepsError(f"There is no built-in table {name!r}. {suggest(name, BUILTINS)}")
    return BUILTINS[name]


def _digits() -> pd.DataFrame:
    from sklearn.datasets import load_digits

    digits = load_digits()
    return pd.DataFrame(digits.data, columns=digits.feature_names).assign(digit=digits.target)


def _breast_cancer() -> pd.DataFrame:
    from sklearn.datasets import load_breast_cancer

    cancer = load_breast_cancer()
    return pd.DataFrame(cancer.data, columns=cancer.feature_names).assign(
        diagnosis=cancer.target_names[cancer.target]
    )


def _diabetes() -> pd.DataFrame:
    from sklearn.datasets import load_diabetes

    diabetes = load_diabetes(scaled=False)
    return pd.DataFrame(diabetes.data, columns=diabetes.feature_names).assign(progression=diabetes.target)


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
    "digits": Builtin("digit", "classification", _digits),
    "breast_cancer": Builtin("diagnosis", "classification", _breast_cancer),
    "diabetes": Builtin("progression", "regression", _diabetes),
    "xor": Builtin("y", "classification", _xor),
    "donut": Builtin("y", "classification", _donut),
    "saddle": Builtin("y", "regression", _saddle),
    "moons": Builtin("y", "classification", _moons),
}
