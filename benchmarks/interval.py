"""How often does the 90% interval of the expected error hold the shipped model's true error?

    python -m benchmarks.interval [--studies 200]

Each study gets a generated table of its own. The true error is measured on 20,000 fresh rows: of new groups
if the table has groups, and from the next fifth of its span if it has an order.
"""

import argparse
import logging
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import log_loss, root_mean_squared_error

import sweeps
from sweeps.system import usable_cores

KINDS = {"small": (60, 250), "medium": (300, 1500), "grouped": (300, 1200), "ordered": (300, 1200)}  # rows
FRESH_ROWS, TRIALS = 20_000, 3


def generate(seed: int) -> tuple[str, pd.DataFrame, pd.DataFrame]:
    """The kind of table, its rows, and fresh rows."""
    rng, kind = np.random.default_rng(seed), list(KINDS)[seed % len(KINDS)]
    rows, columns = int(np.exp(rng.uniform(*np.log(KINDS[kind])))), int(rng.integers(3, 10))
    x, frame = rng.normal(size=(rows + FRESH_ROWS, columns)), pd.DataFrame()
    shift = np.zeros(len(x))  # what groups or the passing of time add to the signal
    if kind == "grouped":
        size = int(rng.integers(3, 15))
        frame["patient_id"] = groups = np.append(np.arange(rows) // size, rows + np.arange(FRESH_ROWS) // 2)
        x = 0.5 * x + 0.85 * rng.normal(size=(groups.max() + 1, columns))[groups]
        shift = rng.uniform(0.3, 1) * rng.normal(size=groups.max() + 1)[groups]
    if kind == "ordered":
        frame["day"] = days = np.append(np.arange(rows), rows + rng.integers(rows // 5, size=FRESH_ROWS))
        walk = rng.normal(size=days.max() + 1).cumsum()[days] / rows**0.5
        shift = rng.choice([0, 1, 2]) * walk + rng.choice([0, 0, 3]) * days / rows
    bends = np.tanh(x @ rng.normal(size=(columns, 4))) @ rng.normal(size=4)
    signal = bends + x @ rng.normal(size=columns) * rng.uniform(0, 0.7)
    signal = signal / signal.std() * rng.uniform(0.5, 2.5) + shift
    frame[[f"x{column}" for column in range(columns)]] = x
    if seed // len(KINDS) % 2:
        frame["y"] = signal + rng.standard_t(rng.choice([5, 100]), len(x))
    else:
        frame["y"] = rng.random(len(x)) < expit(1.5 * (signal - signal[:rows].mean()))
    return kind, frame[:rows], frame[rows:]


def measure(seed: int, folder: Path) -> dict[str, Any]:
    logging.disable()  # some fresh rows lie outside the training range
    kind, rows, fresh = generate(seed)
    options: dict[str, Any] = {"order_by": "day"} if kind == "ordered" else {}
    options |= {"name": str(seed), "directory": folder, "trials": TRIALS, "workers": 1, "track": False}
    with warnings.catch_warnings(action="ignore"):
        study = sweeps.run(rows, target="y", **options)
    summary, predicted = study.summary(), study.predict(fresh)
    is_regression = summary["task"] == "regression"
    true = (root_mean_squared_error if is_regression else log_loss)(fresh.y, predicted.iloc[:, -1])
    low, high = summary["expected_interval"]
    place = {"inside": low <= true <= high, "below": true < low, "above": true > high}
    return {"kind": kind, **place, "true/expected": true / summary["expected_error"], "high/low": high / low}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder to keep the studies in")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.studies)
    with TemporaryDirectory() as scratch, ProcessPoolExecutor(usable_cores()) as pool:
        results = pd.DataFrame(pool.map(measure, seeds, [options.keep or Path(scratch)] * len(seeds)))
    results = pd.concat([results, results.assign(kind="all")])
    how = dict.fromkeys(["inside", "below", "above"], "mean") | {
        "true/expected": "median",
        "high/low": "median",
    }
    print(results.groupby("kind", sort=False).agg(how).round(3))


if __name__ == "__main__":
    main()
