"""A user's own function as a metric."""

from collections.abc import Callable
from functools import partial
from math import inf

import cloudpickle

from nncore.arrays import Array
from sweeps.errors import SweepsError, option
from sweeps.evaluate.metrics import CUSTOM, Metric, probabilities


def custom_name(function: Callable[..., float]) -> str:
    """The name that a study stores in place of the function."""
    function = getattr(function, "func", function)  # of a partial
    return CUSTOM + getattr(function, "__name__", type(function).__name__)


def custom_metric(function: Callable[..., float], labels: Array, is_weighted: bool) -> Metric:
    """`labels` are the classes as the table has them, and none for a regression."""
    try:
        pickled = cloudpickle.dumps(function)  # by value, since workers cannot import a script or a notebook
    except Exception as error:
        raise SweepsError(f"{option('metric')} cannot be sent to the workers: {error}.") from error
    name = custom_name(function).removeprefix(CUSTOM)
    return Metric(name, len(labels) > 0, partial(_call, pickled, labels, is_weighted), is_vectorised=False)


def _call(pickled: bytes, labels: Array, is_weighted: bool, z: Array, y: Array, weights: Array) -> float:
    """Calls the function as scikit-learn calls its metrics."""
    z, y, weights = z[weights > 0].astype(float), y[weights > 0], weights[weights > 0]
    predicted = probabilities(z)[:, 1 if z.shape[1] == 1 else slice(None)] if len(labels) else z[:, 0]
    options = {"sample_weight": weights} if is_weighted else {}
    error = float(cloudpickle.loads(pickled)(labels[y] if len(labels) else y, predicted, **options))
    if not 0 <= error < inf:
        rule = "must return an error of 0 or more, lower being better"
        raise SweepsError(f"{option('metric')} {rule}; got {error}. For a score, return 1 − the score.")
    return error
