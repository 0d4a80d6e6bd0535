"""Tables that need no download."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweeps.errors import SweepsError, suggest

PREFIX = "builtin:"
GENERATED_ROWS = 1_000

Columns = dict[str, NDArray[Any]]


class Builtin(NamedTuple):
    target: str
    task: Literal["classification", "regression"]
    columns: Callable[[], Columns]


def find_builtin(path: str) -> Builtin:
    name = path.removeprefix(PREFIX).lower().replace("-", "_")
    if name not in BUILTINS:
        raise SweepsError(f"There is no built-in table {name!r}. {suggest(name, BUILTINS)}")
    return BUILTINS[name]


def _bundled(file: str, **options: Any) -> NDArray[np.float64]:
    """One of scikit-learn's data files. Importing its loaders would take longer than a small study."""
    spec = find_spec("sklearn")
    assert spec is not None and spec.origin is not None
    return np.loadtxt(Path(spec.origin).parent / "datasets" / "data" / file, **options)


def _digits() -> Columns:
    *pixels, digit = _bundled("digits.csv.gz", delimiter=",").T
    names = [f"pixel_{row}_{column}" for row in range(8) for column in range(8)]
    return dict(zip(names, pixels, strict=True)) | {"digit": digit.astype(int)}


def _breast_cancer() -> Columns:
    *features, is_benign = _bundled("breast_cancer.csv", delimiter=",", skiprows=1).T
    measures = (
        *("radius", "texture", "perimeter", "area", "smoothness", "compactness", "concavity"),
        *("concave points", "symmetry", "fractal dimension"),
    )
    names = [form.format(measure) for form in ("mean {}", "{} error", "worst {}") for measure in measures]
    return dict(zip(names, features, strict=True)) | {"diagnosis": np.where(is_benign, "benign", "malignant")}


def _diabetes() -> Columns:
    names = ("age", "sex", "bmi", "bp", "s1", "s2", "s3", "s4", "s5", "s6")
    features = dict(zip(names, _bundled("diabetes_data_raw.csv.gz").T, strict=True))
    return features | {"progression": _bundled("diabetes_target.csv.gz")}


def _xor() -> Columns:
    x1, x2 = np.random.default_rng(0).uniform(-1, 1, (2, GENERATED_ROWS))
    return {"x1": x1, "x2": x2, "y": ((x1 > 0) ^ (x2 > 0)).astype(int)}


def _donut() -> Columns:
    """Rings of radius 5 and 10, with unit noise."""
    rng = np.random.default_rng(0)
    y = rng.permutation(GENERATED_ROWS) % 2
    radius, angle = rng.normal(5 + 5 * y), rng.uniform(0, 2 * np.pi, GENERATED_ROWS)
    return {"x1": radius * np.cos(angle), "x2": radius * np.sin(angle), "y": y}


def _saddle() -> Columns:
    x1, x2 = np.random.default_rng(0).uniform(-2, 2, (2, GENERATED_ROWS))
    return {"x1": x1, "x2": x2, "y": x1 * x2}


def _moons() -> Columns:
    """Two interleaved half circles, with noise 0.2."""
    rng = np.random.default_rng(0)
    y = rng.permutation(GENERATED_ROWS) % 2
    angle, side = rng.uniform(0, np.pi, GENERATED_ROWS), 1 - 2 * y
    x1, x2 = rng.normal(np.array([y + side * np.cos(angle), y / 2 + side * np.sin(angle)]), 0.2)
    return {"x1": x1, "x2": x2, "y": y}


BUILTINS = {
    "digits": Builtin("digit", "classification", _digits),
    "breast_cancer": Builtin("diagnosis", "classification", _breast_cancer),
    "diabetes": Builtin("progression", "regression", _diabetes),
    "xor": Builtin("y", "classification", _xor),
    "donut": Builtin("y", "classification", _donut),
    "saddle": Builtin("y", "regression", _saddle),
    "moons": Builtin("y", "classification", _moons),
}
