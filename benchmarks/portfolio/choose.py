"""Chooses the tuned preset's portfolios from a store, greedily, for the ensemble's gain per second.

    python -m benchmarks.portfolio.choose STORE [--write] [--validate]

--write replaces sweeps/config/portfolios.json. --validate chooses without each quarter of the tables in
turn, and compares the result on those tables with recipes in random order.
"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.portfolio.recipes import draw
from benchmarks.portfolio.replay import StoredTable, load_store
from sweeps.config.presets import PORTFOLIOS

LENGTH = 32
TYPICAL_REGRET = 0.03  # far larger ones count by their logarithm, so that no one table decides
OTHER_SIZE_WEIGHT = 0.6  # of the tables that a portfolio is not for
COST_POWER = 0.6
BUDGETS = 3, 7, 20  # core-seconds
QUARTERS = 4


def choose(tables: Sequence[StoredTable], size: str, length: int = LENGTH) -> list[int]:
    """The numbers of the recipes, in order."""
    weights = np.array([1 if table.shape.size == size else OTHER_SIZE_WEIGHT for table in tables])
    own = [table for table in tables if table.shape.size == size]
    numbers = set.intersection(*(set(table.index) for table in own))
    numbers = {each for each in numbers if draw(each)["scaling"] != "standard"}  # gains.py finds it no use
    seconds = {each: np.exp(np.mean([np.log(table.seconds[each]) for table in own])) for each in numbers}

    def loss(chosen: list[int]) -> float:
        return float(weights @ np.arcsinh([table.regret(chosen) / TYPICAL_REGRET for table in tables]))

    chosen: list[int] = []
    for _ in range(length):
        before = loss(chosen)
        gains = {each: (before - loss([*chosen, each])) / seconds[each] ** COST_POWER for each in numbers}
        chosen.append(max(sorted(gains), key=gains.__getitem__))
        numbers.remove(chosen[-1])
    return chosen


def validate(tables: Sequence[StoredTable]) -> None:
    ratios: dict[tuple[str, int], list[float]] = {}
    ordered = sorted(tables, key=lambda table: table.shape.rows)
    for quarter in range(QUARTERS):
        held_out = ordered[quarter::QUARTERS]
        others = [table for table in tables if table not in held_out]
        portfolios = {size: choose(others, size) for size in ("small", "large")}
        for table in held_out:
            at_random = Random(table.name).sample(sorted(table.index), len(table.index))
            everything = table.error(at_random)
            for name, numbers in (("portfolio", portfolios[table.shape.size]), ("random", at_random)):
                for budget in BUDGETS:
                    done = table.within(numbers, budget) or numbers[:1]
                    ratios.setdefault((name, budget), []).append(table.error(done) / everything)
    for (name, budget), each in ratios.items():
        mean, median = np.exp(np.mean(np.log(each))), np.median(each)
        print(f"{name:9} {budget:2} s: {mean:.4f} of the error with every recipe (median {median:.4f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("store", type=Path)
    parser.add_argument("--write", action="store_true")
    parser.add_argument("--validate", action="store_true")
    args = parser.parse_args()
    with threadpool_limits(1):
        tables = load_store(args.store)
        if args.validate:
            validate(tables)
        if args.write:
            lines = {
                size: [json.dumps(draw(each)) for each in choose(tables, size)] for size in ("small", "large")
            }
            parts = [f'  "{size}": [\n    ' + ",\n    ".join(each) + "\n  ]" for size, each in lines.items()]
            PORTFOLIOS.write_text("{\n" + ",\n".join(parts) + "\n}\n")


if __name__ == "__main__":
    main()
