"""A study's own copy of its rows and splits. Local workers map it into memory, and so share it."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from nncore.arrays import Array
from sweeps.data.dataset import Dataset, Features, Fold
from sweeps.errors import SweepsError
from sweeps.files import atomic_write

LAST_WRITTEN = "classes"


def has_snapshot(path: Path) -> bool:
    return (path / f"{LAST_WRITTEN}.npy").exists()


def save_snapshot(path: Path, data: Dataset) -> None:
    (path / f"{LAST_WRITTEN}.npy").unlink(missing_ok=True)
    parts = [rows for fold in data.folds for rows in fold]
    arrays = {
        **data.features._asdict(),
        "y": data.y,
        "weights": data.weights,
        "groups": data.groups,
        "test": data.test,
        "fold_rows": np.concatenate(parts),
        "fold_sizes": np.array([len(rows) for rows in parts]),
        LAST_WRITTEN: np.array([data.n_classes]),
    }
    for name, array in arrays.items():
        if array is None:
            (path / f"{name}.npy").unlink(missing_ok=True)
        else:
            with atomic_write(path / f"{name}.npy") as draft, draft.open("wb") as file:
                np.save(file, np.ascontiguousarray(array), allow_pickle=False)


def load_snapshot(path: Path) -> Dataset:
    def load(name: str) -> Array:
        file = path / f"{name}.npy"
        try:
            return np.asarray(np.load(file, mmap_mode="r", allow_pickle=False))
        except (FileNotFoundError, EOFError, ValueError) as error:
            remedy = f"Delete {path}, and run the study again on its table."
            raise SweepsError(f"{file} is missing or damaged. {remedy}") from error

    def optional(name: str) -> Array | None:
        return load(name) if (path / f"{name}.npy").exists() else None

    parts = np.split(load("fold_rows"), load("fold_sizes").cumsum()[:-1])
    return Dataset(
        features=Features(load("numbers"), load("codes")),
        y=load("y"),
        n_classes=int(load(LAST_WRITTEN)[0]),
        weights=optional("weights"),
        groups=optional("groups"),
        folds=tuple(map(Fold, parts[::2], parts[1::2])),
        test=load("test"),
    )


@cache
def _load_once(path: Path) -> Dataset:
    return load_snapshot(path)


class SharedSnapshot:
    """Travels to a worker as a path, and arrives as the Dataset."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()

    def __reduce__(self) -> tuple[Any, ...]:
        return _load_once, (self.path,)
