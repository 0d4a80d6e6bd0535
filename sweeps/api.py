"""The Python interface. The command line goes through the same code."""

import time
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from sweeps.data.new_rows import label_values
from sweeps.errors import SweepsError
from sweeps.model.ensemble import Ensemble, load_ensemble
from sweeps.model.predictions import predictions
from sweeps.store.folder import StudyFolder
from sweeps.store.record import Record

if TYPE_CHECKING:
    from nncore.arrays import Array


class Study:
    """A stored study, or a model file alone, which can only predict."""

    def __init__(
        self, folder: StudyFolder, *, storage: str | None = None, model_file: Path | None = None
    ) -> None:
        self._folder, self._storage, self._model_file = folder, storage, model_file

    def __repr__(self) -> str:
        return f"sweeps.load({str(self._model_file or self.name)!r})"

    @property
    def name(self) -> str:
        return self._folder.name

    @property
    def record(self) -> Record:
        """Everything that is stored, as of now."""
        from sweeps.store.database import read_study

        if self._model_file:
            raise SweepsError(f"{self._model_file} holds a model and no trials. Load its study by name.")
        return read_study(self._folder, self._storage)

    @cached_property
    def model(self) -> Ensemble:
        """The final model or, if a run was cut short or is going on, one made of the trials so far."""
        if self._model_file:
            return load_ensemble(self._model_file)
        if self._folder.model.exists():
            model = load_ensemble(self._folder.model)
            if all(number < model.metadata.trials for number in self._folder.kept_trials()):
                return model
        from sweeps.model.build import build_model
        from sweeps.store.snapshot import load_snapshot

        return build_model(self.record, load_snapshot(self._folder.data), self._folder).model

    def summary(self) -> dict[str, Any]:
        """What `sweeps show --json` prints."""
        from sweeps.report.summary import summary

        return summary(self.record)

    def leaderboard(self) -> pd.DataFrame:
        """One row per trial: the complete ones first, from the best down."""
        from sweeps.report.summary import leaderboard_rows

        return pd.DataFrame(leaderboard_rows(self.record))

    def predict(self, rows: "pd.DataFrame | Array | str | Path", keep: Sequence[str] = ()) -> pd.DataFrame:
        """One row per input row: `prediction`, and `p_<label>` for each class."""
        source = Path(rows) if isinstance(rows, str) else rows
        labels = label_values(self.model.metadata.table)
        keep = [keep] if isinstance(keep, str) else keep
        predicted = pd.concat(predictions(self.model, source, labels, keep), ignore_index=True)
        return predicted.set_axis(rows.index) if isinstance(rows, pd.DataFrame) else predicted


def run(
    source: "pd.DataFrame | Array | str | Path",
    *,
    directory: str | Path = ".",
    progress: bool = False,
    **options: Any,
) -> Study:
    """Runs, resumes or extends a study of a DataFrame, a table, a study file or a study's name.

    The options are the keys of a study file (`target`, `trials`, `time`, `space` and so on), and `name`,
    `from_study`, `storage`, `tracking_uri` and `scheduler`. studies/ and mlruns/ go under `directory`.
    """
    started = time.monotonic()
    from sweeps.report.progress import Progress
    from sweeps.sources import request_for
    from sweeps.study import run_study

    request = request_for(source, options, Path(directory).resolve(), started)
    folder, _ = run_study(request, Progress(shown=progress))
    return Study(folder, storage=request.storage)


def load(name: str | Path, *, directory: str | Path = ".", storage: str | None = None) -> Study:
    """A study by its name, or a model by the path of its file."""
    folder = StudyFolder(Path(directory).resolve(), str(name))
    if folder.exists():
        return Study(folder, storage=storage)
    if Path(name).is_file():
        study = Study(folder, model_file=Path(name).resolve())
        study.model  # noqa: B018 a damaged file is refused now, not at the first prediction
    else:
        study = Study(folder, storage=storage)
        study.record  # noqa: B018 and so is an unknown name
    return study
