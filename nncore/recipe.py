"""Every hyperparameter of a network and of its training, with the values that it may take."""

from collections.abc import Collection
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any, NamedTuple

from nncore.initializers import INITIALIZERS
from nncore.layers.activations import ACTIVATIONS
from nncore.losses import REGRESSION_LOSSES
from nncore.training.optimizers import OPTIMIZERS, SCHEDULES

MAX_WIDTH, MAX_DEPTH = 8192, 64
TARGET_ENCODINGS = "none", "levels", "values", "pairs", "triples"  # each encodes more than the one before


class Domain(NamedTuple):
    """The values that one hyperparameter may take: numbers within `limits`, or one of `choices`."""

    type: type
    limits: tuple[float, float] | None = None
    choices: Collection[Any] = ()

    def validate(self, name: str, value: Any) -> Any:
        """Returns the value as a plain Python one, or raises ValueError."""
        if self.type is tuple:
            if isinstance(value, list | tuple) and len(value) <= MAX_DEPTH:
                return tuple(WIDTH.validate("width", width) for width in value)
            rule = f"a list of up to {MAX_DEPTH} widths, as [128, 64]"
        elif self.limits:
            low, high = self.limits
            is_number = isinstance(value, Real) and not isinstance(value, bool)
            if is_number and low <= value <= high and self.type(value) == value:
                return self.type(value)
            rule = f"{'a whole number' if self.type is int else 'a number'} from {low:g} to {high:g}"
        elif isinstance(value, self.type) and value in self.choices:
            return value
        else:
            rule = "true or false" if self.type is bool else f"one of {', '.join(self.choices)}"
        raise ValueError(f"{name} must be {rule}; got {value!r}.")


WIDTH, DEPTH = Domain(int, (1, MAX_WIDTH)), Domain(int, (0, MAX_DEPTH))


def _number(default: float, low: float, high: float) -> Any:
    return field(default=default, metadata={"domain": Domain(type(default), (low, high))})


def _choice(default: str | bool, choices: Collection[Any] = (False, True)) -> Any:
    return field(default=default, metadata={"domain": Domain(type(default), choices=choices)})


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A network's shape and how it is trained. The defaults give the textbook network.

    A value outside its limits raises ValueError. docs/study-file.md explains the fields not listed here.

    Parameters
    ----------
    hidden : tuple of int, default=(64,)
        The width of each hidden layer. With none, the model is linear.
    activation : {"relu", "leaky_relu", "gelu", "selu", "tanh", "sigmoid", "matern"}, default="relu"
        "matern" makes a radial basis function network, which has one hidden layer.
    dropout : float, default=0
        The fraction of hidden units that each training step drops.
    lambda_ : float, default=0
        The strength of `penalty`, which is "l2", "l1" or "decay".
    optimizer : {"adam", "soap", "momentum", "sgd"}, default="adam"
    learning_rate : float, default=0.001
        The peak of `schedule`, which is "constant", "linear" or "cosine".
    epochs : int, default=40
    batch_size : int, default=128
        0 means all rows at once.
    patience : int, default=0
        Stop after this many epochs without improvement on a tenth of the rows. 0 never stops early.
    seed : int, default=0

    Examples
    --------
    >>> Recipe(hidden=(128, 64), activation="tanh", learning_rate=0.01).epochs
    40
    """

    hidden: tuple[int, ...] = field(default=(64,), metadata={"domain": Domain(tuple)})
    activation: str = _choice("relu", ACTIVATIONS)
    skip: bool = _choice(False)
    bandwidth: float = _number(1.0, 1e-3, 1e3)
    init: str = _choice("auto", ("auto", *INITIALIZERS))
    dropout: float = _number(0.0, 0, 0.95)
    input_dropout: float = _number(0.0, 0, 0.95)
    dropout_fades: bool = _choice(False)

    scaling: str = _choice("standard", ("standard", "robust", "quantile", "none"))
    target_encoding: str = _choice("none", TARGET_ENCODINGS)
    log_target: bool = _choice(False)
    linear_trend: bool = _choice(False)
    feature_scale: bool = _choice(False)
    scale_decay: float = _number(0.0, 0, 100)
    embedding: str = _choice("none", ("none", "periodic", "piecewise"))
    embedding_size: int = _number(4, 1, 64)
    embedding_decay: float = _number(0.0, 0, 100)
    category_size: int = _number(8, 1, 256)
    bins: int = _number(32, 1, 256)
    targeted_bins: float = _number(0.6, 0, 0.9)
    sharp_bins: bool = _choice(False)
    waves: int = _number(12, 1, 256)
    frequency: float = _number(0.1, 1e-4, 1e3)

    loss: str = _choice("squared", REGRESSION_LOSSES)
    lambda_: float = _number(0.0, 0, 1e9)
    penalty: str = _choice("l2", ("l2", "l1", "decay"))
    penalty_per_weight: bool = _choice(False)

    optimizer: str = _choice("adam", OPTIMIZERS)
    learning_rate: float = _number(1e-3, 1e-12, 1e6)
    beta1: float = _number(0.9, 0, 0.9999)
    beta2: float = _number(0.999, 0, 0.999999)
    schedule: str = _choice("constant", SCHEDULES)
    epochs: int = _number(40, 1, 1_000_000)
    batch_size: int = _number(128, 0, 10**9)
    patience: int = _number(0, 0, 1_000_000)
    seed: int = _number(0, 0, 2**63 - 1)

    noise: float = _number(0.0, 0, 10)
    mirror: bool = _choice(False)
    shift: float = _number(0.0, 0, 0.5)
    zoom: float = _number(0.0, 0, 0.5)
    rotation: float = _number(0.0, 0, 180)

    def __post_init__(self) -> None:
        for name, domain in DOMAINS.items():
            object.__setattr__(self, name, domain.validate(name, getattr(self, name)))
        if self.is_radial and len(self.hidden) != 1:
            raise ValueError(f"A {self.activation} network has one hidden layer; got {self.hidden}.")

    @property
    def is_radial(self) -> bool:
        return ACTIVATIONS[self.activation].is_radial


DOMAINS: dict[str, Domain] = {each.name: each.metadata["domain"] for each in fields(Recipe)}
