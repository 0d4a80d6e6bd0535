"""Draws test error against time, from the lines that accuracy.py printed and the peers' file.

python -m benchmarks.plot peers.jsonl results.jsonl... --out docs/images/error_against_time.png
"""

import argparse
from pathlib import Path
from statistics import geometric_mean

import pandas as pd
from matplotlib.figure import Figure

NAMES = {"usual": "Optuna + scikit-learn", "realmlp": "RealMLP", "catboost": "CatBoost"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("peers", type=Path)
    parser.add_argument("results", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    peers = pd.read_json(args.peers, lines=True)
    ours = pd.concat(pd.read_json(file, lines=True) for file in args.results).dropna(subset="table")
    unit = peers[peers.peer == "catboost"].set_index("table").loss

    def relative(rows: pd.DataFrame) -> float:
        return geometric_mean(rows.set_index("table").loss / unit)

    figure = Figure(figsize=(6.5, 3.6), layout="constrained")
    axes = figure.subplots()
    curve = pd.Series({2 * seconds: relative(rows) for seconds, rows in ours.groupby("time")})
    axes.plot(curve, "o-", color="#0072b2")
    axes.annotate(
        "nn-sweeps", (curve.index[-1], curve.iloc[-1]), (8, -3), textcoords="offset points", color="#0072b2"
    )
    for peer, rows in peers.groupby("peer"):
        place = (rows.seconds * rows.cores).mean(), relative(rows)
        axes.plot(*place, "s", color="#555")
        axes.annotate(NAMES.get(peer, peer), place, (0, 7), textcoords="offset points", ha="center")
    axes.set(xscale="log", xlabel="core-seconds a table", ylabel="test loss ÷ CatBoost's")
    axes.set_xticks([10, 20, 50, 100, 200, 500], ["10", "20", "50", "100", "200", "500"])
    axes.minorticks_off()
    axes.margins(0.08, 0.12)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(args.out, dpi=110)


if __name__ == "__main__":
    main()
