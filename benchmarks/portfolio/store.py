"""Trains many recipes on many tables once, and stores their out-of-fold outputs and their cost.

    python -m benchmarks.portfolio.store TABLES STORE

TABLES is as for benchmarks.accuracy, and only the training rows are read. A stored recipe is passed over.
"""

import argparse
import json
import time
from concurrent.futures import as_completed
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.portfolio.recipes import RECIPES, draw
from nncore import DivergedError
from sweeps.config.presets import tuned
from sweeps.config.space import make_recipe
from sweeps.config.spec import DataSpec, Spec, ValidationSpec
from sweeps.data.dataset import Dataset
from sweeps.data.splits import split
from sweeps.data.table import read_table
from sweeps.evaluate.cross_validation import Job, evaluate_folds
from sweeps.evaluate.metrics import training_loss
from sweeps.search.costs import CostModel
from sweeps.store.snapshot import load_snapshot, save_snapshot
from sweeps.system import usable_cores
from sweeps.workers.pool import ProcessPool

MIN_SCORED_ROWS = 2900  # a large table needs only its first folds to tell recipes apart


def scored_folds(data: Dataset) -> range:
    rows = np.cumsum([len(fold.dev) for fold in data.folds])
    return range(min(len(rows), rows.searchsorted(MIN_SCORED_ROWS) + 1))


@cache
def load_table(folder: Path) -> tuple[Dataset, CostModel]:
    data = load_snapshot(folder / "data")
    return data, CostModel(data, Spec())


def add_table(table: Path, folder: Path) -> None:
    about = json.loads((table / "about.json").read_text())
    task = "regression" if about["task"] == "regression" else "classification"
    spec = DataSpec.model_validate(
        {"path": str(table / "train.csv.gz"), "target": about["target"], "task": task}
    )
    (folder / "data").mkdir(parents=True)
    save_snapshot(folder / "data", split(read_table(spec), ValidationSpec(test_fraction=0), seed=0))


def add_recipes(folder: Path, numbers: range) -> None:
    data, costs = load_table(folder)
    folds = scored_folds(data)
    for number in numbers:
        if (path := folder / f"{number}.npz").exists():
            continue
        params = tuned(costs.shape).typical | costs.shape.scaled(draw(number)) | {"seed": number}
        job, stack = Job(make_recipe(params), training_loss(bool(data.n_classes))), costs.stack_size(params)
        start = time.process_time()
        try:
            tasks = [evaluate_folds(data, job, folds[k : k + stack]) for k in range(0, len(folds), stack)]
        except DivergedError:
            continue
        seconds = (time.process_time() - start) * len(data.folds) / len(folds)
        outputs = np.concatenate([fold.dev_outputs for task in tasks for fold in task], dtype=np.float32)
        np.savez(path, outputs=outputs, seconds=seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", type=Path)
    parser.add_argument("store", type=Path)
    args = parser.parse_args()
    from benchmarks.portfolio.store import add_recipes  # by this name, the workers can import it

    folders = []
    for about in sorted(args.tables.glob("*/about.json")):
        folders.append(folder := args.store / about.parent.name)
        if not folder.exists():
            add_table(about.parent, folder)
    with ProcessPool(usable_cores()) as pool:
        futures = {pool.submit(add_recipes, folder, range(RECIPES)): folder for folder in folders}
        for future in as_completed(futures):
            future.result()
            print(futures[future].name, flush=True)


if __name__ == "__main__":
    main()
