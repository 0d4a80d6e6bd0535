"""scikit-learn estimators over `sweeps.run`."""

from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_consistent_length
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from nncore.arrays import Array
from sweeps.api import run
from sweeps.model.predictions import predictions

TARGET = "target"


class _Sweep(BaseEstimator):  # type: ignore[misc]
    """The parameters are the study file's keys. A fit leaves no files; its trials are in `leaderboard_`."""

    def __init__(
        self,
        *,
        trials: int | None = None,
        time: float | str | None = None,
        preset: str = "tuned",
        space: dict[str, Any] | None = None,
        folds: int | None = None,
        metric: str | None = None,
        workers: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.trials, self.time, self.preset, self.space = trials, time, preset, space
        self.folds, self.metric, self.workers, self.random_state = folds, metric, workers, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _frame(self, X: Any, *, reset: bool) -> pd.DataFrame:
        """A DataFrame keeps its text and date columns. Anything else must be numbers."""
        is_frame = isinstance(X, pd.DataFrame)
        checks = {"skip_check_array": True} if is_frame else {"ensure_all_finite": "allow-nan"}
        frame = pd.DataFrame(validate_data(self, X, reset=reset, **checks))
        names = getattr(self, "feature_names_in_", range(frame.shape[1]))
        return frame.set_axis([f"x:{name}" for name in names], axis=1)

    def _checked_target(self, y: Any, **checks: Any) -> Array:
        return np.asarray(validate_data(self, y=y, **checks))

    def _search(self, X: Any, y: Array, task: str) -> Self:
        frame = self._frame(X, reset=True)
        check_consistent_length(frame, y)
        if len(y) == 1:
            raise ValueError("Cannot cross-validate on 1 sample.")
        options = self.get_params()
        options["seed"] = options.pop("random_state")
        kinds = dict.fromkeys(frame.select_dtypes("number"), "number")  # the caller has chosen the features
        with TemporaryDirectory() as folder:
            rows = frame.assign(**{TARGET: y})
            study = run(
                rows,
                directory=folder,
                target=TARGET,
                task=task,
                test_fraction=0,
                kinds=kinds,
                track=False,
                **options,
            )
            self.model_, self.leaderboard_ = study.model, study.leaderboard()
            self.expected_error_ = study.summary()["expected_error"]
        return self

    def _predictions(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        numbers = np.arange(len(self.model_.metadata.table.classes))
        return pd.concat(predictions(self.model_, self._frame(X, reset=False), numbers))


class SweepClassifier(ClassifierMixin, _Sweep):  # type: ignore[misc]
    def fit(self, X: Any, y: Any) -> Self:
        y = self._checked_target(y)
        check_classification_targets(y)
        self.classes_, numbers = np.unique(y, return_inverse=True)
        return self._search(X, numbers, "classification")

    def predict_proba(self, X: Any) -> Array:
        return self._predictions(X)[[f"p_{number}" for number in range(len(self.classes_))]].to_numpy(
            copy=True
        )

    def predict(self, X: Any) -> Array:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])


class SweepRegressor(RegressorMixin, _Sweep):  # type: ignore[misc]
    def fit(self, X: Any, y: Any) -> Self:
        return self._search(X, self._checked_target(y, y_numeric=True), "regression")

    def predict(self, X: Any) -> Array:
        return self._predictions(X)["prediction"].to_numpy(copy=True)
