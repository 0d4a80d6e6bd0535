"""The target column: the task that it poses, and each row's value."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sweeps.columns import MISSING_LEVEL, UNSEEN_LEVEL, categories
from sweeps.columns.categories import is_boolean
from sweeps.columns.cells import Strings
from sweeps.columns.convert import MAX_TEXT_CHARACTERS, Converter, parse
from sweeps.columns.inference import MANY_VALUES, Inference, mostly_readable
from sweeps.columns.numbers import is_missing, parse_numbers
from sweeps.columns.schema import Column, LabelType, Schema
from sweeps.errors import SweepsError, option, suggest
from sweeps.io.names import words
from sweeps.io.source import MISSING_WORDS, STRINGS

MAX_CLASSES = 1_000

Counts = dict[str, int]  # rows by label

_CLASS_WORDS = {"class", "label", "category", "species", "type", "cluster", "id"}
_COUNT_WORDS = {"count", "counts", "cnt", "num", "n", "quantity", "qty", "visits", "claims", "goals"}
_SENTINELS = [sign * (10**digits - 1) for digits in range(3, 10) for sign in (-1, 1)] + [-99, -999.9, -9999.9]


def infer_target(name: str, strings: Strings, inference: Inference) -> Schema:
    """A schema that has no columns yet."""
    task, stated = inference.options.task, inference.options.target_missing
    column = Column(name=name, kind="category", missing=tuple(map(str, stated or ())))
    strings, parsed = _blank(strings, column), None
    if task == "regression" and len(strings.filled):
        parsed = inference.number(name, strings)
        if not mostly_readable(strings, parsed[1]):
            word = strings.first(strings.strays(parsed[1]))
            raise SweepsError(
                f"Regression needs numbers, and the target {name!r} holds {word!r}. "
                f"Mend it, or set {option('task', 'classification')}."
            )
    elif task or not inference.source.has_type(name, pa.types.is_dictionary):
        parsed = inference.as_number(name, strings)
    if not parsed:
        return _infer_classes(column, strings, inference)

    missing = _find_sentinels(name, strings, parsed[1]) if stated is None else column.missing
    column = parsed[0].replace(missing=missing, bounds="value")
    values = parse(column, _blank(strings, column)) if missing else parsed[1]
    if task == "regression" or (task is None and (column.seconds or _is_quantity(name, strings, values))):
        _check_varies(name, len(np.unique(values[np.isfinite(values)])))
        return Schema(target=name, task="regression", columns=(), target_column=column)
    dashes = set(strings.distinct.filter(is_missing(strings.distinct)).to_pylist()) - MISSING_WORDS
    column = column.replace(missing=(*missing, *sorted(dashes)))
    return _infer_classes(column, _blank(strings, column), inference)


def _infer_classes(column: Column, strings: Strings, inference: Inference) -> Schema:
    name, counts, is_numeric = column.name, categories.count_values(strings), column.kind == "number"
    if not is_numeric:
        counts |= _find_na_classes(name, strings, counts, inference)
    case_sensitive = name in inference.case_sensitive or categories.case_matters(counts)
    boolean = is_boolean(counts)

    def key(label: str) -> object:
        if boolean or is_numeric:
            return categories.level_key(label, boolean, case_sensitive=False)
        return label if case_sensitive else categories.fold(label)

    # One label for each class, in its commonest spelling: 1 and 1.0 are one class, and so are Yes and yes.
    labels = {key(label): label for label in categories.sort_by_count(counts)}
    classes = [labels[0], labels[1]] if boolean else sorted(labels.values())
    _check_classes(name, classes, len(strings.codes) if inference.options.task is None else None)
    if is_numeric and not boolean:
        classes = [classes[index] for index in parse_numbers(pa.array(classes), column).argsort(stable=True)]
    inference.note_merged(name, counts, tuple(classes))
    column = Column(name=name, kind="category", missing=column.missing, case_sensitive=case_sensitive)
    return Schema(
        target=name,
        task="binary" if len(classes) == 2 else "multiclass",
        classes=tuple(classes),
        columns=(),
        label_type=_label_type(classes, inference.source.types.get(name)),
        target_column=column,
    )


def read_target(schema: Schema, strings: Strings, converter: Converter) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each row's value or class number, and whether it has one."""
    strings = _blank(strings, schema.target_column)
    if schema.task == "regression":
        values = converter.values(schema.target_column, strings)[strings.codes]
        return values, ~np.isnan(values)
    codes = categories.level_codes(strings, schema.classes, schema.target_column.case_sensitive)
    if (unseen := codes == UNSEEN_LEVEL).any():
        label = strings.cell(unseen.argmax())
        raise SweepsError(
            f"Row {converter.row_numbers[unseen.argmax()]} has the label {label!r}, which training lacks. "
            f"Mend or remove it. {suggest(label, schema.classes)}"
        )
    return codes.astype(np.int64), codes != MISSING_LEVEL


def _blank(strings: Strings, column: Column) -> Strings:
    """The cells, with those emptied that the column calls missing, however a number is spelled."""
    if not column.missing:
        return strings
    numbers = parse_numbers(pa.array(column.missing), Column(name="", kind="number"))
    is_blank = strings.among(column.missing) | np.isin(parse(column.replace(scale=1), strings), numbers)
    return Strings(pc.if_else(is_blank, "", strings.distinct), strings.codes)


