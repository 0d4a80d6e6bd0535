"""The best neural network for a table, an honest error, and the reason it is not better.

>>> study = sweeps.run("wine.csv", target="grape", time="60s")
>>> sweeps.load("wine").predict("new.csv")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sweeps.errors import SweepsError

if TYPE_CHECKING:
    from sweeps.api import Study, delete, load, rename, run
    from sweeps.estimators import SweepClassifier, SweepRegressor

__all__ = ["Study", "SweepClassifier", "SweepRegressor", "SweepsError", "delete", "load", "rename", "run"]


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    """Imports on first use: workers and `sweeps --help` pass through this file and must start at once."""
    if name not in __all__:
        raise AttributeError(f"module 'sweeps' has no attribute {name!r}")
    return getattr(import_module("sweeps.estimators" if name.startswith("Sweep") else "sweeps.api"), name)
