"""The Python interface. The command line goes through the same code."""

import time as clock
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from sweeps.data.new_rows import label_values
from sweeps.errors import SweepsError
from sweeps.model.ensemble import Ensemble, load_ensemble
from sweeps.model.predictions import predictions
from sweeps.store.folder import StudyFolder, split_version
from sweeps.store.record import Record, unknown_version

if TYPE_CHECKING:
    from optuna.pruners import BasePruner
    from optuna.samplers import BaseSampler


class Study:
    """A stored study and one of its models, as `run` and `load` return it.

    The model is the one that was the latest then, and stays so. One loaded from a file can only predict.

    Attributes
    ----------
    name : str
    version : int or None
        The N of the model's `NAME@N`. None until a run of the study has ended.
    """

    def __init__(
        self, folder: StudyFolder, version: int | None, storage: str | None, model_file: Path | None = None
    ) -> None:
        self._folder, self._storage, self._model_file, self._as_of = folder, storage, model_file, version
        self.name = folder.name
        self.version = max(folder.model_versions(), default=None) if version is None else version

    def __repr__(self) -> str:
        name = f"{self.name}@{self.version}" if self.version else self.name
        return f"sweeps.load({str(self._model_file or name)!r})"

    @property
    def record(self) -> Record:
        """Everything that is stored: as of now, or for `NAME@N` as of that version."""
        from sweeps.store.studies import open_record

        if self._model_file:
            raise SweepsError(f"{self._model_file} holds a model and no trials. Load its study by name.")
        record = open_record(self._folder, self._storage)
        return record.as_of(self._as_of) if self._as_of else record

    @cached_property
    def model(self) -> Ensemble:
        """The shipped model or, if no run has ended yet, one made of the trials so far."""
        folder = self._folder
        if self._model_file:
            return load_ensemble(self._model_file)
        if self.version in folder.model_versions():
            return load_ensemble(folder.model_version(self.version))
        if self.version in (None, 1) and not folder.model_versions() and folder.model.exists():
            return load_ensemble(folder.model)  # the study could not be migrated, as on a read-only disk
        if self.version is not None:
            raise unknown_version(self.name, self.version, folder.model_versions())
        from sweeps.model.build import select_members
        from sweeps.store.snapshot import load_snapshot

        record = self.record
        return select_members(record, load_snapshot(folder.data, record.setup.checksums), folder).ensemble()

    def summary(self) -> dict[str, Any]:
        """The study's errors, verdicts and trials, as `sweeps show --json` prints them.

        Examples
        --------
        >>> sweeps.load("wine").summary()["expected_error"]
        """
        from sweeps.report.summary import summary

        return summary(self.record)

    def leaderboard(self) -> pd.DataFrame:
        """One row per trial, with its errors and hyperparameters. The best complete trial comes first.

        Examples
        --------
        >>> sweeps.load("wine").leaderboard().head()
        """
        from sweeps.report.summary import leaderboard_rows

        return pd.DataFrame(leaderboard_rows(self.record))

    def predict(self, rows: Any, keep: str | Sequence[str] = ()) -> pd.DataFrame:
        """Predicts every row of a table.

        Parameters
        ----------
        rows : DataFrame, array or path
            The rows, with the columns that the model learned from, in any order.
        keep : str or list of str
            Columns to copy to the result, such as an identifier.

        Returns
        -------
        DataFrame
            One row per input row, with `prediction` and, for classes, a probability `p_<label>` for each.

        Examples
        --------
        >>> sweeps.load("wine").predict("new.csv")
        """
        source = Path(rows) if isinstance(rows, str) else rows
        keep = [keep] if isinstance(keep, str) else keep
        chunks = predictions(self.model, source, label_values(self.model.metadata.table), keep)
        predicted = pd.concat(chunks, ignore_index=True)
        return predicted.set_axis(rows.index) if isinstance(rows, pd.DataFrame) else predicted

    def sync(self, tracking_uri: str | None = None) -> str:
        """Delivers to MLflow whatever it lacks of the study, and returns MLflow's address.

        Parameters
        ----------
        tracking_uri : str
            An MLflow server. By default it is where the study's last run logged.

        Examples
        --------
        >>> sweeps.load("wine").sync()
        """
        from sweeps.tracking import tracker

        return tracker.sync(self._folder, self.record, tracking_uri)

    def register(self, model_name: str, tracking_uri: str | None = None) -> str:
        """Adds the model to MLflow's registry, as a version that never changes, and returns its address.

        Parameters
        ----------
        model_name : str
            The registered model that gets the version. It is created if there is none.
        tracking_uri : str
            As for `sync`.

        Examples
        --------
        >>> sweeps.load("wine@2").register("grapes")
        'models:/grapes/1'
        """
        from sweeps.tracking import tracker

        record = self.record.as_of(self.version) if self.version else self.record
        return tracker.register(self._folder, record, model_name, tracking_uri)