def _ambiguous(name: str, value: str, meaning: str) -> SweepsError:
    leave_out, keep = option("target_missing", [value]), option("target_missing", [])
    return SweepsError(
        f"In the target {name!r}, {value} may be {meaning} or mean that the target is missing. "
        f"To leave those rows out, set {leave_out}. To keep them, set {keep}."
    )


def _find_sentinels(name: str, strings: Strings, values: NDArray[np.float64]) -> tuple[str, ...]:
    """Values like -9999 that lie so far from all others that they stand for a missing one."""
    is_nines = np.isin(values, _SENTINELS)
    others, found = values[~is_nines & np.isfinite(values)], []
    spread = np.ptp(others) if len(others) else 0
    for value in np.unique(values[is_nines]) if spread else ():
        distance, written = max(others.min() - value, value - others.max()) / spread, f"{value:.10g}"
        if distance > (3 if value < 0 else 20) or value < 0 <= others.min():
            found.append(written)
        elif distance > 1 and strings.counts[values == value].sum() > 1:
            raise _ambiguous(name, written, "a real value")
    return tuple(found)


def _find_na_classes(name: str, strings: Strings, counts: Counts, inference: Inference) -> Counts:
    """The rows of `NA` and the like, where that is a class beside the counted labels and not missing."""
    found = {word: int(strings.counts[strings.among([word])].sum()) for word in ("NA", "N/A", "n/a")}
    found = {word: rows for word, rows in found.items() if rows and word not in counts}
    if inference.options.target_missing is not None:
        return found
    found = {word: rows for word, rows in found.items() if rows >= 0.05 * len(strings.codes)}
    if not counts or is_boolean(counts):
        return {}
    for word, rows in found.items():
        # R writes NA for whatever is missing, so then it stands in other columns too.
        is_elsewhere = sum(pc.equal(column, word).true_count > 0 for column in inference.source.head) > 1
        is_as_common = rows >= 0.6 * len(strings.codes) / (len(counts) + 1)
        if "None" not in counts and (is_elsewhere or not is_as_common):
            raise _ambiguous(name, word, "a class")
        remedy = option("target_missing", [word])
        inference.source.notes[word] = f"{word!r} is read as a class. If it means missing, set {remedy}."
    return found


def _is_quantity(name: str, strings: Strings, values: NDArray[np.float64]) -> bool:
    known = np.isfinite(values)
    distinct, codes = np.unique(values[known], return_inverse=True)
    counts = np.bincount(codes, weights=strings.counts[known])
    if len(distinct) <= 2:
        return False
    if (distinct % 1 != 0).any() or len(distinct) > MAX_CLASSES:
        return True
    if _CLASS_WORDS.intersection(words(name)[-1:]) and counts.mean() >= 2:
        return False
    if counts.mean() < 5 or _COUNT_WORDS.intersection(words(name)) or words(name)[:2] == ["number", "of"]:
        return True
    if len(distinct) > MANY_VALUES:  # so many classes are numbered without gaps, and about equally common
        is_numbering = distinct[0] in (0, 1) and distinct[-1] - distinct[0] == len(distinct) - 1
        return not (is_numbering and counts.var() <= 2 * counts.mean())
    # Counts start at 0 or 1, rise to one peak, apart from any heap of zeros, and thin out into a tail.
    steps, peak = np.diff(counts[1:]), counts[1:].argmax()
    has_one_peak = np.r_[-steps[:peak], steps[peak:]].clip(0).sum() <= 4 * np.sqrt(counts[1:].max())
    has_tail = counts[-1] <= max(8, len(distinct) * counts.sum() / 200) and counts[-1] < counts.max() / 5
    return bool(has_tail and has_one_peak and len(distinct) > (3 if distinct[0] in (0, 1) else 10))


def _check_varies(name: str, values: int) -> None:
    if values < 2:
        holds = "has only one value or class" if values else "is empty in every row"
        raise SweepsError(f"The target {name!r} {holds}: nothing to learn. Choose another.")


def _check_classes(name: str, classes: list[str], rows: int | None) -> None:
    """`rows` is None where the user has asked for classes."""
    _check_varies(name, len(classes))
    if len(classes) > MAX_CLASSES or max(map(len, classes)) > MAX_TEXT_CHARACTERS:
        raise SweepsError(
            f"The target {name!r} has {len(classes):,} classes. The limit is {MAX_CLASSES:,} short labels. "
            f"Merge the rare ones or, if it is a quantity, set {option('task', 'regression')}."
        )
    if rows and len(classes) > max(MANY_VALUES, rows / 2):
        raise SweepsError(
            f"The target {name!r} has {len(classes):,} different values, such as {classes[0][:60]!r}, in "
            f"{rows:,} rows. Choose a column of numbers or repeated labels, or set {option('task')}."
        )


def _label_type(classes: list[str], stored: pa.DataType | None) -> LabelType:
    """The type that the labels had or, for a text file, that pandas would give them."""
    if getattr(stored, "value_type", stored) in (*STRINGS, pa.string_view()):
        return "str"
    if {label.casefold() for label in classes} == {"false", "true"}:
        return "bool"
    if all(re.fullmatch(r"[+-]?(0|[1-9]\d{0,17})", label) for label in classes):
        return "int"
    is_float = all(re.fullmatch(r"[+-]?(0|[1-9]\d{0,15})(\.\d+)?(e[+-]\d+)?", label) for label in classes)
    return "float" if is_float else "str"
