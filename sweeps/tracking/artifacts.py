"""A run's artifacts, as files in a folder."""

from pathlib import Path

from sweeps.files import atomic_write, remove_drafts
from sweeps.tracking.values import Files

DRAFTS = ".*.sweeps-draft"  # what a kill leaves of a file that was being written


def write_files(folder: Path, files: Files) -> None:
    remove_drafts(folder)
    for name, content in files.items():
        with atomic_write(folder / name) as written:
            written.write_bytes(content if isinstance(content, bytes) else content.read_bytes())
