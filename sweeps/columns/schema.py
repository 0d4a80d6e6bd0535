"""How a table was read: enough to read new rows the same way. It is stored in model files."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from sweeps.config.spec import DecimalMark, Kind, ReadingSpec

Task = Literal["binary", "multiclass", "regression"]
LabelType = Literal["str", "int", "float", "bool"]

DAY_PARTS = ("days", "year_sin", "year_cos", "day_of_month", "week_sin", "week_cos")
TIME_PARTS = ("hour_sin", "hour_cos")


class Column(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()  # sorted; a cell's code is its level's index
    ngrams: bool = False  # a category whose levels are also read as text
    why: str | None = None  # the reason that an ignored column is left out
    decimal: DecimalMark = "."
    unit: str = ""  # written beside each number, like "$" or "kg"
    date_format: str | None = None
    has_time: bool = False

    @property
    def has_text(self) -> bool:
        """Whether this column fills one of `Features.texts`."""
        return self.kind == "text" or self.ngrams

    @property
    def number_names(self) -> tuple[str, ...]:
        """The columns of `Features.numbers` that this column fills."""
        if self.kind == "date":
            parts = DAY_PARTS + TIME_PARTS if self.has_time else DAY_PARTS
            return tuple(f"{self.name}:{part}" for part in parts)
        return (self.name,) if self.kind == "number" else ()


class Schema(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    target: str
    task: Task
    classes: tuple[str, ...] = ()  # as the user wrote them, in class-number order
    columns: tuple[Column, ...]  # all but the target, in the table's order
    label_type: LabelType = "str"
    target_position: int | None = None  # where the target stood among the columns
    target_decimal: DecimalMark = "."
    target_unit: str = ""
    has_header: bool = True
    reading: ReadingSpec = ReadingSpec()

    @property
    def used_columns(self) -> tuple[Column, ...]:
        return tuple(column for column in self.columns if column.kind != "ignored")

    @property
    def category_columns(self) -> tuple[Column, ...]:
        return tuple(column for column in self.columns if column.kind == "category")

    @property
    def number_names(self) -> tuple[str, ...]:
        return tuple(name for column in self.columns for name in column.number_names)

    @property
    def category_names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.category_columns)

    @property
    def text_names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns if column.has_text)
