"""The record: everything that is known about a study. It is stored as JSON, so a change needs a migration."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate
from math import inf
from statistics import fmean, stdev
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from nncore.health import Health
from nncore.recipe import Recipe
from sweeps.columns.schema import Schema
from sweeps.config.presets import is_active
from sweeps.config.space import LAYER_KEYS, EarlierSpace, Params, SpaceField, make_recipe, recipe_params
from sweeps.config.spec import Spec
from sweeps.errors import SweepsError
from sweeps.store.folder import FORMAT

# Where a trial's recipe came from: the sampler, the preset's portfolio, an earlier study,
# a good trial that is run again with more epochs, or a user's `enqueue_trial`.
Origin = Literal["sampled", "portfolio", "inherited", "longer", "enqueued"]
Factors = dict[int, float]  # on the outputs of trials, by their positions

# What a pruner sees counts in tenths of a fold's training. Probes train the first fold for only these.
FOLD_STEP, PROBE_STEPS = 10, (1, 3)


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Curves(Stored):
    """The error after some epochs, averaged over folds, on a sample of each fold's rows."""

    epochs: tuple[int, ...]
    train: tuple[float, ...]
    dev: tuple[float, ...]


class Trial(Stored):
    """One recipe and its scores. Each tuple of scores has one entry per finished fold, from the first on."""

    number: int  # Optuna's, which also counts trials that other programs added
    position: int = Field(default_factory=lambda fields: fields["number"])  # among our own trials
    state: Literal["complete", "pruned", "diverged", "failed"]
    origin: Origin = "sampled"
    parent: int | None = None  # the number of the trial that it runs again with more epochs
    params: Params  # the keys of the study's space, and the seed
    recipe: Recipe = Field(default_factory=lambda fields: make_recipe(fields["params"]))  # with all defaults
    train_scores: tuple[float, ...] = ()
    dev_scores: tuple[float, ...] = ()
    calibrated_scores: tuple[float, ...] = ()  # dev scores after temperature scaling; they steer the search
    probe_scores: tuple[float, ...] = ()  # the same after each of PROBE_STEPS, if it was probed
    stopped_after: int | None = (
        None  # epochs, if a probe pruned it; its one fold's scores are then from there
    )
    blend: Factors = Field(default_factory=dict)  # the best one of the trials up to this one
    curves: Curves | None = None
    health: Health | None = None
    failure: str | None = None  # why it diverged or failed
    cost: float = 0  # estimated seconds of the folds that it finished
    bytes: int = 0  # of its weights and out-of-fold outputs
    seconds: float = 0  # that workers spent on it
    started: float = 0  # Unix time
    finished: float = 0

    @cached_property
    def train_error(self) -> float:
        """The mean over folds. Like the other errors, it is infinite if no fold was scored."""
        return fmean(self.train_scores or [inf])

    @cached_property
    def dev_error(self) -> float:
        return fmean(self.dev_scores or [inf])

    @cached_property
    def calibrated_error(self) -> float:
        return fmean(self.calibrated_scores or [inf])

    @cached_property
    def values(self) -> Params:
        """Every hyperparameter, also those that the space did not have when the trial ran."""
        hidden = self.recipe.hidden
        return (
            recipe_params(self.recipe) | {"width": max(hidden, default=1), "depth": len(hidden)} | self.params
        )

    def settings(self, keys: Iterable[str] = ()) -> Params:
        """The hyperparameters that reproduce the trial, with at least these keys."""
        defaults, values = recipe_params(Recipe()), self.values  # defaults may have changed since it ran
        others = [key for key, default in defaults.items() if values[key] != default]
        is_even = values["hidden"] == [values["width"]] * values["depth"] and "width" in self.params
        layers = ("width", "depth") if is_even else ("hidden",)
        wanted = [key for key in (*others, *self.params, *keys) if key not in LAYER_KEYS]
        return {key: values[key] for key in (*wanted, *layers)}

    @property
    def intermediate_values(self) -> dict[int, float]:
        return intermediate_values(self.probe_scores, () if self.stopped_after else self.calibrated_scores)

    @property
    def dev_spread(self) -> float:
        """The standard deviation of the dev scores."""
        return stdev(self.dev_scores) if len(self.dev_scores) > 1 else 0.0


class Setup(Stored):
    """What a study is about: its data, folds and space."""

    format: int = FORMAT
    id: str  # tells this study from any other of the same name
    copied_from: str | None = None  # the id of the study whose folder this is a copy of
    name: str
    created: float
    spec: Spec
    space: SpaceField  # the user's, filled in by the preset
    # For a key that Optuna's database cannot store as the space now has it, the dimension that it first had.
    earlier_space: EarlierSpace = Field(default_factory=dict)
    earlier_trials: int = 0  # that were proposed before the space last changed
    earlier_grid_points: tuple[int, ...] = ()  # the points of the present grid that they ran
    metric: str
    table: Schema
    fingerprint: str  # of the table's values
    checksums: dict[str, int] = Field(default_factory=dict)  # of each array in data/
    folds: int  # over all repeats
    train_rows: int  # in a fold, on average
    dev_rows: int
    test_rows: int
    has_test_table: bool = False  # whether the test rows came from a table of their own
    has_given_folds: bool = False  # whether the user drew the folds
    constant_scores: tuple[float, ...]  # each fold's dev error for a prediction that ignores the features
    parallel_trials: int
    inherited: tuple[Params, ...] = ()  # recipes from another study, to be tried first
    versions: dict[str, str]  # of Python and the main libraries

    @property
    def searched(self) -> list[str]:
        return [key for key, dimension in self.space.items() if dimension.is_searched]

    def varied(self, trial: Trial) -> Params:
        """The trial's values of the searched keys, without those that have no effect on it."""
        return {key: trial.values[key] for key in self.searched if is_active(key, trial.values)}


