"""A study's folder: where its files lie, and which of them are the study's own."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from sweeps.errors import SweepsError, newer_format, option, suggest
from sweeps.files import DRAFT_MARK, write_text

FORMAT = 2  # of everything that is stored; migrations.py upgrades the earlier ones
REQUIRED_ARRAYS = ("numbers", "codes", "y", "classes", "test", "fold_rows", "fold_sizes")  # in data/
ARRAYS = (*REQUIRED_ARRAYS, "weights", "groups", "texts", "positions")
REFITS = "refits"  # within a study's folder, it holds one study for each table that the model was refitted on


class Manifest(NamedTuple):
    """The first file written to a study's folder. It proves that the folder is that study's."""

    id: str
    name: str  # of the Optuna study; it differs from the folder's if that was renamed or copied
    tables: tuple[str, ...] = ()  # the study's input files, which no command may overwrite
    format: int = FORMAT


@dataclass(frozen=True)
class StudyFolder:
    root: Path  # the project, which holds studies/ and mlruns/
    name: str
    parent: str = "studies"

    @property
    def path(self) -> Path:
        """Any name gives one harmless folder: `a/b` becomes `a%2Fb`."""
        safe = "".join(letter if letter.isalnum() else quote(letter, safe=" ") for letter in self.name)
        return self.root / self.parent / (safe if safe.strip(".") else safe.replace(".", "%2E"))

    @property
    def manifest(self) -> Path:
        return self.path / "nn-sweeps.json"

    @property
    def database(self) -> Path:
        return self.path / "study.db"

    @property
    def database_logs(self) -> list[Path]:
        return [self.path / f"study.db-{suffix}" for suffix in ("wal", "shm", "journal")]

    @property
    def storage_address(self) -> Path:
        """Stands in place of the database when the record is on a server."""
        return self.path / "storage.txt"

    @property
    def tracking_state(self) -> Path:
        return self.path / "mlflow.json"

    @property
    def tracking_lock(self) -> Path:
        return self.path / "mlflow.lock"

    @property
    def lock(self) -> Path:
        return self.path / "run.lock"

    @property
    def lock_holder(self) -> Path:
        return self.path / "holder.txt"

    @property
    def data(self) -> Path:
        return self.path / "data"

    @property
    def model(self) -> Path:
        """A copy of the latest model version."""
        return self.path / "model.npz"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    def trial(self, position: int) -> Path:
        return self.path / "trials" / f"{position}.npz"

    def model_version(self, version: int) -> Path:
        return self.path / "models" / f"{version}.npz"

    def held_out(self, version: int) -> Path:
        """That model's out-of-fold outputs."""
        return self.path / "predictions" / f"{version}.npz"

    def analysis(self, version: int, kind: str, key: str) -> Path:
        return self.path / "analyses" / f"{version}-{kind}-{key}.json"

    def analyses(self, version: int | None = None) -> list[Path]:
        """The stored results of `evaluate` and `explain`, of one model or of all."""
        pattern = rf"{version or '[0-9]+'}-(evaluate|explain)-[0-9a-z]+\.json"
        return sorted(path for path in self.path.glob("analyses/*") if re.fullmatch(pattern, path.name))

    def refit(self, name: str) -> StudyFolder:
        return StudyFolder(self.path, name, REFITS)

    def refits(self) -> list[StudyFolder]:
        return study_folders(self.path, REFITS)

    def trial_positions(self) -> list[int]:
        """The trials whose weights are here."""
        return _numbered_files(self.path / "trials")

    def model_versions(self) -> list[int]:
        return _numbered_files(self.path / "models")

    def stored_files(self) -> list[Path]:
        """The files that hold the study's data, trials and models. Some may not exist."""
        arrays = [self.data / f"{name}.npy" for name in ARRAYS]
        numbered = [*map(self.trial, self.trial_positions()), *map(self.model_version, self.model_versions())]
        numbered += [*map(self.held_out, _numbered_files(self.held_out(1).parent)), *self.analyses()]
        small = [self.tracking_state, self.tracking_lock, self.storage_address]
        return [self.database, *arrays, *numbered, self.model, *small, self.manifest]

    def exists(self) -> bool:
        # Unlike Path.exists, this does not raise on a name that is too long for a file.
        return any(map(os.path.exists, (self.manifest, self.database, self.storage_address)))

    def read_manifest(self) -> Manifest | None:
        if not os.path.exists(self.manifest):
            return None
        try:
            stored = json.loads(self.manifest.read_bytes())
            if stored["format"] <= FORMAT:
                return Manifest(stored["id"], stored["name"], tuple(stored["tables"]))
        except ValueError, KeyError, TypeError:
            raise SweepsError(
                f"{self.manifest} is damaged. Delete it; the next run writes a new one."
            ) from None
        raise newer_format(self.manifest, stored["format"], FORMAT)

    def write_manifest(self, manifest: Manifest) -> None:
        if manifest != self.read_manifest():
            write_text(self.manifest, json.dumps(manifest._asdict()) + "\n")

    def check_unused(self, database: object) -> None:
        """Refuses to start a new study here if that could destroy anything."""
        if self.trial_positions() or self.model_versions() or os.path.exists(self.model):
            raise SweepsError(
                f"{self.path} holds models, but {database} holds no study named {self.name!r}. Nothing was "
                f"changed. Bring the study's database back, or start a new study with {option('name')}."
            )
        locks = (self.lock, self.lock_holder)
        files = (path for path in self.path.glob("*") if path not in locks and DRAFT_MARK not in path.name)
        if not self.read_manifest() and any(files):
            raise SweepsError(
                f"{self.path} holds files that are not a study's. Nothing was changed. "
                f"Move that folder, or name the study otherwise with {option('name')}."
            )


def study_folders(root: Path, parent: str = "studies") -> list[StudyFolder]:
    folders = (StudyFolder(root, unquote(path.name), parent) for path in sorted(root.glob(f"{parent}/*/")))
    return [folder for folder in folders if folder.exists()]


def split_version(root: Path, name: str) -> tuple[StudyFolder, int | None]:
    """The study and the model version that `NAME@N` means. A study that is really named so comes first."""
    match = re.fullmatch(r"(.+)@([0-9]{1,9})", name)
    if match and not StudyFolder(root, name).exists():
        return StudyFolder(root, match[1]), int(match[2])
    return StudyFolder(root, name), None


def unknown_study(folder: StudyFolder) -> SweepsError:
    known = [each.name for each in study_folders(folder.root)]
    start = "Start one with `sweeps run`, or go to the folder that holds studies/."
    remedy = suggest(folder.name, known) if known else start
    return SweepsError(f"There is no study named {folder.name!r} here. {remedy}")


def _numbered_files(folder: Path) -> list[int]:
    stems = (path.stem for path in folder.glob("*.npz"))
    return sorted(int(stem) for stem in stems if re.fullmatch("0|[1-9][0-9]*", stem))
