"""What is logged, as plain values, which reach a sink's process without making it import anything."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

STUDY_TAG, TRIAL_TAG = "study_id", "trial"
STAMP_TAG = "mlflow.sweeps.stamp"  # a checksum of the other tags; the prefix hides it in the UI
SUMMARY = "summary"

Tags = dict[str, str]
Files = Mapping[str, bytes | Path]  # by their path among a run's artifacts


class TrackingError(Exception):
    """Trouble with MLflow. The message names the cause and the remedy."""


class Experiment(NamedTuple):
    name: str
    study_id: str
    created: int  # in milliseconds of Unix time, like every time here


class Point(NamedTuple):
    key: str
    value: float
    step: int = 0


class Run(NamedTuple):
    name: str
    status: str
    started: int
    ended: int  # also the time of every point, so that a replay logs the very same points
    params: dict[str, str]
    points: Sequence[Point]  # each key's in the order of their steps
    tags: Tags
    files: Files
    id: str | None = None  # if the sink has it already


def run_key(tags: Tags) -> str:
    """What tells a run from the others of its study."""
    return tags.get(TRIAL_TAG, SUMMARY)


class Held(NamedTuple):
    id: str
    stamp: str | None  # None if its writing was cut short


class Sink(Protocol):
    """Every method is harmless to repeat, also after a kill in the middle of it."""

    def warm_up(self) -> None:
        """Does what is slow the first time, and touches none of the project's files."""

    def survey(self, experiment: Experiment) -> tuple[str, dict[str, Held]]:
        """Creates or restores the experiment. Returns its id, and the study's runs by their key."""

    def write(self, experiment_id: str, runs: Sequence[Run]) -> list[str]:
        """Returns the runs' ids."""

    def retag(self, runs: dict[str, Tags]) -> None:
        """Sets tags on runs, given by their id."""

    def annotate(self, experiment_id: str, tags: Tags) -> None: ...
