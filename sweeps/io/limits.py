"""The sizes past which a table is refused."""

from sweeps.errors import SweepsError

MIN_ROWS = 5
MAX_ROWS = 50_000_000
MAX_COLUMNS = 20_000
MAX_CLASSES = 1_000

# Reading holds each cell twice as a float64, and training needs room beside the table.
BYTES_PER_CELL = 20


def check_size(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise SweepsError(
            f"The table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Select or combine columns first."
        )
    if rows > MAX_ROWS:
        raise SweepsError(f"The table has more than {MAX_ROWS:,} rows, the limit. Use a sample of them.")


def check_enough_rows(rows: int) -> None:
    if rows < MIN_ROWS:
        raise SweepsError(
            f"The table has {rows} sample(s) with a target, and a study needs {MIN_ROWS} or more. Add rows."
        )


def check_memory(rows: int, columns: int, available: int) -> None:
    needed = rows * columns * BYTES_PER_CELL
    if needed > available:
        raise SweepsError(
            f"About {rows:,} rows of {columns:,} columns need {needed / 1e9:.1f} GB of memory, and "
            f"{available / 1e9:.1f} GB is free. Use a sample of the rows, fewer columns or a larger machine."
        )


def check_classes(target: str, classes: int) -> None:
    if classes > MAX_CLASSES:
        raise SweepsError(
            f"The target {target!r} has {classes:,} classes, and the limit is {MAX_CLASSES:,}. "
            "Merge the rare ones or, if it is a quantity, pass --task regression."
        )
