"""Arrays on disk: NumPy's .npz, with a format version and without pickle."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from nncore.arrays import Array
from sweeps.errors import SweepsError, newer_format
from sweeps.files import atomic_write
from sweeps.store.folder import FORMAT


def as_bytes(text: str) -> Array:
    return np.frombuffer(text.encode(), np.uint8)


def write_archive(path: Path, arrays: dict[str, Array]) -> None:
    with atomic_write(path) as draft, draft.open("wb") as file:
        np.savez(file, allow_pickle=False, format=np.array(FORMAT), **arrays)


@contextmanager
def read_archive(path: Path, remedy: str) -> Iterator[Mapping[str, Array]]:
    """The archive's arrays, each checked against its checksum as it is read."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            if archive["format"] > FORMAT:
                raise newer_format(path, int(archive["format"]), FORMAT)
            yield archive
    except SweepsError, PermissionError:
        raise
    except FileNotFoundError as error:
        raise SweepsError(f"{path} is missing. {remedy}") from error
    except (BadZipFile, EOFError, KeyError, ValueError, OSError, NotImplementedError) as error:
        raise SweepsError(f"{path} is damaged, or is not a file of nn-sweeps. {remedy}") from error
