"""The stored results of `evaluate` and `explain`. They lie in files, so a running study can get them too."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal

from pydantic import ValidationError

from sweeps.files import write_text
from sweeps.store.folder import FORMAT, StudyFolder
from sweeps.store.record import Stored

HELD_OUT = "folds"  # the key of an analysis of the study's own rows


class Analysis(Stored):
    format: int = FORMAT
    kind: Literal["evaluate", "explain"]
    version: int  # of the model
    key: str  # a hash of the rows, or HELD_OUT
    table: str | None  # the name of their file
    created: float  # Unix time
    result: dict[str, Any]  # as the command prints it with --json


def save_analysis(folder: StudyFolder, analysis: Analysis) -> None:
    """The same model and rows give the same result, so one that is stored stays."""
    if not (path := folder.analysis(analysis.version, analysis.kind, analysis.key)).exists():
        write_text(path, analysis.model_dump_json())


def load_analyses(folder: StudyFolder, version: int | None = None) -> Iterator[Analysis]:
    for path in folder.analyses(version):
        with suppress(OSError, ValidationError):  # it can be made again
            yield Analysis.model_validate_json(path.read_bytes())
