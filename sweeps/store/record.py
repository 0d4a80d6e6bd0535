"""What is known about a study. It is stored as JSON, so a change here is a change of format."""

from collections.abc import Iterable
from functools import cached_property
from statistics import fmean, stdev
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from nncore.health import Health
from nncore.recipe import Recipe
from sweeps.columns.schema import Schema
from sweeps.config.space import Params, SpaceField, make_recipe
from sweeps.config.spec import Spec

FORMAT = 1

Origin = Literal["sampled", "portfolio", "opening", "inherited", "longer"]


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, populate_by_name=True)


class Curves(Stored):
    """Error after some epochs, averaged over folds, on a sample of each fold's rows."""

    epochs: tuple[int, ...]
    train: tuple[float, ...]
    dev: tuple[float, ...]


class Trial(Stored):
    number: int
    state: Literal["complete", "pruned", "diverged"]
    origin: Origin = "sampled"
    parent: int | None = None  # the trial that it repeats for longer
    params: Params  # every setting of its recipe that is not at the default, searched or not
    train_scores: tuple[float, ...] = ()  # one per fold that it finished, from the first fold on
    dev_scores: tuple[float, ...] = ()
    calibrated_scores: tuple[float, ...] = Field(
        (), validation_alias="promises", serialization_alias="promises"
    )  # after temperature scaling
    curves: Curves | None = None
    health: Health | None = None
    failure: str | None = None  # why it diverged
    cost: float = 0  # estimated seconds of the folds that it finished
    bytes: int = 0  # of its weights and out-of-fold outputs
    seconds: float = 0  # that workers spent on it
    started: float = 0  # Unix time
    finished: float = 0

    @cached_property
    def recipe(self) -> Recipe:
        return make_recipe(self.params)

    @cached_property
    def train_error(self) -> float:
        """Infinite if it diverged, as is the dev error."""
        return fmean(self.train_scores or [float("inf")])

    @cached_property
    def dev_error(self) -> float:
        return fmean(self.dev_scores or [float("inf")])

    @cached_property
    def calibrated_error(self) -> float:
        return fmean(self.calibrated_scores or [float("inf")])

    @property
    def dev_spread(self) -> float:
        return stdev(self.dev_scores) if len(self.dev_scores) > 1 else 0.0


class Setup(Stored):
    format: int = FORMAT
    id: str  # tells this study from an earlier one of the same name
    name: str
    created: float
    spec: Spec
    space: SpaceField  # the user's, filled in by the preset
    metric: str
    table: Schema
    fingerprint: str
    folds: int  # over all repeats
    train_rows: int  # in a fold, on average
    dev_rows: int
    test_rows: int
    constant_scores: tuple[float, ...]  # each fold's dev error for a prediction that ignores the features
    parallel_trials: int
    inherited: tuple[Params, ...] = ()  # recipes from another study, to be tried first
    versions: dict[str, str]

    @property
    def searched(self) -> list[str]:
        return [key for key, dimension in self.space.items() if dimension.is_searched]


class Reference(Stored):
    """Gradient-boosted trees on as many of the first folds as their budget allowed."""

    dev_scores: tuple[float, ...]
    seconds: float


class Result(Stored):
    """The final model, as of the first `trials` trials."""

    trials: int
    ensemble: bool
    members: dict[int, float]  # a trial's number, and the factor on its outputs
    expected_error: float
    interval: tuple[float, float]  # 95%
    test_error: float | None
    test_looks: int  # how many models have been scored on the test rows
    importance: dict[str, float]  # each searched key's share, largest first; empty with few trials


class Record(Stored):
    setup: Setup
    trials: tuple[Trial, ...] = ()
    reference: Reference | None = None
    result: Result | None = None

    def changed(self, **parts: Any) -> "Record":
        """Unlike `model_copy`, this carries no cached ranking over."""
        return Record(**{name: getattr(self, name) for name in Record.model_fields} | parts)

    @cached_property
    def ranking(self) -> list[Trial]:
        """Best first. Only a trial that finished every fold can win."""
        complete = (trial for trial in self.trials if trial.state == "complete")
        return sorted(complete, key=lambda trial: trial.dev_error)

    @property
    def best(self) -> Trial | None:
        return self.ranking[0] if self.ranking else None

    @property
    def current_result(self) -> Result | None:
        """None if trials were added since the last run ended."""
        return self.result if self.result and self.result.trials == len(self.trials) else None


def rank_by_calibrated_error(trials: Iterable[Trial]) -> list[Trial]:
    return sorted(
        (trial for trial in trials if trial.state == "complete"), key=lambda trial: trial.calibrated_error
    )
