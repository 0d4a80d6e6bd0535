"""Every hyperparameter of a network and of its training."""

from dataclasses import dataclass, field
from typing import Any, Literal


def _within(default: float, low: float, high: float) -> Any:
    return field(default=default, metadata={"limits": (low, high)})


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The defaults are the textbook network. docs/study-file.md explains each field."""

    hidden: tuple[int, ...] = (64,)
    activation: str = "relu"
    init: Literal["auto", "he", "xavier", "zeros", "large"] = "auto"
    dropout: float = _within(0.0, 0, 0.95)
    input_dropout: float = _within(0.0, 0, 0.95)
    dropout_fades: bool = False

    scaling: Literal["standard", "robust", "none"] = "standard"
    feature_scale: bool = False
    scale_decay: float = _within(0.0, 0, 100)
    embedding: Literal["none", "periodic", "piecewise"] = "none"
    embedding_size: int = _within(4, 1, 64)
    embedding_decay: float = _within(0.0, 0, 100)
    bins: int = _within(32, 1, 256)
    targeted_bins: float = _within(0.6, 0, 0.9)
    sharp_bins: bool = False
    waves: int = _within(12, 1, 256)
    frequency: float = _within(0.1, 1e-4, 1e3)

    lambda_: float = _within(0.0, 0, 1e9)
    penalty: Literal["l2", "l1", "decay"] = "l2"
    penalty_per_weight: bool = False

    optimizer: Literal["sgd", "momentum", "adam", "soap"] = "adam"
    learning_rate: float = _within(1e-3, 1e-12, 1e6)
    beta1: float = _within(0.9, 0, 0.9999)
    beta2: float = _within(0.999, 0, 0.999999)
    schedule: Literal["constant", "linear", "cosine"] = "constant"
    epochs: int = _within(40, 1, 1_000_000)
    batch_size: int = _within(128, 0, 10**9)  # 0 is the full batch
    patience: int = _within(0, 0, 1_000_000)  # 0 never stops early
    seed: int = _within(0, 0, 2**63 - 1)

    noise: float = _within(0.0, 0, 10)
    mirror: bool = False
    shift: float = _within(0.0, 0, 0.5)
    zoom: float = _within(0.0, 0, 0.5)
    rotation: float = _within(0.0, 0, 180)
