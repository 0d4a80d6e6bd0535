"""The accuracy benchmark's results beside the peers', as the tables of docs/benchmarks.md.

    python -m benchmarks.results FOLDER... --peers FILE...

Each folder holds the runs of `benchmarks.accuracy --keep` for one time. The peers' files are as for that.
"""

import argparse
import json
from collections.abc import Iterable
from pathlib import Path
from statistics import geometric_mean

import pandas as pd

SMALL_ROWS = 3000
FAR_BEHIND = 1.05


def markdown(rows: Iterable[Iterable[object]]) -> str:
    header, *lines = [f"| {' | '.join(map(str, row))} |" for row in rows]
    return "\n".join([header, "|---|" + "--:|" * (header.count("|") - 2), *lines, ""])


def against_peers(ours: pd.DataFrame, peers: pd.DataFrame) -> str:
    rows = [("Against", "Our time", "Tables", "Geometric mean", "Median", "Wins", "Over 5% behind")]
    for peer in peers:
        for time in ours:
            if len(ratios := (ours[time] / peers[peer]).dropna()):
                means = f"{geometric_mean(ratios):.3f}", f"{ratios.median():.3f}"
                rows.append((peer, time, len(ratios), *means, sum(ratios < 1), sum(ratios > FAR_BEHIND)))
    return markdown(rows)


def against_less_time(ours: pd.DataFrame, is_small: pd.Series) -> str:
    rows = [("Tables", "Times", "Count", "Geometric mean", "Median")]
    for short, long in zip(ours, ours.columns[1:], strict=False):
        for name, chosen in ("small", is_small), ("large", ~is_small):
            if len(ratios := (ours[long] / ours[short])[chosen].dropna()):
                means = f"{geometric_mean(ratios):.3f}", f"{ratios.median():.3f}"
                rows.append((name, f"{long} ÷ {short}", len(ratios), *means))
    return markdown(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--peers", type=Path, nargs="+", required=True)
    args = parser.parse_args()
    files = (file for folder in args.folders for file in folder.glob("*/result.json"))
    runs = pd.DataFrame(json.loads(file.read_text()) for file in files)
    ours = runs.pivot(index="table", columns="time", values="loss").rename(columns="{:g} s".format)
    peers = pd.concat(pd.read_json(path, lines=True) for path in args.peers)
    peers, sizes = peers.pivot(index="table", columns="peer", values="loss"), runs.groupby("table").rows.max()
    losses = ours.join(peers.dropna(axis=1)).loc[sizes.sort_values().index]
    cells = losses.map(
        lambda loss: "" if pd.isna(loss) else f"{loss:,.0f}" if loss >= 1000 else f"{loss:#.4g}"
    )
    print(against_peers(ours, peers))
    print(against_less_time(ours, sizes < SMALL_ROWS))
    print(
        markdown(
            [("Table", "Rows", *cells), *((name, f"{sizes[name]:,}", *row) for name, row in cells.iterrows())]
        )
    )


if __name__ == "__main__":
    main()
