"""A study's own copy of its rows and splits. Local workers map it into memory, and so share it."""

import json
import zlib
from collections.abc import Collection
from pathlib import Path
from tokenize import TokenError

import numpy as np

from nncore.arrays import Array
from sweeps.data.dataset import Dataset, Features, Fold
from sweeps.errors import SweepsError
from sweeps.files import atomic_write
from sweeps.store.folder import ARRAYS, REQUIRED_ARRAYS

SPLIT_ARRAYS = ("test", "fold_rows", "fold_sizes")


def save_snapshot(path: Path, data: Dataset, only: Collection[str] = ARRAYS) -> None:
    arrays = _to_arrays(data)
    for name in only:
        if name in arrays:
            with atomic_write(path / f"{name}.npy") as draft, draft.open("wb") as file:
                np.save(file, arrays[name], allow_pickle=False)
        else:
            (path / f"{name}.npy").unlink(missing_ok=True)


def load_snapshot(path: Path, checksums: dict[str, int] | None = None) -> Dataset:
    """The rows and splits, which are first compared with their `checksums`, if those are given."""
    damaged = damaged_arrays(path, checksums or {})
    arrays = {name: array for name in ARRAYS if (array := _load(path, name)) is not None}
    if damaged := damaged or [name for name in REQUIRED_ARRAYS if name not in arrays]:
        raise SweepsError(f"{path / damaged[0]}.npy is missing or damaged. Run the study again on its table.")
    texts = json.loads(arrays["texts"].tobytes()) if "texts" in arrays else np.empty((len(arrays["y"]), 0))
    parts = np.split(arrays["fold_rows"], arrays["fold_sizes"].cumsum()[:-1])
    return Dataset(
        features=Features(arrays["numbers"], arrays["codes"], np.array(texts, object)),
        y=arrays["y"],
        n_classes=int(arrays["classes"][0]),
        weights=arrays.get("weights"),
        groups=arrays.get("groups"),
        folds=tuple(map(Fold, parts[::2], parts[1::2], strict=True)),
        test=arrays["test"],
        positions=arrays.get("positions"),
    )


def checksums_of(data: Dataset) -> dict[str, int]:
    return {name: _checksum(array) for name, array in _to_arrays(data).items()}


def stored_checksum(path: Path, name: str) -> int | None:
    """None if the array cannot be read."""
    return None if (array := _load(path, name)) is None else _checksum(array)


def damaged_arrays(path: Path, checksums: dict[str, int]) -> list[str]:
    return [name for name, checksum in checksums.items() if stored_checksum(path, name) != checksum]


def _to_arrays(data: Dataset) -> dict[str, Array]:
    parts = [rows for fold in data.folds for rows in fold]
    texts = json.dumps(data.features.texts.tolist()).encode() if data.features.texts.size else None
    arrays = {
        "numbers": data.features.numbers,
        "codes": data.features.codes,
        "texts": texts and np.frombuffer(texts, np.uint8),
        "y": data.y,
        "classes": np.array([data.n_classes]),
        "weights": data.weights,
        "groups": data.groups,
        "test": data.test,
        "positions": data.positions,
        "fold_rows": np.concatenate(parts),
        "fold_sizes": np.array([len(rows) for rows in parts]),
    }
    return {name: np.ascontiguousarray(array) for name, array in arrays.items() if array is not None}


def _load(path: Path, name: str) -> Array | None:
    try:
        return np.asarray(np.load(path / f"{name}.npy", mmap_mode="r", allow_pickle=False))
    except FileNotFoundError, EOFError, ValueError, SyntaxError, TokenError:
        return None


def _checksum(array: Array) -> int:
    layout = json.dumps([array.dtype.str, array.shape, array.flags.c_contiguous]).encode()
    return zlib.crc32(array.reshape(-1).data, zlib.crc32(layout))
