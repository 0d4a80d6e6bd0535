"""The same grid of networks, trained by nn-sweeps and by other libraries, as whole processes.

    python -m benchmarks.speed GRID.toml... --peers-python ENV/bin/python

A grid is a study file with the plain preset over width, depth, activation, learning_rate, lambda, epochs
and batch_size, on a binary or regression table. ENV needs torch, jax, optax, scikit-learn, optuna and mlflow.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import sweeps, timed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("grids", type=Path, nargs="+")
    parser.add_argument("--peers-python", type=Path, required=True)
    parser.add_argument("--peers", nargs="+", default=["sklearn", "torch", "jax"])
    parser.add_argument("--script", type=Path, default=Path(__file__).with_name("peers.py"))
    args = parser.parse_args()
    for grid in map(Path.resolve, args.grids):
        with TemporaryDirectory() as folder:
            ours, _ = sweeps(folder, "run", grid, "--workers", 2)
            command = [args.peers_python.absolute(), args.script.resolve()]
            theirs = {peer: timed([*command, peer, grid], folder)[0] for peer in args.peers}
        times = ", ".join(f"{peer} {seconds:.1f} s" for peer, seconds in theirs.items())
        print(f"{grid.stem}: nn-sweeps {ours:.1f} s, {times}; {min(theirs.values()) / ours:.2f}x", flush=True)


if __name__ == "__main__":
    main()
