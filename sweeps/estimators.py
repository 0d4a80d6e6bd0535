"""scikit-learn estimators that run a study in `fit`."""

from collections.abc import Callable
from tempfile import TemporaryDirectory
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_consistent_length
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from nncore.arrays import Array
from sweeps.api import run
from sweeps.errors import option_style
from sweeps.model.predictions import predictions

TARGET = "target"
SHARED_DOC = """
    It uses every row that it is given, and leaves no files.

    Parameters
    ----------
    trials : int, default 30
        How many recipes to try.
    time : float or str
        The wall time of `fit`, in seconds or as `"60s"`, `"10m"` or `"2h"`. Alone, it lifts `trials`.
    preset : {"tuned", "plain"}
        Fills in what `space` leaves out. `"plain"` is the textbook network.
    space : dict
        For each hyperparameter, a value, a list of choices, or a range as a dict of `low`, `high` and `log`.
    folds : int, default 5
        The folds of cross-validation.
    metric : str or callable, default "log_loss" or "rmse"
        What the model is chosen for, as in `sweeps.run`.
    workers : int
        How many processes train. By default there is one per core.
    random_state : int
        Seeds the folds, the search and the weights.

    Attributes
    ----------
    leaderboard_ : DataFrame
        One row per trial, the best first.
    expected_error_ : float
        The error to expect on new rows, in the metric.

    Examples
    --------
    >>> model = ESTIMATOR(time="60s").fit(X_train, y_train)
    >>> model.predict(X_test)
"""


class _SweepEstimator(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        *,
        trials: int | None = None,
        time: float | str | None = None,
        preset: Literal["tuned", "plain"] = "tuned",
        space: dict[str, Any] | None = None,
        folds: int | None = None,
        metric: str | Callable[..., float] | None = None,
        workers: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.trials, self.time, self.preset, self.space = trials, time, preset, space
        self.folds, self.metric, self.workers, self.random_state = folds, metric, workers, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _to_frame(self, X: Any, *, reset: bool) -> pd.DataFrame:
        """A DataFrame keeps its text and date columns. Anything else must be numbers."""
        is_frame = isinstance(X, pd.DataFrame)
        checks = {"skip_check_array": True} if is_frame else {"ensure_all_finite": "allow-nan"}
        frame = pd.DataFrame(validate_data(self, X, reset=reset, **checks))
        names = getattr(self, "feature_names_in_", range(frame.shape[1]))
        return frame.set_axis([f"x:{name}" for name in names], axis=1)

    def _search(self, X: Any, y: Array, task: Literal["classification", "regression"]) -> Self:
        frame = self._to_frame(X, reset=True)
        check_consistent_length(frame, y)
        if len(y) == 1:
            raise ValueError("Cannot cross-validate on 1 sample.")
        options = self.get_params() | {"target": TARGET, "task": task, "test_fraction": 0, "track": False}
        options["seed"] = options.pop("random_state")
        options["kinds"] = dict.fromkeys(frame.select_dtypes("number"), "number")  # never identifiers
        spell = option_style.get()
        style = option_style.set(lambda name, value: spell("random_state" if name == "seed" else name, value))
        try:
            with TemporaryDirectory() as folder:
                study = run(frame.assign(**{TARGET: y}), directory=folder, **options)
                self.model_, self.leaderboard_ = study.model, study.leaderboard()
                self.expected_error_ = study.summary()["expected_error"]
        finally:
            option_style.reset(style)
        return self

    def _predictions(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        class_numbers = np.arange(len(self.model_.metadata.table.classes))
        return pd.concat(predictions(self.model_, self._to_frame(X, reset=False), class_numbers))


class SweepClassifier(ClassifierMixin, _SweepEstimator):  # type: ignore[misc]
    """A classifier that searches for neural networks by cross-validation, and combines the best."""

    __doc__ += "\n" + SHARED_DOC.replace("ESTIMATOR", "SweepClassifier")

    def fit(self, X: Any, y: Any) -> Self:
        """Runs the search on the rows `X`, a DataFrame or an array, and their labels `y`."""
        y = validate_data(self, y=y)
        check_classification_targets(y)
        self.classes_, class_numbers = np.unique(y, return_inverse=True)
        return self._search(X, class_numbers, "classification")

    def predict_proba(self, X: Any) -> Array:
        """Each row's probability of each class, in the order of `classes_`."""
        predicted = self._predictions(X)
        return predicted[[f"p_{number}" for number in range(len(self.classes_))]].to_numpy(copy=True)

    def predict(self, X: Any) -> Array:
        """Each row's class: the likeliest, unless the metric has a decision rule of its own."""
        class_numbers = self._predictions(X)["prediction"].to_numpy()
        return np.asarray(self.classes_[class_numbers])


class SweepRegressor(RegressorMixin, _SweepEstimator):  # type: ignore[misc]
    """A regressor that searches for neural networks by cross-validation, and combines the best."""

    __doc__ += "\n" + SHARED_DOC.replace("ESTIMATOR", "SweepRegressor")

    def fit(self, X: Any, y: Any) -> Self:
        """Runs the search on the rows `X`, a DataFrame or an array, and their values `y`."""
        return self._search(X, validate_data(self, y=y, y_numeric=True), "regression")

    def predict(self, X: Any) -> Array:
        """Each row's predicted value."""
        return self._predictions(X)["prediction"].to_numpy(copy=True)
