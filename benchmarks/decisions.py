"""Intervals, cut-offs, false alarms of drift and the time to predict one row, on real tables.

python -m benchmarks.accuracy TABLES --time 60 --keep FOLDER
python -m benchmarks.decisions FOLDER [intervals] [cutoffs] [drift] [one-row]
"""

import logging
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

import sweeps
from sweeps.analysis.drift import find_drift
from sweeps.analysis.labelled_rows import read_rows

LEVEL, COSTS = 0.9, (10, 1)
DRIFT_SIZES, DRIFT_TRIES = (1, 10, 100, 1000, 10_000), 40
MIN_ROWS_FOR_THIRDS = 600

Measures = dict[str, float]


def intervals(study: sweeps.Study, test: Path) -> Measures:
    """The interval of constant width holds the same share of the out-of-fold errors."""
    target = study.model.metadata.table.target
    if study.model.ensemble.n_classes:
        return {}
    rows, predicted = read_rows(study.model, test), study.predict(test, interval=LEVEL)
    predicted, out_of_fold = predicted.iloc[rows.labelled], study.out_of_fold(target).dropna()
    margin = (out_of_fold[target] - out_of_fold.prediction).abs().quantile(LEVEL)
    is_inside, width = (predicted.low <= rows.y) & (rows.y <= predicted.high), predicted.high - predicted.low
    found = {"rows": len(rows.y), "coverage": is_inside.mean(), "width": width.mean() / (2 * margin)}
    if len(rows.y) >= MIN_ROWS_FOR_THIRDS:
        thirds, by_constant = (
            width.rank(method="first") * 3 // (len(width) + 1),
            abs(rows.y - predicted.prediction) <= margin,
        )
        for name, third in (("quiet", 0), ("noisy", 2)):
            found |= {
                name: is_inside[thirds == third].mean(),
                f"constant {name}": by_constant[thirds == third].mean(),
            }
    return found


def cutoffs(study: sweeps.Study, test: Path) -> Measures:
    """The test rows' cost, over that of the cut-off which is the best for them in hindsight."""
    if study.model.ensemble.n_classes != 2:
        return {}
    rows, chosen = read_rows(study.model, test), study.cutoff(cost=COSTS)
    p = study.predict(test)[f"p_{chosen['positive']}"].to_numpy()[rows.labelled]
    is_positive = rows.y == study.model.positive

    def cost(threshold: float) -> float:
        return np.where(is_positive, COSTS[0] * (p < threshold), COSTS[1] * (p >= threshold)).sum()

    best = min(map(cost, np.linspace(0, 1, 1001)))
    return {
        "threshold": chosen["threshold"],
        "chosen": cost(chosen["threshold"]) / best,
        "default": cost(0.5) / best,
    }


def drift(study: sweeps.Study, test: Path) -> Measures:
    """The share of samples of the test rows in which any column is named."""
    features, rng = read_rows(study.model, test).features, np.random.default_rng(0)
    count = len(features.numbers)

    def alarms(size: int, tries: int) -> float:
        samples = (features.take(rng.choice(count, size, replace=False)) for _ in range(tries))
        return float(np.mean([bool(find_drift(study.model, sample)) for sample in samples]))

    return {f"{size} rows": alarms(size, DRIFT_TRIES) for size in DRIFT_SIZES if size < count} | {
        "all": alarms(count, 1)
    }


def one_row(study: sweeps.Study, test: Path) -> Measures:
    times = []
    for row in pd.read_csv(test, nrows=200).to_dict("records"):
        start = time.perf_counter()
        with suppress(sweeps.SweepsError):  # a cell that cannot be read
            study.predict(row)
            times.append(time.perf_counter() - start)
    table = study.model.metadata.table
    sizes = {"columns": len(table.used_columns), "texts": len(table.text_names)}
    return sizes | {"networks": len(study.model.ensemble.networks), "milliseconds": 1000 * median(times)}


PARTS = {"intervals": intervals, "cutoffs": cutoffs, "drift": drift, "one-row": one_row}


def main(folder: str, *parts: str) -> None:
    logging.disable()  # some test rows lie outside the training range
    projects = [path.parent for path in sorted(Path(folder).glob("*/result.json"))]
    for part in parts or PARTS:
        found = {
            each.name: PARTS[part](sweeps.load("train", directory=each), each / "test.csv.gz")
            for each in projects
        }
        table = pd.DataFrame(found).T.dropna(how="all")
        print(pd.concat([table, table.agg(["mean", "median"])]).round(3).to_string(), end="\n\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
