"""Error against the number of training rows, and whether more rows would help."""

from collections.abc import Sequence
from math import sqrt
from statistics import fmean, stdev
from typing import Literal, NamedTuple

from sweeps.diagnosis.resampling import Round

SURE = 2  # standard errors
WORTHWHILE = 0.01  # of the dev error
NEGLIGIBLE = 0.002  # of the constant's error, for dev errors near zero
# Error falls as a power of the rows, so each doubling gains a fixed share of what the last one did:
# a half for a model with few weights, and more for a flexible one.
LEAST_RETURN, MOST_RETURN = 0.5, 0.7


class Point(NamedTuple):
    rows: int
    train_error: float
    dev_error: float


class Outlook(NamedTuple):
    more_data_helps: Literal["yes", "no", "unclear"]
    last_gain: float  # in dev error, from half of the rows to all of them
    standard_error: float
    doubled_error: float  # extrapolated to twice the rows


def curve(rounds: Sequence[Round]) -> list[Point]:
    """Both halves count towards the point at half of the rows."""
    sizes = [list(fits) for fits in zip(*(each.nested for each in rounds), strict=True)]
    sizes[-2] += [each.other_half for each in rounds]
    return [
        Point(
            round(fmean(fit.rows for fit in fits)),
            fmean(fit.train_error for fit in fits),
            fmean(fit.dev_error for fit in fits),
        )
        for fits in sizes
    ]


def outlook(rounds: Sequence[Round], constant: float) -> Outlook:
    gains = [
        (each.nested[-2].dev_error + each.other_half.dev_error) / 2 - each.nested[-1].dev_error
        for each in rounds
    ]
    gain, error = fmean(gains), stdev(gains) / sqrt(len(gains))
    *smaller, half, full = curve(rounds)
    earlier = smaller[-1].dev_error - half.dev_error if smaller else 0.0
    share = min(max(gain / earlier, LEAST_RETURN), MOST_RETURN) if earlier > 0 else LEAST_RETURN
    # Train and dev error meet as rows grow, so a doubling closes no more than half of their gap.
    room = max(0.0, full.dev_error - full.train_error) / 2
    low, likely, high = (min(max(0.0, share * (gain + sign * SURE * error)), room) for sign in (-1, 0, 1))
    worthwhile = max(WORTHWHILE * full.dev_error, NEGLIGIBLE * constant)
    helps = low > 0 and likely > worthwhile
    return Outlook(
        "yes" if helps else "no" if high <= worthwhile else "unclear", gain, error, full.dev_error - likely
    )
