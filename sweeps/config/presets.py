"""Presets: what is searched when the study file does not say, and which recipes are tried first."""

from collections.abc import Callable
from typing import Any, NamedTuple

from sweeps.config.space import Choices, Dimension, Params, Range, Space

MAX_EMBEDDED_NUMBERS = 150  # beyond this, embeddings cost more than they give


class TableShape(NamedTuple):
    """What a preset scales its values by."""

    rows: int  # that a fold trains on
    numbers: int  # numeric features
    is_image: bool
    is_regression: bool = False
    is_skewed: bool = False  # whether the target is never negative, and has a long right tail

    def epochs(self, factor: float) -> int:
        """The typical number of epochs, times `factor`. More rows need fewer passes."""
        return max(2, round(factor * min(80, 16 * (12_000 / self.rows) ** 0.4)))

    @property
    def batch(self) -> int:
        return 1024 if self.rows > 100_000 else 512 if self.rows > 8000 else 256 if self.rows > 1500 else 128

    @property
    def bins(self) -> int:
        return min(64, max(16, 480 // max(1, self.numbers)))


class Hyperparameter(NamedTuple):
    dimension: Dimension
    typical: Any  # what the portfolio starts from, and what a grid uses for a key that it does not list


def span(low: float, high: float, typical: float, *, log: bool = False) -> Hyperparameter:
    return Hyperparameter(Range(low, high, log), typical)


def one_of(*choices: Any) -> Hyperparameter:
    """The first choice is the typical one."""
    return Hyperparameter(Choices(choices), choices[0])


class Preset(NamedTuple):
    hyperparameters: dict[str, Hyperparameter]
    portfolio: tuple[Params, ...] = ()  # the first recipes to try, as changes to the typical one
    max_changes: int | None = None  # how many keys of a leading trial a sample may change

    @property
    def space(self) -> Space:
        return {key: each.dimension for key, each in self.hyperparameters.items()}

    @property
    def typical(self) -> Params:
        return {key: each.typical for key, each in self.hyperparameters.items()}


def plain(shape: TableShape) -> Preset:
    """The textbook network: standardised inputs, Adam at a constant rate, and L2."""
    return Preset(
        {
            "learning_rate": span(1e-4, 1e-1, typical=1e-3, log=True),
            "lambda": span(1e-4, 10.0, typical=0.0, log=True),
            "width": span(16, 256, typical=64, log=True),
            "depth": span(1, 3, typical=1),
            "activation": one_of("relu", "tanh"),
            "dropout": span(0.0, 0.5, typical=0.0),
            "epochs": one_of(40),
            "batch_size": one_of(128),
        }
    )


def tuned(shape: TableShape) -> Preset:
    """A modern network. Its values were chosen by cross-validation on 22 tables."""
    keys = {
        "learning_rate": span(5e-3, 8e-2, typical=0.025, log=True),
        "lambda": span(0.03, 1.0, typical=0.16, log=True),
        "width": span(32, 256, typical=128, log=True),
        "depth": span(1, 3, typical=2),
        "activation": one_of("relu", "selu", "gelu"),
        "dropout": span(0.0, 0.4, typical=0.1),
        "input_dropout": span(0.0, 0.2, typical=0.0),
        "scale_decay": span(0.05, 4.0, typical=0.3, log=True),
        "epochs": span(shape.epochs(0.3), max(3, shape.epochs(3)), typical=shape.epochs(1), log=True),
        "batch_size": one_of(shape.batch, shape.batch // 2),
        "scaling": one_of("robust"),
        "feature_scale": one_of(True),
        "penalty": one_of("decay"),
        "dropout_fades": one_of(True),
        "optimizer": one_of("soap"),
        "beta2": one_of(0.99),
        "schedule": one_of("linear"),
    }
    if shape.numbers:
        keys["noise"] = one_of(0.0, 0.05, 0.15)
    if shape.is_image:
        keys["shift"] = span(0.0, 0.15, typical=0.06)
        keys["zoom"] = span(0.0, 0.2, typical=0.08)
        keys["rotation"] = span(0.0, 20.0, typical=8.0)
    elif 0 < shape.numbers <= MAX_EMBEDDED_NUMBERS:
        keys["embedding"] = one_of("piecewise", "periodic")
        keys["embedding_decay"] = one_of(0.5, 1.5)
        keys["bins"] = one_of(shape.bins, shape.bins * 3 // 2)
        keys["targeted_bins"] = one_of(0.6, 0.0)
        keys["sharp_bins"] = one_of(False, True)
    portfolio = _portfolio(shape)
    if shape.is_regression:
        keys["linear_trend"] = one_of(True)
    if shape.is_skewed:
        keys["log_target"] = one_of(False, True)
        portfolio = tuple(each | {"log_target": index % 2 == 0} for index, each in enumerate(portfolio))
    return Preset(keys, portfolio, max_changes=5)


def _portfolio(shape: TableShape) -> tuple[Params, ...]:
    """Each recipe suits tables on which the earlier ones do poorly. They are ordered by gain per second."""
    epochs, half_batch = shape.epochs, shape.batch // 2
    small = {"width": 64, "scale_decay": 1.0, "epochs": epochs(0.6)}
    cautious = {"width": 64, "lambda": 0.4, "epochs": epochs(0.4)}  # for a noisy target
    aggressive = {"learning_rate": 0.04, "lambda": 0.1, "dropout": 0.0}  # for one with almost no noise
    sharp = {"sharp_bins": True, "bins": shape.bins * 3 // 2}  # for one that is ruled by thresholds
    long = {"batch_size": half_batch, "epochs": epochs(2)}
    return (
        small | {"width": 32, "depth": 1, "epochs": epochs(0.4)},
        {},
        small | sharp,
        aggressive | {"depth": 3, "noise": 0.05, "input_dropout": 0.05, "scale_decay": 1.0},
        sharp | {"depth": 3, "dropout": 0.2, "embedding_decay": 1.5, "epochs": epochs(1.5)},
        cautious
        | {"embedding": "periodic", "activation": "selu", "learning_rate": 0.012, "scale_decay": 1.0},
        small | {"input_dropout": 0.1},
        long | {"learning_rate": 0.015, "lambda": 0.4, "scale_decay": 0.05},
        cautious | {"activation": "gelu", "dropout": 0.3, "scale_decay": 4.0},
        {"width": 64, "dropout": 0.3, "lambda": 0.1, "targeted_bins": 0.0, "epochs": epochs(2)},
        {"width": 256, "depth": 1, "scale_decay": 1.0, "input_dropout": 0.05, "batch_size": half_batch},
        aggressive | {"embedding": "periodic", "noise": 0.15, "epochs": epochs(1.5)},
    )


PRESETS: dict[str, Callable[[TableShape], Preset]] = {"plain": plain, "tuned": tuned}
