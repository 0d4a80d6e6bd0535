"""What each kind of member adds: the error of the blend of all stored recipes without it, over that with it.

python -m benchmarks.portfolio.gains STORE
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.portfolio.recipes import RECIPES, draw
from benchmarks.portfolio.replay import load_store
from sweeps.config.space import Params, is_radial

LONG_EPOCHS = 2
KINDS: dict[str, Callable[[Params], object]] = {
    "radial networks": is_radial,
    "dense networks": lambda each: not is_radial(each),
    "target encoding of numbers and crosses": lambda each: each["target_encoding"] not in ("none", "levels"),
    "the skip path": lambda each: each.get("skip"),
    "quantile scaling": lambda each: each["scaling"] == "quantile",
    "robust scaling": lambda each: each["scaling"] == "robust",
    "standard scaling": lambda each: each["scaling"] == "standard",
    "periodic embeddings": lambda each: each.get("embedding") == "periodic",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("store", type=Path)
    threadpool_limits(1)
    tables = load_store(parser.parse_args().store)
    # The few long recipes would decide for whichever kinds they happen to be of.
    short = [each for each in range(RECIPES) if is_radial(draw(each)) or draw(each)["epochs"] < LONG_EPOCHS]
    errors = np.array([table.error(short) for table in tables])
    sets = {
        f"without {name}": [each for each in short if not is_of(draw(each))] for name, is_of in KINDS.items()
    }
    for name, numbers in (sets | {"with long training": list(range(RECIPES))}).items():
        ratios = np.array([table.error(numbers) for table in tables]) / errors
        extreme = abs(np.log(ratios)).argmax()
        mean, most = np.exp(np.log(ratios).mean()) - 1, ratios[extreme] - 1
        print(
            f"{name}: {mean:+.2%}, median {np.median(ratios) - 1:+.2%}, {most:+.0%} on {tables[extreme].name}"
        )


if __name__ == "__main__":
    main()
