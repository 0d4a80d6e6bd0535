"""Dates as people write them, and the numbers that a network can use in their place."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

ISO = "ISO8601"
PROBED_CELLS = 12

_DAY_FIRST = tuple(f"%d{mark}%m{mark}{year}" for year in ("%Y", "%y") for mark in "/-.")
_MONTH_FIRST = tuple(f"%m{mark}%d{mark}{year}" for year in ("%Y", "%y") for mark in "/-")
_NAMED_MONTH = tuple(
    layout.replace("M", month)
    for month in ("%b", "%B")
    for layout in ("%d M %Y", "%d-M-%Y", "%d-M-%y", "%dM%Y", "M %d, %Y", "M %d %Y", "M %Y", "M-%Y")
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", "T%H:%M:%S")
_CLOCK = ("%H:%M", "%H:%M:%S")
_ISO_SHAPE = r"\d{4}-\d\d$|\d{4}[-/.]\d\d?[-/.]\d\d?"  # pandas would take a bare 2024 as well
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_FORMATS_BY_SHAPE = {
    _ISO_SHAPE: (ISO,),
    r"\d\d?[-/.]\d\d?[-/.]\d\d": _DAY_FIRST + _MONTH_FIRST,
    rf"(\d\d?[- ]?)?{_MONTH}[a-zA-Z]*[- ]?\d\d": _NAMED_MONTH,
    r"\d\d?/\d{4}$": ("%m/%Y",),
    r"\d\d?:\d\d(:\d\d)?$": _CLOCK,
    r"(19|20)\d{6}$": ("%Y%m%d",),
}


def parse_dates(texts: pa.Array, date_format: str) -> NDArray[np.float64]:
    """Days since 1970 in UTC, with or without a time of day. ISO dates always work; the rest is NaN."""
    cells = pd.Series(texts, dtype="str")
    days = np.full(len(cells), np.nan)
    is_iso = cells.str.match(_ISO_SHAPE).to_numpy()
    if date_format != ISO:
        for time in ("",) if re.search("%[HIXc]", date_format) else _TIMES:
            unread = np.flatnonzero(np.isnan(days))
            probe = unread[:: 1 + len(unread) // 100]  # failing is slow, so try a few cells first
            if not np.isnan(_days(cells.iloc[probe], date_format + time)).all():
                days[unread] = _days(cells.iloc[unread], date_format + time)
    unread = np.flatnonzero(np.isnan(days) & is_iso)
    days[unread] = _days(cells.iloc[unread], ISO)
    return days


def _days(cells: "pd.Series[str]", date_format: str) -> NDArray[np.float64]:
    if cells.empty:
        return np.empty(0)
    moments = pd.to_datetime(cells, format=date_format, errors="coerce", utc=True).dt.tz_localize(None)
    return np.asarray((moments.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D"))


def possible_formats(texts: pa.Array, day_first: bool | None = None) -> list[str]:
    """The formats that read the most cells. Two remain where day and month cannot be told apart."""
    probe = texts[:: 1 + len(texts) // PROBED_CELLS]
    cells = probe.to_pylist()
    candidates = [
        date_format
        for shape, formats in _FORMATS_BY_SHAPE.items()
        if any(re.match(shape, cell) for cell in cells)
        for date_format in formats
    ]
    best = _reading_most(texts, _reading_most(probe, candidates, tolerance=1))
    if len(best) > 1 and day_first is not None:
        return [best[0] if day_first else best[-1]]
    return best


def _reading_most(texts: pa.Array, formats: Sequence[str], tolerance: int = 0) -> list[str]:
    readings = {date_format: parse_dates(texts, date_format) for date_format in formats}
    counts = {date_format: np.count_nonzero(~np.isnan(days)) for date_format, days in readings.items()}
    needed = max(1, max(counts.values(), default=0) - tolerance)
    best = [date_format for date_format in formats if counts[date_format] >= needed]
    if not tolerance and all(np.array_equal(readings[best[0]], readings[other], True) for other in best):
        return best[:1]
    return best


def date_parts(days: NDArray[np.float64], with_time: bool) -> list[NDArray[np.float64]]:
    """The columns that `schema.DAY_PARTS` and `schema.TIME_PARTS` name. Cycles become points on a circle."""
    known = ~np.isnan(days)
    date = np.floor(np.where(known, days, 0)).astype(np.int64).astype("datetime64[D]")
    day_of_month = np.where(known, (date - date.astype("datetime64[M]")).astype(np.float64) + 1, np.nan)
    parts = [days, *_circle(np.floor(days) / 365.2425), day_of_month, *_circle(np.floor(days) % 7 / 7)]
    return parts + _circle(days % 1) if with_time else parts


def _circle(turns: NDArray[np.float64]) -> list[NDArray[np.float64]]:
    # Rounding keeps sin(π) at zero: scaling would blow its noise up into a feature.
    angle = 2 * np.pi * turns
    return [np.sin(angle).round(9), np.cos(angle).round(9)]
