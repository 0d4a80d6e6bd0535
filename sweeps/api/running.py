"""`sweeps.run`."""

import time as clock
from collections.abc import Callable, Mapping, Sequence
from numbers import Number
from pathlib import Path
from typing import Any, Literal

from numpy.typing import ArrayLike
lazy from optuna.pruners import BasePruner
lazy from optuna.samplers import BaseSampler

from sweeps.api.study import Study
from sweeps.api.version import ModelVersion
from sweeps.config.spec import OPTIONS
from sweeps.errors import SweepsError, option
from sweeps.io.memory import with_column
from sweeps.io.names import NameFinder, tidy
from sweeps.io.readers import open_rows
lazy from sweeps.report.progress import Progress
lazy from sweeps.search.coordinator import Policy
lazy from sweeps.study.request import Request
lazy from sweeps.study.run import run_study


def run(
    source: Any = None,
    y: ArrayLike | None = None,
    *,
    target: str | None = None,
    task: Literal["classification", "regression"] | None = None,
    name: str | None = None,
    trials: int | None = None,
    time: float | str | None = None,
    metric: str | Callable[..., float] | None = None,
    folds: Any = None,
    repeats: int | None = None,
    test_fraction: float | None = None,
    test: Any = None,
    target_error: float | None = None,
    group: str | Literal[False] | ArrayLike | None = None,
    order_by: str | None = None,
    weight: str | ArrayLike | None = None,
    class_weight: Literal["balanced"] | Mapping[str, float] | None = None,
    ignore: Sequence[str] | None = None,
    kinds: Mapping[str, str] | None = None,
    image_shape: Sequence[int] | None = None,
    space: Mapping[str, Any] | None = None,
    preset: Literal["tuned", "plain"] | None = None,
    sampler: Literal["tpe", "random", "grid"] | BaseSampler | None = None,
    pruner: BasePruner | None = None,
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
    progress: bool | None = None,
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
    y : array
        Each row's target, if `source` holds only the features.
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
    folds : int, splitter, list of pairs, or array
        The folds of cross-validation: their number, 5 by default, or your own. Those are a scikit-learn
        splitter, pairs of training and dev indices, or each row's fold, and then no test rows are set aside.
    repeats : int
        How often the cross-validation is repeated on other folds.
    test_fraction : float, default 0.2
        The share of rows that is set aside to test the final model.
    test : DataFrame, str or path
        Test rows of their own, in place of `test_fraction`.
    target_error : float
        The error that you know to be achievable, for the diagnosis.
    group : str, array or False
        Groups that stay on one side of every split. By default an identifier like `patient_id`
        does that, and copies of a row stay together. False treats all rows as independent.
    order_by : str
        A column to validate forward in time by.
    weight : str or array
        Each row's weight.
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
        An earlier study, whose table and options are the defaults, and whose best recipes are tried first.
    workers, parallel_trials : int
        How many processes train (-1, the default, is one per core), and how many trials may run at once.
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
        Whether to show progress. By default, only a notebook shows it.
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
    >>> sweeps.run(X, y, folds=TimeSeriesSplit(4))
    """
    options, started = dict(locals()), clock.monotonic()
    test_rows = None if isinstance(test, str | Path) else options.pop("test")
    policy = Policy.checked(None if isinstance(sampler, str) else options.pop("sampler"), pruner)
    given_folds = None if isinstance(folds, Number | str) else options.pop("folds")
    roles = {"target": y, "group": group, "weight": weight}
    if isinstance(y, str):
        raise SweepsError(f"`y` takes the target's values. To name its column, pass {option('target', y)}.")
    arrays = {role: values for role, values in roles.items() if not isinstance(values, str | bool | None)}
    rows = _with_arrays(source, arrays, options) if arrays else source
    options = {key: value for key, value in options.items() if key in OPTIONS}
    services = from_study, storage, tracking_uri, scheduler, track
    asked = Request(
        rows, options, Path(directory).resolve(), started, test_rows, *services, policy, given_folds, source
    )
    listener = Progress(shown=progress)
    folder, record = run_study(asked, listener)
    if not record.best:
        listener.warn(
            f"No trial of study {folder.name!r} was completed, so it has no model. See {folder.report}."
        )
    return Study(ModelVersion(folder, None, storage))


def _with_arrays(rows: Any, arrays: dict[str, Any], options: dict[str, Any]) -> Any:
    """The rows with each array as a column, which the option of its role then names."""
    if rows is None or isinstance(rows, str | Path):
        raise SweepsError(
            "A target, groups or weights can be arrays only beside rows in memory. Name a column."
        )
    source = open_rows(rows)
    for role, values in arrays.items():
        own_name = options["target"] or getattr(values, "name", None) if role == "target" else None
        name = (
            tidy(own_name)
            if isinstance(own_name, str) and tidy(own_name)
            else "y"
            if role == "target"
            else role
        )
        if name == own_name and NameFinder(source.names).get(name):
            raise SweepsError(
                f"The rows hold the target {name!r} too. Drop it, or pass {option('target', name)} alone."
            )
        while NameFinder(source.names).get(name):
            name += "*"
        source, options[role] = with_column(source, name, values), name
    return source
