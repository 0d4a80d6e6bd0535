"""The recipes that a portfolio is chosen from. Each goes by its number."""

from math import exp, log
from random import Random

from sweeps.config.space import Params

LONG_EVERY = 24  # one in this many trains for long, which only large tables with little noise repay
DRAWN = 150

# Random draws seldom get everything right at once. These join what did well in the draws.
MLP = {"activation": "relu", "learning_rate": 0.025, "scaling": "robust", "target_encoding": "levels"}
RADIAL = MLP | {"activation": "matern", "depth": 1, "dropout": 0.0, "lambda": 0.2, "skip": True, "epochs": 5}
SHARP, QUANTILE = {"sharp_bins": True, "bins": 1.5}, {"scaling": "quantile"}
DESIGNED: list[Params] = [
    MLP
    | QUANTILE
    | {"width": 96, "depth": 3, "lambda": 0.15, "dropout": 0.03, "epochs": 0.8, "batch_size": 0.5},
    MLP
    | SHARP
    | {
        "width": 96,
        "depth": 2,
        "lambda": 0.12,
        "dropout": 0.05,
        "epochs": 0.6,
        "target_encoding": "values",
        "learning_rate": 0.022,
    },
    MLP
    | SHARP
    | QUANTILE
    | {
        "width": 64,
        "depth": 2,
        "lambda": 0.2,
        "dropout": 0.1,
        "epochs": 0.5,
        "target_encoding": "pairs",
        "scale_decay": 1.0,
        "learning_rate": 0.023,
    },
    MLP
    | {
        "width": 128,
        "depth": 3,
        "lambda": 0.14,
        "dropout": 0.05,
        "epochs": 1.2,
        "batch_size": 0.5,
        "embedding": "periodic",
        "frequency": 0.5,
        "learning_rate": 0.027,
    },
    MLP
    | {
        "width": 128,
        "depth": 2,
        "lambda": 0.16,
        "dropout": 0.1,
        "epochs": 1,
        "log_target": True,
        "learning_rate": 0.024,
    },
    MLP
    | {
        "width": 64,
        "depth": 2,
        "lambda": 0.3,
        "dropout": 0.2,
        "epochs": 0.4,
        "target_encoding": "triples",
        "scale_decay": 1.0,
        "learning_rate": 0.028,
    },
    MLP
    | SHARP
    | {
        "width": 48,
        "depth": 2,
        "lambda": 0.1,
        "dropout": 0.0,
        "epochs": 1.2,
        "scale_decay": 0.15,
        "skip": True,
        "learning_rate": 0.021,
    },
    MLP
    | QUANTILE
    | {
        "width": 128,
        "depth": 3,
        "lambda": 0.2,
        "dropout": 0.06,
        "epochs": 1.5,
        "batch_size": 0.5,
        "embedding_size": 8,
        "target_encoding": "values",
        "learning_rate": 0.026,
    },
    MLP
    | {
        "width": 64,
        "depth": 2,
        "lambda": 0.4,
        "dropout": 0.3,
        "epochs": 0.4,
        "activation": "gelu",
        "scale_decay": 4.0,
        "learning_rate": 0.029,
    },
    RADIAL | QUANTILE | {"width": 256, "learning_rate": 0.03},
    RADIAL | {"width": 224, "learning_rate": 0.032, "target_encoding": "pairs"},
    RADIAL | {"width": 192, "learning_rate": 0.035, "bandwidth": 1.5, "log_target": True},
]
RECIPES = DRAWN + len(DESIGNED)


def draw(number: int) -> Params:
    """A third of the draws are radial. Epochs, batch size and bins are as `TableShape.scaled` takes them."""
    if number >= DRAWN:
        return DESIGNED[number - DRAWN]
    rng = Random(number)

    def between(low: float, high: float) -> float:
        return float(f"{exp(rng.uniform(log(low), log(high))):.2g}")

    def sometimes(chance: float, high: float) -> float:
        return round(rng.uniform(0, high), 2) if rng.random() < chance else 0.0

    entry: Params = {
        "scaling": rng.choice(["robust", "quantile", "standard"]),
        "target_encoding": rng.choices(["none", "levels", "values", "pairs", "triples"], [6, 5, 3, 3, 2])[0],
        **rng.choices([{}, {"log_target": True}, {"loss": "poisson"}], [3, 2, 1])[0],
    }
    if number % 3 == 0:
        return entry | {
            "activation": "matern",
            "learning_rate": between(0.015, 0.04),
            "lambda": between(0.1, 0.6),
            "width": round(between(96, 512)),
            "depth": 1,
            "dropout": sometimes(0.5, 0.05),
            "epochs": rng.choice([1, 2, 3, 4, 5, 6]),
            "bandwidth": between(0.3, 2.5),
            "skip": rng.random() < 0.5,
        }
    entry |= {
        "activation": rng.choices(["relu", "gelu", "selu"], [3, 1, 1])[0],
        "learning_rate": between(0.008, 0.06),
        "lambda": between(0.04, 1),
        "width": round(between(32, 144) / 16) * 16,
        "depth": rng.choice([1, 2, 2, 3]),
        "dropout": sometimes(0.75, 0.4),
        "input_dropout": sometimes(0.5, 0.3),
        "noise": sometimes(0.25, 0.2),
        "scale_decay": between(0.1, 5),
        "epochs": between(0.25, 1.6),
        "batch_size": rng.choice([0.5, 1, 1]),
        "embedding": rng.choices(["piecewise", "periodic", "none"], [11, 5, 4])[0],
        "embedding_size": rng.choice([2, 4, 4, 8]),
        "embedding_decay": between(0.2, 3),
        "frequency": between(0.03, 2),
        "bins": rng.choice([1, 1.5]),
        "targeted_bins": rng.choice([0.0, 0.6, 0.6]),
        "sharp_bins": rng.random() < 0.4,
        "skip": rng.random() < 0.2,
    }
    if rng.random() < 0.12:
        entry |= {"depth": 1, "skip": True}
    elif number % LONG_EVERY == 1:
        entry |= {"width": 128, "depth": 3, "epochs": between(2, 3.5), "lambda": between(0.08, 0.3)}
        entry |= {"dropout": sometimes(1, 0.15), "input_dropout": 0.0, "noise": 0.0, "learning_rate": 0.025}
    return entry
