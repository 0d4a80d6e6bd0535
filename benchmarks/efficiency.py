"""How much less compute the default sampler and pruner need than unpruned random search and stock TPE.

    python -m benchmarks.efficiency TABLES FOLDER --only TABLE... [--seeds 3]

All search the plain preset's space, on one worker each. Compute is the workers' seconds, and error is the
best complete trial's dev error. The studies stay in FOLDER, so a second call goes on where the first ended.
"""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import accumulate, product
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from optuna.samplers import TPESampler

import sweeps
from sweeps.store.record import Record
from sweeps.system import usable_cores

TRIALS = 100
TARGET_SHARES = {"random": 1 / 5, "tpe": 1 / 3}  # of each rival's compute
SHARES = np.arange(1, 61) / 120


def seconds(record: Record) -> float:
    return sum(trial.seconds for trial in record.trials)


def best_within(record: Record, limit: float) -> float:
    spent = accumulate(trial.seconds for trial in record.trials)
    done = [trial for trial, total in zip(record.trials, spent, strict=True) if total <= limit]
    return min((trial.dev_error for trial in done if trial.state == "complete"), default=np.inf)


def compare(folder: Path, table: Path, seed: int) -> dict[str, list[float]]:
    """For each rival, our error over its error, at each of SHARES of its compute."""
    about = json.loads((table / "about.json").read_text())

    def run(kind: str, trials: int, **options: Any) -> Record:
        options |= {"target": about["target"], "preset": "plain", "ensemble": False, "seed": seed}
        options |= {"task": "regression" if about["task"] == "regression" else "classification"}
        name, source = f"{table.name}-{seed}-{kind}", table / "train.csv.gz"
        return sweeps.run(
            source, name=name, trials=trials, workers=1, directory=folder, track=False, **options
        ).record

    rivals = {
        "random": run("random", TRIALS, sampler="random", prune=False),
        "tpe": run("tpe", TRIALS, sampler=TPESampler(seed=seed), prune=False, parallel_trials=1),
    }
    needed = max(share * seconds(rivals[kind]) for kind, share in TARGET_SHARES.items())
    ours = run("default", TRIALS)
    while seconds(ours) < needed:
        ours = run("default", len(ours.trials) + TRIALS // 2)
    ratios = {
        kind: [best_within(ours, share * seconds(rival)) / best_within(rival, np.inf) for share in SHARES]
        for kind, rival in rivals.items()
    }
    at_target = {
        kind: round(ratios[kind][abs(SHARES - share).argmin()], 4) for kind, share in TARGET_SHARES.items()
    }
    print(json.dumps({"table": table.name, "seed": seed, **at_target}), flush=True)
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", metavar="TABLE", required=True)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    seeds, tables = zip(*product(range(args.seeds), (args.tables / name for name in args.only)), strict=True)
    with ProcessPoolExecutor(usable_cores()) as pool:
        results = list(pool.map(partial(compare, args.folder), tables, seeds))
    for kind, target in TARGET_SHARES.items():
        means = np.array([geometric_mean(each) for each in np.array([result[kind] for result in results]).T])
        reached = f"{SHARES[(means <= 1).argmax()]:.0%}" if means.min() <= 1 else "more than was run"
        error = means[abs(SHARES - target).argmin()]
        print(
            f"{kind}: {error:.4f} of its error with {target:.0%} of its compute; level with it at {reached}"
        )


if __name__ == "__main__":
    main()
