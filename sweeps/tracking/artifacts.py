"""A run's artifacts, as files in a folder."""

from pathlib import Path

from sweeps.folder import replacing
from sweeps.tracking.values import Files

DRAFTS = ".*.part"  # what a kill leaves of a file that was being written


def write_files(folder: Path, files: Files) -> None:
    for draft in folder.rglob(DRAFTS):
        draft.unlink()
    for name, content in files.items():
        with replacing(folder / name) as file:
            file.write(content if isinstance(content, bytes) else content.read_bytes())