class Reference(Stored):
    """The scores of gradient-boosted trees, on as many of the first folds as their budget allowed."""

    dev_scores: tuple[float, ...]
    seconds: float


class Refit(Stored):
    """How a model came from the recipes of an earlier one, and another table."""

    version: int  # of the earlier model
    table: str | None  # the name of its file
    rows: int
    folder: str  # in refits/, with the study that validated the recipes on that table


class Result(Stored):
    """What a run ended with: the model NAME@version, made of the first `trials` trials, and its errors."""

    version: int = 1
    created: float = 0  # Unix time
    deleted: bool = False  # whether the model's file is gone; its version is never used again
    trials: int
    ensemble: bool
    members: dict[int, float]  # a trial's number, and the factor on its outputs
    networks: int = 0
    final_networks: int = 0  # those of them that trained on all rows
    expected_error: float
    interval: tuple[float, float]
    confidence: float = 0.9  # of the interval
    test_error: float | None
    test_looks: int  # how many models had been scored on the test rows
    importance: dict[str, float]  # each searched key's share, largest first; empty with few trials
    metrics: dict[str, float] = Field(default_factory=dict)  # the usual ones, out of fold
    constant_metrics: dict[str, float] = Field(default_factory=dict)  # the same for guessing
    positive: str | None = None  # of two classes, the one that precision and recall are about
    explanation: dict[str, Any] | None = None  # a quick one of the leading columns, as `explain` gives it
    refit: Refit | None = None


class Record(Stored):
    setup: Setup
    trials: tuple[Trial, ...] = ()  # by position
    reference: Reference | None = None
    results: tuple[Result, ...] = ()  # by version

    def changed(self, **parts: Any) -> Record:
        """A copy with other parts. Unlike `model_copy`, it carries no cached ranking over."""
        return Record(**{name: getattr(self, name) for name in Record.model_fields} | parts)

    def as_of(self, version: int) -> Record:
        """The record as it was when that model version was shipped."""
        results = [result for result in self.results if result.version <= version]
        if not results or results[-1].version != version:
            raise unknown_version(self.setup.name, version, [result.version for result in self.results])
        return self.changed(trials=self.trials[: results[-1].trials], results=results)

    @cached_property
    def ranking(self) -> list[Trial]:
        """The complete trials, best first. Only a trial that finished every fold can win."""
        complete = (trial for trial in self.trials if trial.state == "complete")
        return sorted(complete, key=lambda trial: trial.dev_error)

    @property
    def best(self) -> Trial | None:
        return self.ranking[0] if self.ranking else None

    @property
    def result(self) -> Result | None:
        """The latest result."""
        return self.results[-1] if self.results else None

    @property
    def current_result(self) -> Result | None:
        """The latest result, unless trials were added since. A user's own count if they can improve it."""
        if not self.result or self.result.trials > len(self.trials):
            return None
        added = self.trials[self.result.trials :]
        counts = (
            each.origin != "enqueued" or each.position in each.blend or each is self.best for each in added
        )
        return None if any(counts) else self.result

    def trial(self, number: int | None) -> Trial:
        """The trial of this number, or the best one."""
        trials = {trial.number: trial for trial in self.trials}
        if trial := self.best if number is None else trials.get(number):
            return trial
        wanted = "complete trial" if number is None else f"trial {number}"
        raise SweepsError(
            f"Study {self.setup.name!r} has no {wanted}. It has {len(trials)}, numbered from 0."
        )


def intermediate_values(probe_scores: Sequence[float], fold_scores: Sequence[float]) -> dict[int, float]:
    """By step: each probe's error, and after each fold the mean error of the folds so far."""
    means = {FOLD_STEP * folds: total / folds for folds, total in enumerate(accumulate(fold_scores), 1)}
    return dict(zip(PROBE_STEPS, probe_scores, strict=False)) | means


def rank_by_calibrated_error(trials: Iterable[Trial]) -> list[Trial]:
    complete = (trial for trial in trials if trial.state == "complete")
    return sorted(complete, key=lambda trial: trial.calibrated_error)


def unknown_version(name: str, version: int, known: list[int]) -> SweepsError:
    versions = f"Its versions are {', '.join(map(str, known))}." if known else "No run of it has ended yet."
    return SweepsError(f"Study {name!r} has no model version {version}. {versions}")