def run(
    source: Any,
    *,
    target: str | None = None,
    task: Literal["classification", "regression"] | None = None,
    name: str | None = None,
    trials: int | None = None,
    time: float | str | None = None,
    metric: str | Callable[..., float] | None = None,
    folds: int | None = None,
    repeats: int | None = None,
    test_fraction: float | None = None,
    test: Any = None,
    target_error: float | None = None,
    group: str | Literal[False] | None = None,
    order_by: str | None = None,
    weight: str | None = None,
    class_weight: Literal["balanced"] | Mapping[str, float] | None = None,
    ignore: Sequence[str] | None = None,
    kinds: Mapping[str, str] | None = None,
    image_shape: Sequence[int] | None = None,
    space: Mapping[str, Any] | None = None,
    preset: Literal["tuned", "plain"] | None = None,
    sampler: "Literal['tpe', 'random', 'grid'] | BaseSampler | None" = None,
    pruner: "BasePruner | None" = None,
    prune: bool | None = None,
    ensemble: bool | None = None,
    seed: int | None = None,
    from_study: str | None = None,
    workers: int | None = None,
    parallel_trials: int | None = None,
    scheduler: str | None = None,
    directory: str | Path = ".",
    storage: str | None = None,
    model_disk_gb: float | None = None,
    track: bool = True,
    tracking_uri: str | None = None,
    progress: bool = False,
    path: str | Path | None = None,
    sheet: str | int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    decimal: Literal[".", ","] | None = None,
    day_first: bool | None = None,
    date_format: str | None = None,
    first_year: int | None = None,
    utc: bool | None = None,
    quotes: bool | None = None,
    fill_merged: bool | None = None,
    period_numbers: bool | None = None,
    case_sensitive: Sequence[str] | None = None,
    target_missing: Sequence[str | float] | None = None,
) -> Study:
    """Runs, resumes or extends a study: searches for networks, and ships a model made of the best ones.

    A parameter that is None takes its value from the study file or the stored study, or else its default.

    Parameters
    ----------
    source : DataFrame, array, str or path
        The rows, a table's file, a study file, `"builtin:NAME"`, or the name of an existing study.
    target : str
        The column to predict.
    task : {"classification", "regression"}
        Inferred from the target by default.
    name : str
        The study's name. By default it is the file's, or is made from the target and the rows.
    trials : int, default 30
        The study's total of trials. A higher number extends the study.
    time : float or str
        This call's wall time, in seconds or as `"60s"`, `"10m"` or `"2h"`. Alone, it lifts `trials`.
    metric : str or callable, default "log_loss" or "rmse"
        What the model is chosen for; docs/study-file.md lists the names. A function takes the true values and
        the predicted values or probabilities, and returns an error of 0 or more.
    folds, repeats : int
        The folds of cross-validation, 5 by default, and how often it is repeated on other folds.
    test_fraction : float, default 0.2
        The share of rows that is set aside to test the final model.
    test : DataFrame, str or path
        Test rows of their own, in place of `test_fraction`.
    target_error : float
        The error that you know to be achievable, for the diagnosis.
    group : str or False
        A column whose groups stay on one side of every split. By default an identifier like `patient_id`
        does that, and copies of a row stay together. False treats all rows as independent.
    order_by, weight : str
        Columns to validate forward in time by, and to weight the rows by.
    class_weight : "balanced" or dict
        A weight for each class.
    ignore : list of str
        Columns to leave out.
    kinds : dict
        Overrules how columns are read, as in `{"zip": "category"}`.
    image_shape : tuple of int
        Height, width and perhaps channels, if every feature is a pixel.
    space : dict
        For each hyperparameter, a value, a list of choices, or a range as a dict of `low`, `high` and `log`.
    preset : {"tuned", "plain"}, default "tuned"
        Fills in what `space` leaves out. `"plain"` is the textbook network.
    sampler : {"tpe", "random", "grid"} or optuna.samplers.BaseSampler, default "tpe"
        How recipes are chosen from the space. A sampler of your own serves this call, and is not stored.
    pruner : optuna.pruners.BasePruner
        Decides in this call which trials are stopped early, in place of the default pruner.
    prune, ensemble : bool, default True
        Whether to stop poor trials early, and whether the model combines several trials.
    seed : int, default 0
        Seeds the splits, the search and the weights.
    from_study : str
        An earlier study, whose best recipes are tried first.
    workers, parallel_trials : int
        How many processes train, by default one per core, and how many trials they may work on at once.
    scheduler : str
        The address of a Dask scheduler, to train on its cluster.
    directory : str or path
        The folder that holds studies/ and mlruns/.
    storage : str
        The address of a PostgreSQL database, to keep the trials there.
    model_disk_gb : float, default 2
        No new model is made while the study's model versions take more than this.
    track, tracking_uri : bool, str
        Whether to log to MLflow, and the address of a server to log to in place of mlruns/.
    progress : bool
        Whether to show progress on stderr.
    path : str or path
        A table in place of the one that the study file names.
    sheet, separator, encoding, header, decimal, day_first, date_format, first_year, utc, quotes, fill_merged
        Settle how an ambiguous file is read; see docs/tables.md.
    period_numbers : bool
        Whether pandas' periods in a Parquet file are their ordinal numbers, and not dates.
    case_sensitive : list of str
        Columns whose levels stay apart if they differ in case or spacing.
    target_missing : list
        The values of the target that mean that it is missing.

    Returns
    -------
    Study

    Raises
    ------
    SweepsError
        On bad input. The message names the cause and the remedy.

    Examples
    --------
    >>> study = sweeps.run("wine.csv", target="grape", time="60s")
    >>> study.predict("new.csv")
    """
    options, started = dict(locals()), clock.monotonic()
    from sweeps.config.spec import OPTIONS
    from sweeps.report.progress import Progress
    from sweeps.search.coordinator import Policy
    from sweeps.study import Request, run_study

    test_rows = None if isinstance(test, str | Path) else options.pop("test")
    policy = Policy.checked(None if isinstance(sampler, str) else options.pop("sampler"), pruner)
    options = {key: value for key, value in options.items() if key in OPTIONS}
    root = Path(directory).resolve()
    request = Request(
        source, options, root, started, test_rows, from_study, storage, tracking_uri, scheduler, track, policy
    )
    listener = Progress(shown=progress)
    folder, record = run_study(request, listener)
    if not record.best:
        listener.warn(
            f"No trial of study {folder.name!r} was completed, so it has no model. See {folder.report}."
        )
    return Study(folder, None, storage)


