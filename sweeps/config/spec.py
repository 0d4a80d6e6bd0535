"""The Spec: everything that a user can say about a study, validated and frozen."""

import re
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from sweeps.config.space import SpaceField
from sweeps.errors import SweepsError, option, suggest

MAX_FOLDS = 100
SECONDS = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}


DecimalMark = Literal[".", ","]
Kind = Literal["number", "category", "date", "text", "ignored"]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)


class ReadingSpec(Section):
    """Options that settle how an ambiguous file is read. None leaves the choice to the reader."""

    sheet: str | int | None = None  # a name, or a position from 1
    separator: str | None = Field(default=None, min_length=1, max_length=1)
    encoding: str | None = None
    quotes: bool | None = None  # False makes them ordinary characters
    fill_merged: bool | None = None  # whether a merged cell's value holds for all its rows
    period_numbers: bool | None = None  # True reads pandas' periods in Parquet as their ordinal numbers
    header: bool | None = None
    decimal: DecimalMark | None = None
    day_first: bool | None = None
    date_format: str | None = None  # in strptime's notation
    first_year: int | None = Field(default=None, ge=1700, le=2100)  # of the century that two digits mean
    utc: bool | None = None  # True converts times with an offset, which otherwise keep their local hour


class DataSpec(ReadingSpec):
    path: str | None = None  # a file or "builtin:NAME"; None for rows passed from Python
    target: str | None = None
    task: Literal["classification", "regression"] | None = None
    test: str | None = None
    group: str | Literal[False] | None = None  # None finds groups, and False treats all rows as independent
    order_by: str | None = None
    weight: str | None = None
    class_weight: Literal["balanced"] | dict[str, float] | None = None
    ignore: tuple[str, ...] = ()
    kinds: dict[str, Kind] = Field(default_factory=dict)
    case_sensitive: tuple[str, ...] = ()  # columns whose levels stay apart if case or spacing differs
    target_missing: tuple[str | int | float, ...] | None = None  # the values that mean "no target"
    image_shape: tuple[int, int] | tuple[int, int, int] | None = None  # height, width, channels


class ValidationSpec(Section):
    folds: int | None = Field(default=None, ge=1, le=MAX_FOLDS)  # 1 is a single dev split
    repeats: int | None = Field(default=None, ge=1, le=20)
    test_fraction: float = Field(default=0.2, ge=0, le=0.9)
    metric: str | None = None  # a key of METRICS, checked once the task is known
    target_error: float | None = Field(default=None, ge=0)


class SearchSpec(Section):
    trials: int | None = Field(default=None, ge=1, le=100_000)
    time: float | None = Field(default=None, gt=0)  # seconds
    preset: Literal["tuned", "plain"] = "tuned"
    sampler: Literal["tpe", "random", "grid"] = "tpe"
    prune: bool = True
    ensemble: bool = True
    seed: int = Field(default=0, ge=0, lt=2**32)
    workers: int | None = Field(default=None, ge=1, le=4096)
    parallel_trials: int | None = Field(default=None, ge=1)
    model_disk_gb: float = Field(default=2, gt=0)

    @field_validator("time", mode="before")
    @classmethod
    def _to_seconds(cls, time: Any) -> Any:
        if not isinstance(time, str):
            return time
        match = re.fullmatch(r"(\d+(?:\.\d+)?) *([a-z]*)", time.strip().lower())
        if not match or match[2] not in SECONDS:
            raise ValueError("write a time as 60s, 10m or 2h")
        return float(match[1]) * SECONDS[match[2]]


class Spec(Section):
    name: str | None = Field(default=None, max_length=80, pattern=r"^[^\x00-\x1f\x7f]*\S$")
    data: DataSpec = Field(default_factory=DataSpec)
    validation: ValidationSpec = Field(default_factory=ValidationSpec)
    search: SearchSpec = Field(default_factory=SearchSpec)
    space: SpaceField = Field(default_factory=dict)


SECTIONS: dict[str, type[Section]] = {"data": DataSpec, "validation": ValidationSpec, "search": SearchSpec}
SECTION_OF = {key: name for name, section in SECTIONS.items() for key in section.model_fields}
OPTIONS = {*SECTION_OF, "name", "space"}


def build_spec(written: dict[str, Any], options: dict[str, Any]) -> Spec:
    """Validates a study file's contents, overruled by options, which name a key without its section."""
    options = {key: value for key, value in options.items() if value is not None}
    if options.keys() & {"trials", "time"}:  # one kind of budget replaces the other kind too
        options = {"trials": None, "time": None} | options
    merged = _validate(written, from_options=False).model_dump()
    for key, value in options.items():
        (merged[SECTION_OF[key]] if key in SECTION_OF else merged)[key] = value
    return _validate(merged, from_options=True)


def _validate(written: dict[str, Any], *, from_options: bool) -> Spec:
    try:
        return Spec.model_validate(written)
    except ValidationError as invalid:
        error = invalid.errors()[0]
    if isinstance(cause := error.get("ctx", {}).get("error"), SweepsError):
        raise cause from None
    path = [str(step) for step in error["loc"]]
    section, key = (path[0], path[1]) if len(path) > 1 else ("", path[0])
    subject = option(key) if from_options else f"[{section}] {key}" if section else key
    if error["type"] == "extra_forbidden":
        known = SECTIONS.get(section, Spec).model_fields
        remedy = f"It belongs under [{SECTION_OF[key]}]." if key in SECTION_OF else suggest(key, known)
        raise SweepsError(f"{subject} is not a key of a study file. {remedy}")
    rule = error["msg"].removeprefix("Value error, ")
    if error["type"] == "string_pattern_mismatch":
        rule = "give one line of text that does not end in a space"
    raise SweepsError(f"{subject} cannot be {error['input']!r}: {rule[0].lower()}{rule[1:]}.")
