"""Why a trial is not better. The terminal, MLflow and the report all ask here."""

from statistics import fmean
from typing import Literal, NamedTuple

from sweeps.evaluate.record import Record, Trial

Label = Literal["good_fit", "high_bias", "high_variance", "high_bias_and_variance", "diverged"]

WORDS: dict[Label, str] = {
    "good_fit": "good fit",
    "high_bias": "high bias",
    "high_variance": "high variance",
    "high_bias_and_variance": "high bias and variance",
    "diverged": "diverged",
}
COLOURS: dict[Label, str] = {
    "good_fit": "#009e73",
    "high_bias": "#0072b2",
    "high_variance": "#e69f00",
    "high_bias_and_variance": "#cc79a7",
    "diverged": "#d55e00",
}


class Verdict(NamedTuple):
    label: Label
    advice: str  # one line, with numbers, in the study file's keys
    symptoms: tuple[str, ...] = ()  # of training health


class Diagnosis:
    """The yardsticks of one study, against which each of its trials is judged."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.constant = fmean(record.setup.constant_scores)
        target = record.setup.spec.validation.target_error
        self.achievable = target if target is not None else record.best.dev_error if record.best else 0.0

    def verdict(self, trial: Trial) -> Verdict:
        if trial.state == "diverged":
            return Verdict("diverged", "Lower learning_rate.")
        tolerance = 0.1 * self.constant
        if trial.train_error - self.achievable > tolerance:
            return Verdict("high_bias", "Raise width.")
        if trial.dev_error - trial.train_error > tolerance:
            return Verdict("high_variance", "Raise lambda.")
        return Verdict("good_fit", "")

    def findings(self) -> list[str]:
        """Sentences about the study as a whole."""
        return []
