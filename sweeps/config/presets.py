"""Presets: what is searched when the study file does not say, and which recipes are tried first."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from nncore.recipe import TARGET_ENCODINGS
from sweeps.config.space import Choices, Dimension, Params, Range, Space, is_radial

MAX_EMBEDDED_NUMBERS = 150  # beyond this, embeddings cost more than they give
MAX_SMALL_ROWS = 3000
PORTFOLIOS = Path(__file__).with_name("portfolios.json")  # by the table's size

RADIAL_KEYS = {  # the hyperparameters that act on a radial network
    *("learning_rate", "lambda", "width", "depth", "hidden", "activation", "dropout", "epochs", "seed"),
    *("bandwidth", "skip", "scaling", "target_encoding", "loss", "log_target", "linear_trend"),
}
EMBEDDING_KEYS = {  # and the embeddings that each acts on
    **dict.fromkeys(("embedding_size", "embedding_decay"), ("piecewise", "periodic")),
    **dict.fromkeys(("bins", "targeted_bins", "sharp_bins"), ("piecewise",)),
    **dict.fromkeys(("frequency", "waves"), ("periodic",)),
}


class TableShape(NamedTuple):
    """What a preset scales its values by."""

    rows: int  # that a fold trains on
    numbers: int  # numeric features
    is_image: bool
    is_regression: bool = False
    is_skewed: bool = False  # whether the target is never negative, and has a long right tail
    target_encodings: tuple[str, ...] = ("none",)  # those that give this table different inputs

    @property
    def size(self) -> str:
        return "small" if self.rows <= MAX_SMALL_ROWS else "large"

    def epochs(self, factor: float) -> int:
        """The typical number of epochs, times `factor`. More rows need fewer passes."""
        return max(2, round(factor * min(80, 16 * (12_000 / self.rows) ** 0.4)))

    @property
    def batch(self) -> int:
        return 1024 if self.rows > 100_000 else 512 if self.rows > 8000 else 256 if self.rows > 1500 else 128

    @property
    def bins(self) -> int:
        return min(64, max(16, 480 // max(1, self.numbers)))

    def scaled(self, entry: Params) -> Params:
        """A portfolio's entry, whose epochs, batch size and bins are multiples of the typical ones."""
        params = entry | {
            "epochs": entry["epochs"] if is_radial(entry) else self.epochs(entry["epochs"]),
            "batch_size": round(self.batch * entry.get("batch_size", 1)),
            "bins": round(self.bins * entry.get("bins", 1)),
        }
        lesser = TARGET_ENCODINGS[: TARGET_ENCODINGS.index(entry["target_encoding"]) + 1]
        params["target_encoding"] = [each for each in lesser if each in self.target_encodings][-1]
        if self.numbers > MAX_EMBEDDED_NUMBERS:
            params |= {"embedding": "none", "skip": False}
        if not self.is_skewed:
            params |= {"log_target": False, "loss": "squared"}
        return params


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
        },
        portfolio=(  # good trials at the start give the pruner something to compare with
            {"learning_rate": 5e-3, "lambda": 0.05, "width": 128, "depth": 2, "dropout": 0.15},
            {
                "learning_rate": 4e-3,
                "lambda": 0.02,
                "width": 64,
                "depth": 3,
                "dropout": 0.05,
                "activation": "tanh",
            },
        ),
    )


def tuned(shape: TableShape) -> Preset:
    """Modern networks of several kinds, and a portfolio that benchmarks/portfolio chose from them."""
    keys = {
        "learning_rate": span(5e-3, 8e-2, typical=0.025, log=True),
        "lambda": span(0.03, 1.5, typical=0.16, log=True),
        "width": span(32, 512, typical=128, log=True),
        "depth": span(1, 4, typical=2),
        "activation": one_of("relu", "selu", "gelu", "matern"),
        "dropout": span(0.0, 0.5, typical=0.1),
        "input_dropout": span(0.0, 0.3, typical=0.0),
        "scale_decay": span(0.05, 5.0, typical=0.3, log=True),
        "epochs": span(shape.epochs(0.25), max(3, shape.epochs(3.5)), typical=shape.epochs(1), log=True),
        "batch_size": one_of(shape.batch, shape.batch // 2),
        "bandwidth": span(0.3, 3.0, typical=1.0, log=True),
        "skip": one_of(False, True) if shape.numbers <= MAX_EMBEDDED_NUMBERS else one_of(False),
        "scaling": one_of("robust", "quantile") if shape.numbers else one_of("robust"),
        "target_encoding": one_of(*shape.target_encodings),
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
        keys["scaling"] = one_of("robust")
        keys["shift"] = span(0.0, 0.15, typical=0.06)
        keys["zoom"] = span(0.0, 0.2, typical=0.08)
        keys["rotation"] = span(0.0, 20.0, typical=8.0)
    elif 0 < shape.numbers <= MAX_EMBEDDED_NUMBERS:
        keys["embedding"] = one_of("piecewise", "periodic", "none")
        keys["embedding_size"] = one_of(4, 2, 8)
        keys["embedding_decay"] = span(0.2, 3.0, typical=0.5, log=True)
        keys["frequency"] = span(0.03, 3.0, typical=0.1, log=True)
        keys["bins"] = one_of(shape.bins, round(shape.bins * 1.5))
        keys["targeted_bins"] = one_of(0.6, 0.0)
        keys["sharp_bins"] = one_of(False, True)
    if shape.is_regression:
        keys["linear_trend"] = one_of(True)
    if shape.is_skewed:
        keys["log_target"] = one_of(False, True)
        keys["loss"] = one_of("squared", "poisson")
    portfolios = json.loads(PORTFOLIOS.read_text())
    return Preset(keys, tuple(map(shape.scaled, portfolios[shape.size])))


def is_active(key: str, params: Params) -> bool:
    """Whether this hyperparameter has any effect on a recipe with these values."""
    if is_radial(params):
        return key in RADIAL_KEYS
    embeddings = EMBEDDING_KEYS.get(key)
    return key != "bandwidth" and (not embeddings or params.get("embedding") in embeddings)


PRESETS: dict[str, Callable[[TableShape], Preset]] = {"plain": plain, "tuned": tuned}
