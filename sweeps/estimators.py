"""scikit-learn estimators that run a study in `fit`."""

from collections.abc import Callable
from numbers import Integral
from tempfile import TemporaryDirectory
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.model_selection import check_cv
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from nncore.arrays import Array
from sweeps.api import run
from sweeps.errors import option_style
from sweeps.model.predictions import Predictions

Splits = list[tuple[Array, Array]]  # training and dev indices

PARAMETERS = {"seed": "random_state", "weight": "sample_weight", "group": "groups"}  # by the name in `run`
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
    cv : int, splitter or list of pairs
        Folds as scikit-learn takes them. It overrules `folds`.
    metric : str or callable, default "log_loss" or "rmse"
        What the model is chosen for, as in `sweeps.run`.
    workers : int
        How many processes train. By default, or with -1, there is one per core.
    random_state : int or RandomState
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
        cv: Any = None,
        metric: str | Callable[..., float] | None = None,
        workers: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.trials, self.time, self.preset, self.space = trials, time, preset, space
        self.folds, self.cv, self.metric = folds, cv, metric
        self.workers, self.random_state = workers, random_state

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

    def _search(
        self, X: Any, y: Array, weights: Any, groups: Any, task: Literal["classification", "regression"]
    ) -> Self:
        frame = self._to_frame(X, reset=True)
        check_consistent_length(frame, y, groups)
        if len(y) == 1:
            raise ValueError("Cannot cross-validate on 1 sample.")
        options = self.get_params(deep=False) | {
            "task": task,
            "test_fraction": 0,
            "track": False,
            "progress": False,
        }
        cv, seed = options.pop("cv"), options.pop("random_state")
        splits = None if isinstance(cv, Integral | None) else list(check_cv(cv).split(X, y, groups))
        weights = _checked_weights(weights, len(y))
        rows, weights, splits = (
            _merge_copies(frame, y, weights, splits) if splits else (weights > 0, weights[weights > 0], None)
        )
        options |= {
            "seed": seed.randint(2**31 - 1) if isinstance(seed, np.random.RandomState) else seed,
            "folds": splits or cv or self.folds,
            "weight": None if (weights == 1).all() else weights,
            "group": None if groups is None else np.asarray(groups)[rows],
            "kinds": dict.fromkeys(frame.select_dtypes("number"), "number"),  # never identifiers
        }
        spell, names = option_style.get(), PARAMETERS | ({} if cv is None else {"folds": "cv"})
        style = option_style.set(lambda name, value: spell(names.get(name, name), value))
        try:
            with TemporaryDirectory() as folder:
                study = run(frame.iloc[rows], y[rows], directory=folder, **options)
                self.model_, self.leaderboard_ = study.model, study.leaderboard()
                self.expected_error_ = study.summary()["expected_error"]
        finally:
            option_style.reset(style)
        return self

    def _predictions(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        class_numbers = np.array(self.model_.metadata.table.classes, int)
        return pd.concat(Predictions(self.model_, class_numbers).of(self._to_frame(X, reset=False)))


class SweepClassifier(ClassifierMixin, _SweepEstimator):  # type: ignore[misc]
    """A classifier that searches for neural networks by cross-validation, and combines the best."""

    __doc__ += "\n" + SHARED_DOC.replace("ESTIMATOR", "SweepClassifier")

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Runs the search on the rows `X` and their labels `y`. No split divides any of the `groups`."""
        y = validate_data(self, y=y)
        check_classification_targets(y)
        self.classes_, class_numbers = np.unique(y, return_inverse=True)
        return self._search(X, class_numbers, sample_weight, groups, "classification")

    def predict_proba(self, X: Any) -> Array:
        """Each row's probability of each class, in the order of `classes_`."""
        predicted = self._predictions(X)
        names = [f"p_{number}" for number in range(len(self.classes_))]
        return predicted.reindex(columns=names, fill_value=0.0).to_numpy(
            copy=True
        )  # a class may have had no weight

    def predict(self, X: Any) -> Array:
        """Each row's class: the likeliest, unless the metric has a decision rule of its own."""
        class_numbers = self._predictions(X)["prediction"].to_numpy()
        return np.asarray(self.classes_[class_numbers])


class SweepRegressor(RegressorMixin, _SweepEstimator):  # type: ignore[misc]
    """A regressor that searches for neural networks by cross-validation, and combines the best."""

    __doc__ += "\n" + SHARED_DOC.replace("ESTIMATOR", "SweepRegressor")

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Runs the search on the rows `X` and their values `y`. No split divides any of the `groups`."""
        return self._search(X, validate_data(self, y=y, y_numeric=True), sample_weight, groups, "regression")

    def predict(self, X: Any) -> Array:
        """Each row's predicted value."""
        return self._predictions(X)["prediction"].to_numpy(copy=True)


def _checked_weights(weights: Any, rows: int) -> Array:
    weights = np.ones(rows) if weights is None else check_array(weights, ensure_2d=False, dtype=float)
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has the shape {weights.shape}, and there are {rows} rows.")
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must not be negative, and not all of the weights may be zero.")
    return np.asarray(weights)


def _merge_copies(
    frame: pd.DataFrame, y: Array, weights: Array, splits: Splits
) -> tuple[Array, Array, Splits]:
    """The rows to keep, with their weights and splits. Equal rows that share every fold become one.

    They are sorted too, so that a weight of 2 gives the very model that two copies of the row give.
    """
    roles = np.zeros((len(y), len(splits)), np.int8)
    for role, (train, dev) in zip(roles.T, splits, strict=True):
        role[train] += 1
        role[dev] += 2
    rows = np.flatnonzero(weights)
    keys = pd.util.hash_pandas_object(
        pd.concat([frame.reset_index(drop=True), pd.DataFrame(roles)], axis=1).assign(y=y), index=False
    )
    _, first, inverse = np.unique(keys.to_numpy()[rows], return_index=True, return_inverse=True)
    if len(first) < len(rows) / 2:  # a table of few distinct rows would get too few steps of training
        first = inverse = np.arange(len(rows))
    splits = [(np.flatnonzero(role % 2), np.flatnonzero(role // 2)) for role in roles[rows[first]].T]
    return rows[first], np.bincount(inverse, weights[rows]), splits
