"""Presets: what is searched when the study file does not say, and which recipes are tried first."""

from collections.abc import Callable
from typing import Any, NamedTuple

from sweeps.spec.space import Params, Space

MOST_EMBEDDED_NUMBERS = 150  # beyond this, embeddings cost more than they give


class Size(NamedTuple):
    rows: int  # that a fold trains on
    numbers: int
    is_image: bool

    def epochs(self, effort: float) -> int:
        """More rows need fewer passes."""
        return max(2, round(effort * min(80, 16 * (12_000 / self.rows) ** 0.4)))

    @property
    def batch(self) -> int:
        return 1024 if self.rows > 100_000 else 512 if self.rows > 8000 else 256 if self.rows > 1500 else 128

    @property
    def bins(self) -> int:
        return min(64, max(16, 480 // max(1, self.numbers)))


class Key(NamedTuple):
    dimension: Any
    typical: Any  # what openings start from, and what a grid uses if it does not list the key


def span(low: float, high: float, typical: float, *, log: bool = False) -> Key:
    return Key({"low": low, "high": high, "log": log}, typical)


def one_of(*choices: Any) -> Key:
    """The first is the typical one."""
    return Key(list(choices), choices[0])


class Preset(NamedTuple):
    keys: dict[str, Key]
    openings: tuple[Params, ...] = ()  # changes to the typical recipe
    most_changes: int | None = None  # of the keys in which a sample differs from a leading trial

    @property
    def space(self) -> Space:
        return {name: key.dimension for name, key in self.keys.items()}

    @property
    def typical(self) -> Params:
        return {name: key.typical for name, key in self.keys.items()}


def plain(size: Size) -> Preset:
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


def tuned(size: Size) -> Preset:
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
        "epochs": span(size.epochs(0.3), size.epochs(3), typical=size.epochs(1), log=True),
        "batch_size": one_of(size.batch, size.batch // 2),
        "scaling": one_of("robust"),
        "feature_scale": one_of(True),
        "penalty": one_of("decay"),
        "dropout_fades": one_of(True),
        "optimizer": one_of("soap"),
        "beta2": one_of(0.99),
        "schedule": one_of("linear"),
    }
    if size.numbers:
        keys["noise"] = one_of(0.0, 0.05, 0.15)
    if size.is_image:
        keys["shift"] = span(0.0, 0.15, typical=0.06)
        keys["zoom"] = span(0.0, 0.2, typical=0.08)
        keys["rotation"] = span(0.0, 20.0, typical=8.0)
    elif 0 < size.numbers <= MOST_EMBEDDED_NUMBERS:
        keys["embedding"] = one_of("piecewise", "periodic")
        keys["embedding_decay"] = one_of(0.5, 1.5)
        keys["bins"] = one_of(size.bins, size.bins * 3 // 2)
        keys["targeted_bins"] = one_of(0.6, 0.0)
        keys["sharp_bins"] = one_of(False, True)
    return Preset(keys, _openings(size), most_changes=5)


def _openings(size: Size) -> tuple[Params, ...]:
    """Each covers tables on which the ones before it do poorly. They go by gain per second."""
    epochs, half_batch = size.epochs, size.batch // 2
    small = {"width": 64, "scale_decay": 1.0, "epochs": epochs(0.6)}
    timid = {"width": 64, "lambda": 0.4, "epochs": epochs(0.4)}  # for a noisy target
    bold = {"learning_rate": 0.04, "lambda": 0.1, "dropout": 0.0}  # for one that is all but certain
    sharp = {"sharp_bins": True, "bins": size.bins * 3 // 2}  # for one that is ruled by thresholds
    patient = {"batch_size": half_batch, "epochs": epochs(2)}
    return (
        small | {"width": 32, "depth": 1, "epochs": epochs(0.4)},
        {},
        small | sharp,
        bold | {"depth": 3, "noise": 0.05, "input_dropout": 0.05, "scale_decay": 1.0},
        sharp | {"depth": 3, "dropout": 0.2, "embedding_decay": 1.5, "epochs": epochs(1.5)},
        timid | {"embedding": "periodic", "activation": "selu", "learning_rate": 0.012, "scale_decay": 1.0},
        small | {"input_dropout": 0.1},
        patient | {"learning_rate": 0.015, "lambda": 0.4, "scale_decay": 0.05},
        timid | {"activation": "gelu", "dropout": 0.3, "scale_decay": 4.0},
        {"width": 64, "dropout": 0.3, "lambda": 0.1, "targeted_bins": 0.0, "epochs": epochs(2)},
        {"width": 256, "depth": 1, "scale_decay": 1.0, "input_dropout": 0.05, "batch_size": half_batch},
        bold | {"embedding": "periodic", "noise": 0.15, "epochs": epochs(1.5)},
    )


PRESETS: dict[str, Callable[[Size], Preset]] = {"plain": plain, "tuned": tuned}
