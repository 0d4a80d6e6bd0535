"""The Spec: everything that a user can say about a study."""

import re
from typing import Any, Literal

from pydantic import Field, ValidationError, field_validator

from sweeps.errors import SweepsError, suggest
from sweeps.spec.data import DataSpec, ValidationSpec
from sweeps.spec.section import Section
from sweeps.spec.space import Space, checked_space

SECONDS = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}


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

    @field_validator("time", mode="before")
    @classmethod
    def _in_seconds(cls, time: Any) -> Any:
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
    space: Space = Field(default_factory=dict)

    @field_validator("space")
    @classmethod
    def _checked(cls, space: Space) -> Space:
        return checked_space(space)


SECTIONS: dict[str, type[Section]] = {"data": DataSpec, "validation": ValidationSpec, "search": SearchSpec}
SECTION_OF = {key: name for name, section in SECTIONS.items() for key in section.model_fields}


def build_spec(written: dict[str, Any], options: dict[str, Any]) -> Spec:
    """Validates a study file's contents, overruled by options, which name a key without its section."""
    options = {key: value for key, value in options.items() if value is not None}
    if options.keys() & {"trials", "time"}:  # a budget replaces the other kind too
        options = {"trials": None, "time": None} | options
    merged = _validated(written).model_dump()
    for key, value in options.items():
        if key in SECTION_OF:
            merged[SECTION_OF[key]][key] = value
        elif key in ("name", "space"):
            merged[key] = value
        else:
            raise SweepsError(f"There is no option {key!r}. {suggest(key, [*SECTION_OF, 'name', 'space'])}")
    return _validated(merged)


def _validated(written: dict[str, Any]) -> Spec:
    try:
        return Spec.model_validate(written)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        if isinstance(cause := error.get("ctx", {}).get("error"), SweepsError):
            raise cause from None
        path = [str(step) for step in error["loc"]]
        section, key = (path[0], path[1]) if len(path) > 1 else ("", path[0])
        place = f"[{section}] {key}" if section else key
        if error["type"] == "extra_forbidden":
            known = SECTIONS.get(section, Spec).model_fields
            remedy = f"It belongs under [{SECTION_OF[key]}]." if key in SECTION_OF else suggest(key, known)
            raise SweepsError(f"{place} is not a key of a study file. {remedy}") from None
        rule = error["msg"].removeprefix("Value error, ")
        if error["type"] == "string_pattern_mismatch":
            rule = "give one line of text that does not end in a space"
        raise SweepsError(f"{place} cannot be {error['input']!r}: {rule[0].lower()}{rule[1:]}.") from None
