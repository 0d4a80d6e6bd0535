"""Where a study's files lie, and how they are written so that a kill leaves no half of one."""

import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote


@dataclass(frozen=True)
class StudyFolder:
    root: Path  # the project, which holds studies/ and mlruns/
    name: str

    @property
    def path(self) -> Path:
        """Any name is one harmless folder: `a/b` becomes `a%2Fb`."""
        safe = "".join(letter if letter.isalnum() else quote(letter, safe=" ") for letter in self.name)
        return self.root / "studies" / (safe if safe.strip(".") else safe.replace(".", "%2E"))

    @property
    def database(self) -> Path:
        return self.path / "study.db"

    @property
    def storage_address(self) -> Path:
        """Stands in place of the database when the record is on a server."""
        return self.path / "storage.txt"

    @property
    def data(self) -> Path:
        return self.path / "data"

    @property
    def trials(self) -> Path:
        return self.path / "trials"

    @property
    def model(self) -> Path:
        return self.path / "model.npz"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    def trial(self, number: int) -> Path:
        return self.trials / f"{number}.npz"

    def kept_trials(self) -> set[int]:
        return {int(path.stem) for path in self.trials.glob("*.npz") if path.stem.isdecimal()}

    def exists(self) -> bool:
        return os.path.exists(self.database) or os.path.exists(self.storage_address)  # noqa: PTH110 long names


def study_folders(root: Path) -> list[StudyFolder]:
    folders = (StudyFolder(root, unquote(path.name)) for path in sorted(root.glob("studies/*/")))
    return [folder for folder in folders if folder.exists()]
