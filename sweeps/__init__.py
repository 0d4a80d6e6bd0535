"""The best neural network for a table, an honest error, and the reason it is not better.

>>> study = sweeps.run("wine.csv", target="grape", time="60s")
>>> sweeps.load("wine").predict("new.csv")
"""

# Workers and `sweeps --help` pass through this file, and must start at once.
from sweeps.errors import SweepsError
lazy from sweeps.api import Study, delete, load, rename, run
lazy from sweeps.estimators import SweepClassifier, SweepRegressor

__all__ = ["Study", "SweepClassifier", "SweepRegressor", "SweepsError", "delete", "load", "rename", "run"]
