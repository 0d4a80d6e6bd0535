"""What each part of a recipe gains. Everything here is scored by cross-validation, never on test rows.

python -m benchmarks.parts recipe TABLES [--only TABLE...]
python -m benchmarks.parts augmentation
python -m benchmarks.parts coins
"""

import argparse
import json
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import fmean, geometric_mean, stdev
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import sweeps
from sweeps.config.presets import tuned
from sweeps.config.space import make_recipe, nearest_point
from sweeps.config.spec import DataSpec, Spec, ValidationSpec
from sweeps.data.splits import split
from sweeps.data.table import read_table
from sweeps.evaluate.cross_validation import Job, evaluate_folds
from sweeps.evaluate.metrics import training_loss
from sweeps.search.costs import CostModel
from sweeps.store.record import Record
from sweeps.workers.base import timed

WITHOUT = {
    "nothing": {},
    "piecewise embeddings": {"embedding": "none"},
    "bins at steps in the target": {"targeted_bins": 0.0},
    "SOAP (Adam instead)": {"optimizer": "adam"},
    "the annealed rate": {"schedule": "constant", "learning_rate": 0.01},
    "weight decay": {"lambda": 0.0},
    "the scale per feature": {"feature_scale": False},
    "robust scaling": {"scaling": "standard"},
    "fading of dropout": {"dropout_fades": False},
    "β₂ = 0.99 (0.999 instead)": {"beta2": 0.999},
    "β₂ = 0.99 (0.95 instead)": {"beta2": 0.95},
}


def tables(folder: Path, only: list[str] | None) -> Iterator[dict[str, Any]]:
    for file in sorted(folder.glob("*/about.json")):
        about = json.loads(file.read_text())
        task = "regression" if about["task"] == "regression" else "classification"
        if not only or file.parent.name in only:
            yield {"path": str(file.with_name("train.csv.gz")), "target": about["target"], "task": task}


def study(source: Any, **options: Any) -> Record:
    with TemporaryDirectory() as folder:
        return sweeps.run(source, directory=folder, test_fraction=0, track=False, **options).record


def ablate(table: dict[str, Any]) -> list[tuple[float, float]]:
    """The typical recipe's calibrated dev error and processor time, on one fold of a large table or two."""
    threadpool_limits(1)
    data = split(read_table(DataSpec(**table)), ValidationSpec(test_fraction=0), 0)
    preset, metric = tuned(CostModel(data, Spec()).shape), training_loss(bool(data.n_classes))
    outcomes, scored = [], range(1 if len(data.y) > 10_000 else 2)
    for change in WITHOUT.values():
        params = nearest_point(preset.space, preset.typical) | change
        # One epoch fills the cache of inputs, which the first recipe would otherwise pay for alone.
        evaluate_folds(data, Job(make_recipe(params | {"epochs": 1}), metric), scored)
        folds, spent = timed(data, evaluate_folds, Job(make_recipe(params), metric, calibrated=True), scored)
        outcomes.append((fmean(fold.calibrated_error for fold in folds), spent.cpu))
    return outcomes


def recipe(chosen: list[dict[str, Any]]) -> None:
    with ProcessPoolExecutor() as pool:
        outcomes = np.array(list(pool.map(ablate, chosen)))
    for name, ratios in zip(WITHOUT, (outcomes / outcomes[:, :1]).transpose(1, 2, 0), strict=True):
        error, time = (geometric_mean(each) - 1 for each in ratios)
        print(f"without {name}: error {error:+.1%}, time {time:+.0%}")


def augmentation() -> None:
    still = {"shift": 0.0, "zoom": 0.0, "rotation": 0.0}
    for name, space in {"none": still, "noise": still | {"noise": 0.15}, "shift, zoom, rotation": {}}.items():
        record = study("builtin:digits", image_shape=(8, 8), sampler="grid", space=space)
        print(f"{name}: dev log-loss {record.best.dev_error:.4f} ± {record.best.dev_spread:.4f}")


def coins(count: int = 20) -> None:
    best, expected = [], []
    for rng in map(np.random.default_rng, range(count)):
        rows = pd.DataFrame(rng.normal(size=(300, 6))).add_prefix("x").assign(y=rng.permutation(300) % 2)
        space = {"width": {"low": 4, "high": 32}, "epochs": 10}
        record = study(rows, target="y", metric="error_rate", trials=30, preset="plain", space=space)
        best.append(record.best.dev_error)
        expected.append(record.result.expected_error)
    for name, errors in {"best trial": best, "expected error": expected}.items():
        print(f"{name}: {fmean(errors):.3f} ± {stdev(errors) / count**0.5:.3f}; chance is 0.5")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["recipe", "augmentation", "coins"])
    parser.add_argument("tables", type=Path, nargs="?")
    parser.add_argument("--only", nargs="+", metavar="TABLE")
    args = parser.parse_args()
    if args.part == "recipe":
        recipe(list(tables(args.tables, args.only)))
    else:
        {"augmentation": augmentation, "coins": coins}[args.part]()
