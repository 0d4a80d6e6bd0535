"""How a table was read: enough to read new rows the same way. It is stored in model files."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from sweeps.config.spec import DecimalMark, Kind, ReadingSpec

Task = Literal["binary", "multiclass", "regression"]
LabelType = Literal["str", "int", "float", "bool"]

ISO = "ISO8601"
GROUP, WEIGHT = "the group", "the row weight"  # two of the reasons why a column is no feature
DAY_PARTS = ("days", "year_sin", "year_cos", "day_of_month", "week_sin", "week_cos")
TIME_PARTS = ("hour_sin", "hour_cos")


class Column(BaseModel):
    """One column's kind, and every decision about how its cells are read."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    name: str
    kind: Kind
    why: str | None = None  # the reason that an ignored column is left out
    missing: tuple[str, ...] = ()  # further cells that are missing, in the target

    levels: tuple[str, ...] = ()  # sorted; a cell's code is its level's index
    case_sensitive: bool = False  # levels that differ only in case or spacing stay apart
    ngrams: bool = False  # a category whose levels are also read as text

    decimal: DecimalMark = "."
    unit: str = ""  # written beside each number, like "$" or "kg"
    suffixes: tuple[tuple[str, float], ...] = ()  # each with its factor, like ("k", 1000)
    scale: float = 1  # the factor for a number without a suffix
    max_percent: float | None = None  # the largest value that was written with %, as a fraction
    seconds: float | None = None  # in one unit of a duration
    bounds: Literal["missing", "value", "flag"] = "missing"  # `<5` is missing, 5, or 5 and a second feature
    boolean: bool = False  # false and true are 0 and 1

    date_format: str = ISO
    has_time: bool = False
    utc: bool = False  # or else a time with an offset keeps its local hour
    first_year: int = 1969  # of the century that two-digit years fall in

    def replace(self, **settings: object) -> Column:
        return self.model_copy(update=settings)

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
        if self.bounds == "flag":
            return (self.name, f"{self.name}:bound")
        return (self.name,) if self.kind == "number" else ()


class Schema(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    target: str
    task: Task
    classes: tuple[str, ...] = ()  # as the user wrote them, in class-number order
    columns: tuple[Column, ...]  # all but the target, in the table's order
    label_type: LabelType = "str"
    target_position: int | None = None  # where the target stood among the columns
    target_column: Column = Field(default_factory=lambda: Column(name="", kind="number"))
    order_column: Column | None = None
    weight_column: Column | None = None
    found_group: str | None = None  # the column that groups the rows, if the user named none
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
