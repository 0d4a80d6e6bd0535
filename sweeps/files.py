"""Writing files so that a kill leaves either the old one or the whole new one."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from sweeps.errors import SweepsError

DRAFT_MARK = ".sweeps-draft"  # in the name of every unfinished file, and of none of the user's
REPLACE_ATTEMPTS = 20


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yields a temporary path to write to. When the block ends, that file replaces `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid4().hex[:12]}{DRAFT_MARK}")
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        _replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as draft:
        draft.write_bytes(text.encode(errors="replace"))


def remove_drafts(folder: Path) -> None:
    """Deletes what killed processes left of the files that they were writing."""
    for draft in folder.rglob(f".*{DRAFT_MARK}*"):
        draft.unlink(missing_ok=True)


def _replace(draft: Path, path: Path) -> None:
    """Windows refuses to replace a file while it is open, as it briefly is in a reader or a virus scanner."""
    for _ in range(REPLACE_ATTEMPTS):
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(0.1)
    raise SweepsError(f"Cannot replace {path}. Close the program that has it open, and try again.")
