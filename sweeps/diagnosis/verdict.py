"""Why a trial is not better. The terminal, MLflow and the report all use this."""

from collections.abc import Collection
from functools import cached_property
from typing import Literal, NamedTuple

from sweeps.config.space import Params
from sweeps.diagnosis import advice
from sweeps.diagnosis.findings import findings
from sweeps.diagnosis.symptoms import Symptom, find_symptoms
from sweeps.diagnosis.thresholds import Thresholds
from sweeps.diagnosis.typical import is_regularised
from sweeps.formatting import format_error
from sweeps.store.record import Record, Trial

Label = Literal["good_fit", "high_bias", "high_variance", "high_bias_and_variance", "diverged", "failed"]

VERDICT_COLORS: dict[Label, str] = {
    "good_fit": "#009e73",
    "high_bias": "#0072b2",
    "high_variance": "#e69f00",
    "high_bias_and_variance": "#cc79a7",
    "diverged": "#d55e00",
    "failed": "#7f7f7f",
}
VERDICT_NAMES = {label: label.replace("_", " ") for label in VERDICT_COLORS}

MIN_NARROWER_TRIALS = 3  # that narrowed the gap and lost, before regularising counts as tried
NARROWER_GAP = 0.75  # of the best trial's gap


class Verdict(NamedTuple):
    label: Label
    advice: str  # one line, with numbers, in the study file's keys
    symptoms: tuple[str, ...]  # of training health
    changes: Params  # the settings that the advice names; none if no setting would help


class Diagnosis:
    """Bias is train error above the achievable error. Variance is dev error above train error."""

    def __init__(self, record: Record) -> None:
        self.record, self._thresholds = record, Thresholds(record)
        self.constant, self.achievable = self._thresholds.constant, self._thresholds.achievable

    def verdict(self, trial: Trial) -> Verdict:
        symptoms = find_symptoms(trial, self._thresholds.min_effect)
        label = self._label(trial)
        reason, changes = self._advise(trial, label, symptoms)
        line = f"{reason} {advice.describe(trial, changes)}" if changes else reason
        return Verdict(label, line, tuple(symptoms.values()), changes)

    def findings(self) -> list[str]:
        """Sentences about the study as a whole."""
        return list(findings(self.record, self._thresholds))

    def _label(self, trial: Trial) -> Label:
        if trial.state == "diverged" or trial.state == "failed":
            return trial.state
        thresholds, train = self._thresholds, trial.train_error
        bias, folds = train - self.achievable, len(trial.dev_scores)
        # Without trees or a target, a network that learned nothing would be compared only with itself.
        unchecked = thresholds.trees is None and thresholds.target is None
        biased = bias > thresholds.tolerance(folds) or (unchecked and not thresholds.beats_constant(train))
        if thresholds.dev_error(trial) - train > thresholds.tolerance(folds, bias):
            return "high_bias_and_variance" if biased else "high_variance"
        return "high_bias" if biased else "good_fit"

    def _advise(self, trial: Trial, label: Label, symptoms: Collection[Symptom]) -> tuple[str, Params]:
        setup = self.record.setup
        if label in ("diverged", "failed"):
            reason = trial.failure or ("its worker died" if label == "failed" else "its loss blew up")
            remedy = advice.against_failure if label == "failed" else advice.against_divergence
            return f"{reason[0].upper()}{reason[1:]}.", remedy(trial, setup)
        if label == "good_fit":
            return self._advise_good_fit(trial, symptoms)
        train, dev, achievable = map(format_error, (trial.train_error, trial.dev_error, self.achievable))
        if label == "high_variance":
            gap = f"Dev error {dev} is above train error {train}."
            if self._is_well_regularised(trial, symptoms):
                return f"{gap} More rows should help more than regularising would.", {}
            return gap, advice.against_variance(trial, setup, symptoms)
        if label == "high_bias_and_variance":
            reason = f"Train error {train} is above the achievable {achievable}, and dev is {dev}."
            return reason, advice.against_both(trial, setup, symptoms)
        if self._thresholds.beats_constant(self.achievable):
            reason = f"Train error {train} is above the achievable {achievable}."
        else:
            reason = f"Train error {train} is no better than a constant's {format_error(self.constant)}."
        return reason, advice.against_bias(trial, setup, symptoms)

    def _advise_good_fit(self, trial: Trial, symptoms: Collection[Symptom]) -> tuple[str, Params]:
        thresholds, setup, dev = self._thresholds, self.record.setup, format_error(trial.dev_error)
        if thresholds.target is not None and trial.dev_error <= thresholds.target:
            return f"Dev error {dev} meets target_error {format_error(thresholds.target)}.", {}
        if "still_improving" in symptoms:
            return f"Dev error {dev} could go lower.", advice.train_further(trial)
        if "rate_too_high" in symptoms:
            return f"Dev error {dev} could go lower.", advice.lower_rate(trial)
        if not thresholds.beats_constant(self.achievable):
            return f"Nothing beats a constant's {format_error(self.constant)}. Look for better features.", {}
        if self._is_near_best(trial):
            reason = f"Dev error {dev} is near train error {format_error(trial.train_error)}."
            if self.achievable <= thresholds.min_effect:
                return f"{reason} Little error is left.", {}
            return (
                f"{reason} Large gains would need new features." if self._trees_do_no_better else reason,
                {},
            )
        dev_error, achievable = thresholds.dev_error(trial), format_error(self.achievable)
        if dev_error - self.achievable <= thresholds.tolerance(len(trial.dev_scores)):
            return f"Dev error {dev} is near the achievable {achievable}.", {}
        # A little of each fault has added up, and the larger one is worth fixing.
        is_bias = trial.train_error - self.achievable > dev_error - trial.train_error
        remedy = advice.against_bias if is_bias else advice.against_variance
        return f"Dev error {dev} is a little above the achievable {achievable}.", remedy(
            trial, setup, symptoms
        )

    @property
    def _trees_do_no_better(self) -> bool:
        trees, best = self._thresholds.trees, self.record.ranking[0]
        return trees is not None and best.dev_error - trees <= self._thresholds.min_effect / 2

    def _is_well_regularised(self, trial: Trial, symptoms: Collection[Symptom]) -> bool:
        """The best model of a finite table keeps some gap, and closing it would only raise dev error."""
        learned = self._thresholds.beats_constant(trial.dev_error) and "still_improving" not in symptoms
        if not learned or not self._is_near_best(trial):
            return False
        best = self.record.ranking[0]
        if NARROWER_GAP * (trial.dev_error - trial.train_error) > best.dev_error - best.train_error:
            return False
        is_sound = is_regularised(trial.recipe, self.record.setup) and not symptoms
        return (is_sound and self._trees_do_no_better) or self._regularising_was_tried

    def _is_near_best(self, trial: Trial) -> bool:
        """Whether it is the best trial, or nearly as good."""
        best, thresholds = self.record.best, self._thresholds
        return best is not None and thresholds.dev_error(trial) - best.dev_error <= thresholds.min_effect / 2

    @cached_property
    def _regularising_was_tried(self) -> bool:
        """Whether enough trials that learned something had a narrower gap than the best, and lost to it."""
        best, thresholds = self.record.ranking[0], self._thresholds
        gap, halfway = best.dev_error - best.train_error, (best.dev_error + self.constant) / 2
        learned = [trial for trial in self.record.trials if trial.train_error < halfway]
        gaps = (thresholds.dev_error(trial) - trial.train_error for trial in learned)
        return sum(each < NARROWER_GAP * gap for each in gaps) >= MIN_NARROWER_TRIALS
