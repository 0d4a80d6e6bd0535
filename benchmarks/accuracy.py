"""Test error after a fixed time, on a folder of tables.

    python -m benchmarks.accuracy TABLES --time 60 [--peers FILE...] [--validate] [--keep FOLDER] [OPTIONS]

OPTIONS go to `sweeps run`. Each table is a folder with train.csv.gz, test.csv.gz and about.json, which
names its "target" and "task". Each line of a peers' file has "table", "peer" and "loss".
With --validate the test rows stay unread, and a quarter of the training rows stands in for them: use that to
choose defaults. With --keep the studies stay, and a second call goes on where the first ended.
"""

import argparse
import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import sweeps

VALIDATION_FRACTION = 0.25


def read_as_text(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def measure(table: Path, folder: Path, seconds: float, validate: bool, options: list[str]) -> dict[str, Any]:
    about = json.loads((table / "about.json").read_text())
    task = "regression" if about["task"] == "regression" else "classification"
    fixed = ["--target", about["target"], "--task", task, "--time", seconds, "--workers", 2, "--json"]
    train, test = table / "train.csv.gz", folder / "test.csv.gz"
    for leftover in ("studies", "mlruns"):  # of a call that was cut short
        shutil.rmtree(folder / leftover, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    if validate:
        rows, train = read_as_text(train), folder / "train.csv"
        held_out = rows.sample(frac=VALIDATION_FRACTION, random_state=0)
        rows.drop(held_out.index).to_csv(train, index=False)
        held_out.to_csv(test, index=False)
    else:
        shutil.copyfile(table / test.name, test)
    took, out = sweeps(folder, "run", train, *fixed, *options)
    sweeps(folder, "predict", "train", test, "--out", "out.parquet")
    predicted, truth = pd.read_parquet(folder / "out.parquet"), read_as_text(test)[about["target"]]
    study = json.loads(out)
    row = {"table": table.name, "time": seconds, "took": round(took, 1), "trials": len(study["trials"])}
    row |= {"rows": len(read_as_text(train)), "interval": study["expected_interval"]}
    row |= {"best_dev": study["dev_error"], "expected": study["expected_error"]}
    if task == "regression":
        return row | {"loss": float(np.sqrt(np.mean((predicted.prediction - truth.astype(float)) ** 2)))}
    on_truth = sum(predicted[name] * (name == "p_" + truth) for name in predicted.columns[1:])
    accuracy = float((predicted.prediction.astype(str) == truth).mean())
    return row | {"loss": float(-np.log(np.clip(on_truth, 1e-7, 1)).mean()), "accuracy": accuracy}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", type=Path)
    parser.add_argument("--time", type=float, default=60)
    parser.add_argument("--peers", type=Path, nargs="+", default=[])
    parser.add_argument("--only", nargs="+", metavar="TABLE")
    parser.add_argument("--validate", action="store_true")
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    args, options = parser.parse_known_args()

    losses = {}
    for about in sorted(args.tables.resolve().glob("*/about.json")):
        if not args.only or about.parent.name in args.only:
            with TemporaryDirectory() as scratch:
                result = Path(args.keep or scratch, about.parent.name, "result.json").resolve()
                if not result.exists():
                    result.write_text(
                        json.dumps(measure(about.parent, result.parent, args.time, args.validate, options))
                    )
                row = json.loads(result.read_text())
            losses[row["table"]] = row["loss"]
            print(json.dumps(row), flush=True)
    for path in [] if args.validate else args.peers:
        peers = pd.read_json(path, lines=True).pivot(index="table", columns="peer", values="loss")
        for peer, ratios in peers.rdiv(pd.Series(losses), axis=0).items():
            known = ratios.dropna()
            means = {"ratio": np.exp(np.log(known).mean()), "median": known.median(), "worst": known.max()}
            counts = {"peer": peer, "tables": len(known), "wins": int((known < 1).sum())}
            print(json.dumps(counts | {key: round(value, 3) for key, value in means.items()}))


if __name__ == "__main__":
    main()
