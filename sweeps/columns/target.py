"""The target column: the task that it poses, and each row's value."""

import re
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sweeps.columns import MISSING_LEVEL, UNSEEN_LEVEL
from sweeps.columns.categories import is_boolean, level_codes, level_key, present_values
from sweeps.columns.cells import Text
from sweeps.columns.convert import Converter
from sweeps.columns.inference import MANY_VALUES, Inference, looks_numeric, mostly_readable
from sweeps.columns.numbers import is_missing
from sweeps.columns.schema import Column, LabelType, Schema
from sweeps.errors import SweepsError, option, suggest
from sweeps.io.names import words

MAX_CLASSES = 1_000

_CLASS_WORDS = {"class", "label", "category", "species", "type", "cluster", "id"}


def infer_target(
    name: str, text: Text, task: Literal["classification", "regression"] | None, inference: Inference
) -> Schema:
    """A schema that has no columns yet."""
    present = present_values(text) if len(text.distinct) <= 10 * MAX_CLASSES else None
    if present == []:
        raise SweepsError(f"The target {name!r} is empty in every row. Choose the column to predict.")
    numeric = None
    if task == "regression" or (looks_numeric(text) and (task or name not in inference.source.categorical)):
        column, values = inference.number(name, text)
        if not mostly_readable(text, values):
            if task == "regression":
                raise SweepsError(
                    f"Regression needs numbers, and the target {name!r} holds {_first_word(text, values)!r}. "
                    f"Mend it, or set {option('task', 'classification')}."
                )
        elif task == "regression" or (task is None and _is_quantity(name, text, values)):
            if len(np.unique(values[np.isfinite(values)])) < 2:
                raise _constant(name)
            return Schema(
                target=name,
                task="regression",
                columns=(),
                target_decimal=column.decimal,
                target_unit=column.unit,
            )
        else:
            numeric = values

    if (count := len(text.distinct if present is None else present)) > MAX_CLASSES:
        raise SweepsError(
            f"The target {name!r} has {count:,} classes, and the limit is {MAX_CLASSES:,}. "
            f"Merge the rare ones or, if it is a quantity, set {option('task', 'regression')}."
        )
    classes = _classes(text, present or [], numeric)
    if len(classes) < 2:
        raise _constant(name)
    if task is None and len(classes) > max(MANY_VALUES, 0.5 * len(text.codes)):
        raise SweepsError(
            f"The target {name!r} has {len(classes):,} different values, such as {classes[0][:60]!r}, in "
            f"{len(text.codes):,} rows. Choose a column of numbers or labels, or set {option('task')}."
        )
    return Schema(
        target=name,
        task="binary" if len(classes) == 2 else "multiclass",
        classes=classes,
        columns=(),
        label_type=_label_type(classes, inference.source.types.get(name)),
    )


def read_target(schema: Schema, text: Text, converter: Converter) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    if schema.task == "regression":
        column = Column(
            name=schema.target, kind="number", decimal=schema.target_decimal, unit=schema.target_unit
        )
        values = converter.numbers(column, text)
        return (values, ~np.isnan(values))
    codes = level_codes(text, schema.classes)
    if (unseen := codes == UNSEEN_LEVEL).any():
        label = text.cell(int(unseen.argmax()))
        raise SweepsError(
            f"Row {converter.row_numbers[unseen.argmax()]} has the label {label!r}, which training lacks. "
            f"Mend or remove it. {suggest(label, schema.classes)}"
        )
    return (codes.astype(np.int64), codes != MISSING_LEVEL)


def _constant(name: str) -> SweepsError:
    return SweepsError(f"The target {name!r} has only one value or class: nothing to learn. Choose another.")


def _first_word(text: Text, values: NDArray[np.float64]) -> str:
    return str(text.distinct[(np.isnan(values) & ~is_missing(text.distinct)).argmax()].as_py())[:60]


def _is_quantity(name: str, text: Text, values: NDArray[np.float64]) -> bool:
    known = np.isfinite(values)
    distinct, codes = np.unique(values[known], return_inverse=True)
    counts = np.bincount(codes, weights=text.counts[known])
    if len(distinct) <= 2:
        return False
    if (distinct % 1 != 0).any() or len(distinct) > MAX_CLASSES:
        return True
    if _CLASS_WORDS.intersection(words(name)[-1:]) and counts.mean() >= 2:
        return False
    if len(distinct) <= MANY_VALUES:
        return bool(counts.mean() < 5)
    # Many classes are numbered without gaps and are about equally common. Counts and ages have tails.
    is_numbering = distinct[0] in (0, 1) and distinct[-1] - distinct[0] == len(distinct) - 1
    return not (is_numbering and counts.mean() >= 5 and counts.var() <= 2 * counts.mean())


def _classes(text: Text, present: list[str], numeric: NDArray[np.float64] | None) -> tuple[str, ...]:
    """One label for each level_key, in its commonest spelling: 1 and 1.0 are one class."""
    boolean = is_boolean(present)
    written: list[str] = text.distinct.to_pylist()
    counts = dict(zip(written, text.counts, strict=True))
    labels = {
        level_key(value, boolean) if boolean or numeric is not None else value: value
        for value in sorted(present, key=lambda value: (counts[value], value))
    }
    ordered = sorted(labels.values())
    if boolean:
        ordered.sort(key=lambda label: level_key(label, boolean))
    elif numeric is not None:
        values = dict(zip(written, np.nan_to_num(numeric, nan=np.inf), strict=True))
        ordered.sort(key=values.__getitem__)
    return tuple(ordered)


def _label_type(classes: tuple[str, ...], stored: pa.DataType | None) -> LabelType:
    """The type that the labels had or, for a text file, that pandas would give them."""
    if stored is not None and pa.types.is_dictionary(stored):
        stored = stored.value_type
    if stored in (pa.string(), pa.large_string()):
        return "str"
    if {label.casefold() for label in classes} == {"false", "true"}:
        return "bool"
    if all(re.fullmatch(r"[+-]?(0|[1-9]\d{0,17})", label) for label in classes):
        return "int"
    is_float = all(re.fullmatch(r"[+-]?(0|[1-9]\d{0,15})(\.\d+)?(e[+-]\d+)?", label) for label in classes)
    return "float" if is_float else "str"