def load(name: str | Path, *, directory: str | Path = ".", storage: str | None = None) -> Study:
    """Opens a stored study or a model file.

    Parameters
    ----------
    name : str or path
        A study's name for its latest model, `NAME@N` for its Nth, or the path of a model file.
    directory : str or path
        The folder that holds studies/.
    storage : str
        The address of the PostgreSQL database that keeps the study's trials, if it needs a password.

    Examples
    --------
    >>> sweeps.load("wine@1").predict("new.csv")
    """
    folder, version = split_version(Path(directory).resolve(), str(name))
    is_file = not folder.exists() and Path(name).is_file()
    if not is_file and not folder.read_manifest():  # the name is unknown, or the study is yet to be migrated
        from sweeps.store.studies import open_record

        with suppress(*[SweepsError] * folder.model.exists()):
            open_record(folder, storage)
    study = Study(folder, version, storage, Path(name).resolve() if is_file else None)
    if is_file or version is not None:
        study.model  # noqa: B018 a damaged file or an unknown version is refused now, not at the first prediction
    return study


def rename(old: str, new: str, *, directory: str | Path = ".", storage: str | None = None) -> Study:
    """Renames a study and its experiment in MLflow, and returns it.

    Parameters
    ----------
    old, new : str
        Its name, and the name that it gets.
    directory, storage
        As for `load`.

    Examples
    --------
    >>> sweeps.rename("train", "churn")
    """
    from sweeps.config.spec import build_spec
    from sweeps.store.studies import rename_study

    root = Path(directory).resolve()
    folder = StudyFolder(root, str(build_spec({"name": new}, {}).name))
    rename_study(StudyFolder(root, old), folder, storage)
    study = Study(folder, None, storage)
    if folder.tracking_state.exists():
        with suppress(SweepsError):  # the next run or `sync` renames its experiment instead
            study.sync()
    return study


def delete(name: str, *, directory: str | Path = ".", storage: str | None = None) -> None:
    """Deletes a study or one of its earlier models, without asking. What MLflow holds of it stays.

    Parameters
    ----------
    name : str
        A study's name, or `NAME@N` for one model.
    directory, storage
        As for `load`.

    Examples
    --------
    >>> sweeps.delete("churn@1")
    """
    from sweeps.store.studies import delete_model, delete_study

    folder, version = split_version(Path(directory).resolve(), name)
    if version is None:
        delete_study(folder, storage)
    else:
        delete_model(folder, version, storage)
