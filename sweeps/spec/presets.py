"""Presets: what is searched when the study file does not say, and which recipes are tried first."""

from collections.abc import Callable
from typing import Any, NamedTuple

from sweeps.spec.space import Params, Space

MOST_EMBEDDED_NUMBERS = 150  # beyond this, embeddings cost more than they give


class Size(NamedTuple):
    rows: int  # that a fold trains on
    numbers: int
    is_image: bool


class Preset(NamedTuple):
    space: Space
    typical: Params  # one value for each searched key; a grid uses it for the keys that it does not list
    openings: tuple[Params, ...] = ()  # changes to the typical recipe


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
    def epochs(effort: float) -> int:
        return max(1, round(effort * min(100, 16 * (12_000 / size.rows) ** 0.4)))

    embeddings = ["piecewise", "periodic", "none"] if 0 < size.numbers <= MOST_EMBEDDED_NUMBERS else ["none"]
    space = {
        "learning_rate": span(2e-3, 8e-2, log=True),
        "lambda": span(1e-2, 2.0, log=True),
        "width": span(32, 256, log=True),
        "depth": span(1, 4),
        "activation": ["relu", "selu", "gelu"],
        "dropout": span(0.0, 0.5),
        "embedding": embeddings,
        "epochs": span(epochs(0.12), epochs(3), log=True),
        "batch_size": [512 if size.rows > 8000 else 256 if size.rows > 1500 else 64],
        "optimizer": ["soap", "adam"],
        "scaling": ["robust"],
        "schedule": ["linear"],
        "penalty": ["decay"],
        "beta2": [0.99],
    }
    typical = {
        "learning_rate": 0.02,
        "lambda": 0.2,
        "width": 128,
        "depth": 2,
        "activation": "relu",
        "dropout": 0.1,
    }
    typical |= {"embedding": "piecewise", "epochs": epochs(1), "optimizer": "soap"}
    return Preset(space, typical, ({"width": 32, "epochs": epochs(0.25)}, {}, {"embedding": "periodic"}))


PRESETS: dict[str, Callable[[Size], Preset]] = {"plain": plain, "tuned": tuned}
