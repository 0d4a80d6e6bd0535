"""Dates as people write them, and the numbers that a network can use in their place."""

import re
from itertools import compress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sweeps.columns.cells import Cells, Strings
from sweeps.columns.numbers import matches, sample
from sweeps.columns.schema import ISO, Column
from sweeps.io.names import words

PERIOD = "period"  # the format of quarters and weeks, which count as their first day
PROBED_CELLS = 12
LATEST_PAST_YEAR = 2030  # a constant, so that a table reads the same in any year

_DAY_FIRST = tuple(f"%d{mark}%m{mark}{year}" for year in ("%Y", "%y") for mark in "/-.")
_MONTH_FIRST = tuple(f"%m{mark}%d{mark}{year}" for year in ("%Y", "%y") for mark in "/-")
_NAMED_MONTH = tuple(
    layout.replace("M", month)
    for month in ("%b", "%B")
    for layout in ("%d M %Y", "%d-M-%Y", "%d-M-%y", "%dM%Y", "M %d, %Y", "M %d %Y", "M %Y", "M-%Y")
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", "T%H:%M:%S")
_CLOCK = ("%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p")
_ISO_SHAPE = r"\d{4}-\d\d$|\d{4}[-/.]\d\d?[-/.]\d\d?"  # pandas would take a bare 2024 as well
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_FORMATS_BY_SHAPE = {
    _ISO_SHAPE: (ISO,),
    r"\d\d?[-/.]\d\d?[-/.]\d\d": _DAY_FIRST + _MONTH_FIRST,
    rf"(\d\d?[- ]?)?{_MONTH}[a-zA-Z]*[- ]?\d\d": _NAMED_MONTH,
    r"\d\d?/\d{4}$": ("%m/%Y",),
    r"(0 days )?\d\d?:\d\d(:\d\d(\.0+)?)?( [AaPp][Mm])?$": _CLOCK,
    r"\d{4}[- ]?Q[1-4]$|[\d-]{10}/[\d-]{10}$": (PERIOD,),
    r"(19|20)\d{6}$": ("%Y%m%d",),
}
_OFFSET = r"(:\d\d(\.\d+)?( [AP]M)?) ?(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)$"
_DURATION_WORDS = {
    *("duration", "elapsed", "length", "runtime", "wait"),
    *("pace", "lap", "delay", "spent", "taken"),
}


def parse_dates(texts: pa.Array, column: Column) -> NDArray[np.float64]:
    """Days since 1970, with or without a time of day. ISO dates always work; the rest is NaN."""
    date_format, days = column.date_format, np.full(len(texts), np.nan)
    if not column.utc:
        texts = pc.replace_substring_regex(texts, _OFFSET, r"\1")
        date_format = re.sub(" ?%[zZ]$", "", date_format)
    if date_format in _CLOCK:  # as sheets and Arrow hold times of day
        texts = pc.replace_substring_regex(texts, r"^0 days |\.0+$", "")
    cells = pd.Series(texts, dtype="str")
    if date_format == PERIOD:
        cells = cells.str.replace(r"/[\d-]{10}$", "", regex=True)
        cells = cells.str.replace(r"[- ]?Q([1-4])$", lambda match: f"-{3 * int(match[1]) - 2:02}", regex=True)
    elif date_format != ISO:
        has_digits = matches(texts, r"\d")  # pandas would read "now" and "today" from the clock
        for time in _TIMES if matches(texts, ":").any() and not re.search("%[HIXc]", date_format) else ("",):
            unread = np.flatnonzero(np.isnan(days) & has_digits)
            probe = unread[:: 1 + len(unread) // 100]  # failing is slow, so try a few cells first
            if not np.isnan(_to_days(cells.iloc[probe], date_format + time, column.first_year)).all():
                days[unread] = _to_days(cells.iloc[unread], date_format + time, column.first_year)
    unread = np.flatnonzero(np.isnan(days) & cells.str.match(_ISO_SHAPE).to_numpy())
    days[unread] = _to_days(cells.iloc[unread], ISO, column.first_year)
    return days


def _to_days(cells: pd.Series[str], date_format: str, first_year: int) -> NDArray[np.float64]:
    if cells.empty:
        return np.empty(0)
    times = pd.to_datetime(cells, format=date_format, errors="coerce", utc=True).dt.tz_localize(None)
    if "%y" in date_format:
        centuries = (times.dt.year - first_year) // 100
        for century in set(centuries.dropna()) - {0}:
            times = times.mask(centuries == century, times - pd.DateOffset(years=100 * int(century)))
    return np.asarray((times.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D"))


def possible_formats(texts: pa.Array) -> list[str]:
    """The formats that read the most cells. Where day and month cannot be told apart, day first leads."""
    probe = sample(texts, PROBED_CELLS)
    signs = set("".join(probe.to_pylist()))  # failing is slow, so skip formats with other punctuation
    formats = [
        date_format
        for shape, alike in _FORMATS_BY_SHAPE.items()
        if matches(probe, f"^(?:{shape})").any()
        for date_format in alike
        if signs >= set(date_format).intersection("/-.,:")
    ]
    for cells, tolerance in ((probe, 1), (texts, 0)):
        columns = (Column(name="", kind="date", date_format=date_format) for date_format in formats)
        counts = [np.isfinite(parse_dates(cells, column)).sum() for column in columns]
        formats = list(compress(formats, np.array(counts) >= max(1, max(counts, default=0) - tolerance)))
        if len(formats) < 2:
            break
    return formats


def is_time_of_day(name: str, cells: Cells) -> bool:
    """Whether cells like `10:30` or `14:05:00` tell the time, and are no durations like `1:23:45`."""
    if not isinstance(cells, Strings) or _DURATION_WORDS.intersection(words(name)):
        return False
    texts = cells.filled.filter(matches(cells.filled, r"^\d+:\d\d"))
    is_clock = matches(texts, r"^(\d:\d\d|([01]\d|2[0-3]):\d\d(:\d\d(\.0+)?)?)$")
    reaches_daytime = matches(texts, r"^(0?[89]|[12]\d):").any()
    return bool(2 * len(texts) > len(cells.filled) and is_clock.mean() > 0.98 and reaches_daytime)


def choose_first_year(column: Column, days: NDArray[np.float64]) -> int:
    """The start of the hundred years that lie around these dates. Two-digit years fall among them."""
    years = days[~np.isnan(days)].astype("datetime64[D]").astype("datetime64[Y]").astype(int) + 1970
    if "%y" not in column.date_format:
        return int(np.clip(np.median(years), 1800, 2100)) - 50
    # On a circle of a hundred years, the dates start after the widest gap.
    years = np.unique(years % 100)
    gaps = np.diff(years, prepend=years[-1] - 100)
    start, gap = 2000 + int(years[gaps.argmax()]), int(gaps.max())
    if gap <= 2:
        return LATEST_PAST_YEAR - 99
    is_past = {"birth", "born", "dob", "birthday", "birthdate"}.intersection(words(column.name))
    is_too_late = start > LATEST_PAST_YEAR or start + 100 - gap > LATEST_PAST_YEAR + (0 if is_past else 40)
    return start - 100 * is_too_late - gap // 2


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
