"""`sweeps.Study`."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from sweeps.api.version import ModelVersion
from sweeps.errors import SweepsError, option
from sweeps.model.model import Model
from sweeps.model.predictions import Options
from sweeps.store.record import Record
lazy from sweeps.analysis.out_of_fold import out_of_fold_table
lazy from sweeps.report.notebook import study_html
lazy from sweeps.report.progress import Progress
lazy from sweeps.report.summary import leaderboard_rows, summary, trial_comparison, trial_summary
lazy from sweeps.tracking import tracker


class Study:
    """A stored study and one of its models, as `run` and `load` return it.

    The model is the one that was the latest then, and stays so. One that is loaded from a file has no trials.
    Methods that return a dict return what their command prints with `--json`.

    Attributes
    ----------
    name : str
    version : int or None
        The N of the model's `NAME@N`. None until a run of the study has ended.
    """

    def __init__(self, version: ModelVersion) -> None:
        self._version, self.name, self.version = version, version.folder.name, version.number

    def __repr__(self) -> str:
        return f"sweeps.load({str(self._version.file or self._version.name)!r})"

    def _repr_html_(self) -> str | None:
        return None if self._version.file else study_html(self.record)

    @property
    def record(self) -> Record:
        """Everything that is stored: as of now, or for `NAME@N` as of that version."""
        return self._version.record()

    @property
    def model(self) -> Model:
        """The shipped model or, if no run has ended yet, one made of the trials so far."""
        return self._version.model

    def summary(self) -> dict[str, Any]:
        """The study's errors, verdicts and trials, as `sweeps show --json` prints them.

        Examples
        --------
        >>> sweeps.load("wine").summary()["expected_error"]
        """
        return summary(self.record)

    def leaderboard(self) -> pd.DataFrame:
        """One row per trial, with its errors and hyperparameters. The best complete trial comes first.

        Examples
        --------
        >>> sweeps.load("wine").leaderboard().head()
        """
        return pd.DataFrame(leaderboard_rows(self.record))

    def trial(self, number: int) -> dict[str, Any]:
        """All that is known of one trial: its recipe, fold scores, learning curves and verdict.

        Parameters
        ----------
        number : int

        Examples
        --------
        >>> sweeps.load("wine").trial(3)["recipe"]
        """
        record = self.record
        return trial_summary(record, record.trial(number))

    def predict(
        self,
        rows: Any,
        keep: str | Sequence[str] = (),
        *,
        interval: float | None = None,
        reasons: int | None = None,
        cost: str | tuple[float, float] | None = None,
        threshold: float | None = None,
        positive: Any = None,
    ) -> pd.DataFrame:
        """Predicts every row of a table.

        Parameters
        ----------
        rows : DataFrame, array, dict or path
            The rows, with the columns that the model learned from, in any order. A dict may be one row.
        keep : str or list of str
            Columns to copy to the result, such as an identifier.
        interval : float
            For a regression, adds `low` and `high`, between which this share of true values lies.
        reasons : int
            Adds `reason_1` and `effect_1` and so on: the columns that moved the row most, and by how much.
        cost, threshold, positive
            Set the cut-off, as for `cutoff`.

        Returns
        -------
        DataFrame
            One row per input row, with `prediction` and, for classes, a probability `p_<label>` for each.

        Examples
        --------
        >>> sweeps.load("wine").predict("new.csv")
        >>> sweeps.load("churn").predict({"age": 41, "plan": "basic"}, cost=(10, 1), reasons=2)
        """
        predictions = self._version.predictions(Options.checked(interval, reasons, cost, threshold, positive))
        chunks = list(predictions.of(_as_source(rows), _as_list(keep)))
        predicted = chunks[0] if len(chunks) == 1 else pd.concat(chunks, ignore_index=True)
        return predicted.set_axis(rows.index) if isinstance(rows, pd.DataFrame) else predicted

    def cutoff(
        self,
        cost: str | tuple[float, float] | None = None,
        threshold: float | None = None,
        positive: Any = None,
    ) -> dict[str, Any]:
        """What a cut-off catches and costs on the out-of-fold rows, beside the default one.

        Parameters
        ----------
        cost : pair of floats
            The cost of a miss and that of a false alarm. The cut-off is then the cheapest one.
        threshold : float
            The probability from which the positive class is predicted, in place of `cost`.
        positive : label
            The class that is to be caught. By default it is the rarest.

        Examples
        --------
        >>> sweeps.load("churn").cutoff(cost=(10, 1))["threshold"]
        """
        if found := self._version.predictions(
            Options.checked(None, None, cost, threshold, positive)
        ).cutoff():
            return found
        raise SweepsError(f"Give {option('cost')} or {option('threshold')}.")

    def out_of_fold(self, keep: str | Sequence[str] = ()) -> pd.DataFrame:
        """Each labelled row's prediction by networks that did not learn from it.

        Parameters
        ----------
        keep : str or list of str
            Columns of the study's table to copy to the result, such as the target.

        Returns
        -------
        DataFrame
            With the columns of `predict`. Its index holds the rows' positions in the table.

        Examples
        --------
        >>> sweeps.load("wine").out_of_fold(keep="grape").query("grape != prediction")
        """
        return out_of_fold_table(self._version.training, self._version.predictions(Options()), _as_list(keep))

    def explain(self, rows: Any = None, *, track: bool = True) -> dict[str, Any]:
        """Ranks the columns by what the model loses without them, and says how the leading ones act.

        Parameters
        ----------
        rows : DataFrame or path
            Labelled rows that the model did not learn from. By default the study's folds are used.
        track : bool
            Whether to deliver the result to MLflow now, if the study is logged there.

        Examples
        --------
        >>> pd.DataFrame(sweeps.load("wine").explain()["columns"])
        """
        return self._version.explain(_as_source(rows), _warn, track=track)

    def evaluate(self, rows: Any, *, track: bool = True) -> dict[str, Any]:
        """Scores new rows beside the expected error, and names the columns that have drifted.

        Parameters
        ----------
        rows : DataFrame or path
            The new rows. Without the target's column, only the drift is given.
        track : bool
            As for `explain`.

        Examples
        --------
        >>> sweeps.load("churn").evaluate("march.csv")["drift"]
        """
        return self._version.evaluate(
            pd.DataFrame() if rows is None else _as_source(rows), _warn, track=track
        )

    def compare(self, other: Study | str) -> dict[str, Any]:
        """Says whether this model is really better than another study's, on the dev rows that they share.

        Parameters
        ----------
        other : Study or str
            The other study, or its name.

        Examples
        --------
        >>> sweeps.load("churn").compare("churn-without-age")["better"]
        """
        own = self._version
        return own.compare(
            other._version if isinstance(other, Study) else ModelVersion.named(other, own.folder.root, None)
        )

    def compare_trials(self, a: int, b: int) -> dict[str, Any]:
        """Says whether one trial is really better than another.

        Parameters
        ----------
        a, b : int
            Their numbers.

        Examples
        --------
        >>> sweeps.load("wine").compare_trials(3, 7)["better"]
        """
        return trial_comparison(self.record, a, b)[0]

    def try_recipe(
        self,
        changes: Mapping[str, Any],
        trial: int | None = None,
        *,
        workers: int | None = None,
        metric: Callable[..., float] | None = None,
        progress: bool | None = None,
    ) -> dict[str, Any]:
        """Runs a recipe of your own as a trial of the study, and returns it as `trial` does.

        If it improves the model, the study gets a new version, which `sweeps.load` then opens.

        Parameters
        ----------
        changes : dict
            Values of hyperparameters. They need not lie in the study's space.
        trial : int
            The trial that gives the other values. By default it is the best one that the changes apply to.
        workers, metric, progress
            As for `sweeps.run`. Only a metric that is a function has to be passed again.

        Examples
        --------
        >>> sweeps.load("wine").try_recipe({"dropout": 0.3, "depth": 3})["dev_error"]
        """
        options = {"workers": workers, "metric": metric}
        return trial_summary(
            *self._version.try_recipe(dict(changes), trial, options, Progress(shown=progress))[:2]
        )

    def refit(
        self,
        rows: Any,
        *,
        workers: int | None = None,
        metric: Callable[..., float] | None = None,
        progress: bool | None = None,
    ) -> Study:
        """Trains the model's recipes on another table, with no search. Returns the study with its next model.

        Parameters
        ----------
        rows : DataFrame or path
            All the labelled rows that the new model is to learn from.
        workers, metric, progress
            As for `try_recipe`.

        Examples
        --------
        >>> sweeps.load("churn").refit("until_march.csv").version
        2
        """
        own = self._version
        own.refit(_as_source(rows), {"workers": workers, "metric": metric}, Progress(shown=progress))
        return Study(ModelVersion(own.folder, None, own.storage))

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
        return tracker.sync(self._version.folder, self.record, tracking_uri)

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
        return tracker.register(
            self._version.folder, self._version.record_of_model(), model_name, tracking_uri
        )


def _as_source(rows: Any) -> Any:
    return Path(rows) if isinstance(rows, str) else rows


def _as_list(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _warn(text: str) -> None:
    warnings.warn(text, stacklevel=2)
