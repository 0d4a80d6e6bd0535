"""Numbers and settings inside the sentences of a diagnosis."""

import json
from collections.abc import Sequence
from typing import Any


def figure(value: float) -> str:
    """An error, to three significant digits."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}".replace("e-0", "e-")


def written(value: Any) -> str:
    """A setting, as a study file has it."""
    if isinstance(value, float):
        return f"{rounded(value):g}".replace("e-0", "e-")
    return json.dumps(value)


def rounded(value: float) -> float:
    """To two significant digits, so that advice holds the very number that it prints."""
    return float(f"{value:.2g}")


def listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
