"""Test error after a fixed time, on a folder of tables.

    python -m benchmarks.accuracy TABLES --time 60 [--test-fraction 0] [--peers peers.jsonl] [--validate]

Each table is a folder with train.csv.gz, test.csv.gz and about.json, which names its "target" and "task".
Each line of the peers' file has "table", "peer" and "loss". With --validate the test rows stay unread, and
a fifth of the training rows stands in for them: use that to choose defaults.
"""

import argparse
import json
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import sweeps


def measure(table: Path, seconds: float, test_fraction: float, validate: bool) -> dict[str, Any]:
    about = json.loads((table / "about.json").read_text())
    task = "regression" if about["task"] == "regression" else "classification"
    options = ["--target", about["target"], "--task", task, "--time", seconds, "--workers", 2, "--json"]
    options += ["--test-fraction", 0.2 if validate else test_fraction]
    with TemporaryDirectory() as folder:
        took, out = sweeps(folder, "run", table / "train.csv.gz", *options)
        study = json.loads(out)
        row = {"table": table.name, "time": seconds, "took": round(took, 1), "trials": len(study["trials"])}
        row |= {"best_dev": study["dev_error"], "expected": study["expected_error"]}
        if validate:
            return row | {"loss": study["test_error"]}
        sweeps(folder, "predict", "train", table / "test.csv.gz", "--out", "out.parquet")
        predicted = pd.read_parquet(Path(folder, "out.parquet"))
    truth = pd.read_csv(table / "test.csv.gz", dtype=str, keep_default_na=False)[about["target"]]
    if task == "regression":
        return row | {"loss": float(np.sqrt(np.mean((predicted.prediction - truth.astype(float)) ** 2)))}
    on_truth = sum(predicted[name] * (name == "p_" + truth) for name in predicted.columns[1:])
    accuracy = float((predicted.prediction.astype(str) == truth).mean())
    return row | {"loss": float(-np.log(np.clip(on_truth, 1e-7, 1)).mean()), "accuracy": accuracy}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", type=Path)
    parser.add_argument("--time", type=float, default=60)
    parser.add_argument("--test-fraction", type=float, default=0.2, help="of the training rows, as in `run`")
    parser.add_argument("--peers", type=Path)
    parser.add_argument("--only", nargs="+", metavar="TABLE")
    parser.add_argument("--validate", action="store_true")
    args = parser.parse_args()

    losses = {}
    for about in sorted(args.tables.resolve().glob("*/about.json")):
        if not args.only or about.parent.name in args.only:
            row = measure(about.parent, args.time, args.test_fraction, args.validate)
            losses[row["table"]] = row["loss"]
            print(json.dumps(row), flush=True)
    if args.peers and not args.validate:
        peers = pd.read_json(args.peers, lines=True).pivot(index="table", columns="peer", values="loss")
        for peer, ratios in peers.rdiv(pd.Series(losses), axis=0).items():
            if known := ratios.dropna().tolist():
                print(
                    json.dumps({"peer": peer, "tables": len(known), "ratio": round(geometric_mean(known), 3)})
                )


if __name__ == "__main__":
    main()
