"""The same grid of networks, trained by nn-sweeps and by other libraries, as whole processes.

    python -m benchmarks.speed [GRID.toml...] --peers-python ENV/bin/python

A grid is a study file with the plain preset over width, depth, activation, learning_rate, lambda, epochs
and batch_size, on a binary or regression table. Without any, those in benchmarks/grids run on generated
tables. ENV needs optuna, mlflow, and the libraries of --peers: jax with optax, scikit-learn, or torch.
"""

import argparse
import shutil
import subprocess
import time
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil

from benchmarks.common import sweeps

GRIDS = Path(__file__).with_name("grids")
SHAPES = {"small": (700, 40), "medium": (4000, 50), "large": (18_000, 10)}  # rows and columns


def with_table(grid: Path, folder: Path) -> Path:
    """A copy of one of our grids in `folder`, beside a table for it."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=SHAPES[grid.stem])
    y = np.sin(x[:, 0] * x[:, 1]) + abs(x[:, 2]) + x[:, 3] + rng.normal(0, 0.5, len(x))
    rows = pd.DataFrame(x).add_prefix("x").assign(y=y if grid.stem == "large" else (y > 1).astype(int))
    rows.to_csv(folder / f"{grid.stem}.csv", index=False)
    return Path(shutil.copy(grid, folder))


def seconds_within(command: list[object], limit: float) -> float:
    start = time.perf_counter()
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            code = process.wait(limit if limit < inf else None)
        except subprocess.TimeoutExpired:
            for each in (*psutil.Process(process.pid).children(recursive=True), process):
                each.kill()
            return inf
    if code:
        raise subprocess.CalledProcessError(code, process.args)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("grids", type=Path, nargs="*")
    parser.add_argument("--peers-python", type=Path, required=True)
    parser.add_argument("--peers", nargs="+", default=["jax", "sklearn", "torch"])
    parser.add_argument("--script", type=Path, default=Path(__file__).with_name("peers.py"))
    args = parser.parse_args()
    for given in map(Path.resolve, args.grids or [GRIDS / f"{name}.toml" for name in SHAPES]):
        with TemporaryDirectory() as folder:
            grid = given if args.grids else with_table(given, Path(folder))
            ours, _ = sweeps(folder, "run", grid, "--workers", 2)
            command = [args.peers_python.absolute(), args.script.resolve()]
            theirs: dict[str, float] = {}
            for peer in args.peers:  # only the fastest counts, so a peer is stopped once it cannot be that
                theirs[peer] = seconds_within([*command, peer, grid], min(theirs.values(), default=inf))
        times = ", ".join(f"{peer} {f'{s:.1f} s' if s < inf else 'slower'}" for peer, s in theirs.items())
        print(f"{grid.stem}: nn-sweeps {ours:.1f} s, {times}; {min(theirs.values()) / ours:.2f}x", flush=True)


if __name__ == "__main__":
    main()
