"""The [data] and [validation] sections of a study file."""

from typing import Literal

from pydantic import Field

from sweeps.spec.section import Section


class ReadingSpec(Section):
    """Options for a file that cannot speak for itself. None leaves the choice to the reader."""

    sheet: str | int | None = None  # a name, or a position from 1
    separator: str | None = Field(default=None, min_length=1, max_length=1)
    encoding: str | None = None
    header: bool | None = None
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    date_format: str | None = None  # in strptime's notation


class DataSpec(ReadingSpec):
    path: str | None = None  # a file or "builtin:NAME"; None for rows passed from Python
    target: str | None = None
    task: Literal["classification", "regression"] | None = None
    test: str | None = None
    group: str | None = None
    order_by: str | None = None
    weight: str | None = None
    class_weight: Literal["balanced"] | dict[str, float] | None = None
    ignore: tuple[str, ...] = ()
    kinds: dict[str, Literal["number", "category", "date", "ignored"]] = Field(default_factory=dict)
    image_shape: tuple[int, int] | tuple[int, int, int] | None = None  # height, width, channels


class ValidationSpec(Section):
    folds: int | None = Field(default=None, ge=1, le=100)  # 1 is a single dev split; None follows the rows
    repeats: int | None = Field(default=None, ge=1, le=20)
    test_fraction: float = Field(default=0.2, ge=0, le=0.9)
    metric: Literal["log_loss", "error_rate", "roc_auc", "balanced_error", "rmse", "mae"] | None = None
    target_error: float | None = Field(default=None, ge=0)
