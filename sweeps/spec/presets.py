"""Presets: what is searched when the study file does not say, and which recipes are tried first."""

from collections.abc import Callable
from typing import Any, NamedTuple

from sweeps.spec.space import Params, Space

MOST_EMBEDDED_NUMBERS = 150  # beyond this, embeddings cost more than they give

MODERN = {
    "scaling": "robust",
    "feature_scale": True,
    "penalty": "decay",
    "dropout_fades": True,
    "optimizer": "soap",
    "beta2": 0.99,
    "schedule": "linear",
}


class Size(NamedTuple):
    rows: int  # that a fold trains on
    numbers: int
    is_image: bool


class Preset(NamedTuple):
    space: Space
    typical: Params  # one value for each searched key; a grid uses it for the keys that it does not list
    openings: tuple[Params, ...] = ()  # changes to the typical recipe
    most_changes: int | None = None  # of the keys in which a sample differs from a leading trial


def span(low: float, high: float, *, log: bool = False) -> dict[str, Any]:
    return {"low": low, "high": high, "log": log}


def plain(size: Size) -> Preset:
    """The textbook network: standardised inputs, Adam at a constant rate, and L2."""
    return Preset(
        space={
            "learning_rate": span(1e-4, 1e-1, log=True),
            "lambda": span(1e-4, 10.0, log=True),
            "width": span(16, 256, log=True),
            "depth": span(1, 3),
            "activation": ["relu", "tanh"],
            "dropout": span(0.0, 0.5),
            "epochs": [40],
            "batch_size": [128],
        },
        typical={
            "learning_rate": 1e-3,
            "lambda": 0.0,
            "width": 64,
            "depth": 1,
            "activation": "relu",
            "dropout": 0.0,
        },
    )


def tuned(size: Size) -> Preset:
    """A modern network. Its openings cover for each other, by cross-validation on 22 tables."""

    def epochs(effort: float) -> int:
        return max(2, round(effort * min(80, 16 * (12_000 / size.rows) ** 0.4)))

    batch = 1024 if size.rows > 100_000 else 512 if size.rows > 8000 else 256 if size.rows > 1500 else 128
    embedded = 0 < size.numbers <= MOST_EMBEDDED_NUMBERS and not size.is_image
    bins = min(64, max(16, 480 // max(1, size.numbers)))
    space = {
        "learning_rate": span(5e-3, 8e-2, log=True),
        "lambda": span(0.03, 1.0, log=True),
        "width": span(32, 256, log=True),
        "depth": span(1, 3),
        "activation": ["relu", "selu", "gelu"],
        "dropout": span(0.0, 0.4),
        "input_dropout": span(0.0, 0.2),
        "embedding": ["piecewise", "periodic"] if embedded else ["none"],
        "bins": [bins, bins * 3 // 2] if embedded else [bins],
        "sharp_bins": [False, True] if embedded else [False],
        "embedding_decay": [0.5, 1.5] if embedded else [0.5],
        "targeted_bins": [0.6, 0.0] if embedded else [0.0],
        "scale_decay": span(0.05, 4.0, log=True),
        "noise": [0.0, 0.05, 0.15] if size.numbers else [0.0],
        "epochs": span(epochs(0.3), epochs(3), log=True),
        "batch_size": [batch, batch // 2],
        **{key: [value] for key, value in MODERN.items()},
    }
    typical = {
        "learning_rate": 0.025,
        "lambda": 0.16,
        "width": 128,
        "depth": 2,
        "activation": "relu",
        "dropout": 0.1,
        "input_dropout": 0.0,
        "bins": bins,
        "sharp_bins": False,
        "embedding_decay": 0.5,
        "batch_size": batch,
    }
    typical |= {
        "embedding": "piecewise",
        "targeted_bins": 0.6,
        "scale_decay": 0.3,
        "noise": 0.0,
        "epochs": epochs(1),
    }
    if size.is_image:
        space |= {"shift": span(0.0, 0.15), "zoom": span(0.0, 0.2), "rotation": span(0.0, 20.0)}
        typical |= {"shift": 0.06, "zoom": 0.08, "rotation": 8.0}
    timid = {"width": 64, "lambda": 0.4, "epochs": epochs(0.4)}  # for noisy tables
    bold = {
        "learning_rate": 0.04,
        "lambda": 0.1,
        "dropout": 0.0,
    }  # for tables whose target is all but certain
    sharp = {"sharp_bins": True, "bins": bins * 3 // 2}  # for tables ruled by thresholds
    small = {"width": 64, "scale_decay": 1.0, "epochs": epochs(0.6)}
    patient = {"batch_size": batch // 2, "epochs": epochs(2)}
    openings: tuple[Params, ...] = (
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
        {"width": 256, "depth": 1, "scale_decay": 1.0, "input_dropout": 0.05, "batch_size": batch // 2},
        bold | {"embedding": "periodic", "noise": 0.15, "epochs": epochs(1.5)},
    )
    return Preset(space, typical, openings, most_changes=5)


PRESETS: dict[str, Callable[[Size], Preset]] = {"plain": plain, "tuned": tuned}
