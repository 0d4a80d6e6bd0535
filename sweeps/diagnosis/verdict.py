"""Why a trial is not better. The terminal, MLflow and the report all ask here."""

from collections.abc import Collection
from functools import cached_property
from typing import Literal, NamedTuple

from sweeps.config.space import Params
from sweeps.diagnosis import advice
from sweeps.diagnosis.findings import findings
from sweeps.diagnosis.symptoms import Symptom, symptoms
from sweeps.diagnosis.thresholds import Yardsticks
from sweeps.diagnosis.typical import is_regularised
from sweeps.formatting import format_error
from sweeps.store.record import Record, Trial

Label = Literal["good_fit", "high_bias", "high_variance", "high_bias_and_variance", "diverged"]

VERDICT_NAMES: dict[Label, str] = {
    "good_fit": "good fit",
    "high_bias": "high bias",
    "high_variance": "high variance",
    "high_bias_and_variance": "high bias and variance",
    "diverged": "diverged",
}
VERDICT_COLORS: dict[Label, str] = {
    "good_fit": "#009e73",
    "high_bias": "#0072b2",
    "high_variance": "#e69f00",
    "high_bias_and_variance": "#cc79a7",
    "diverged": "#d55e00",
}

FEWEST_TIGHTER_TRIALS = 3  # that narrowed the gap to no avail, before regularising counts as tried
TIGHTER = 0.75  # of the best trial's gap


class Verdict(NamedTuple):
    label: Label
    advice: str  # one line, with numbers, in the study file's keys
    symptoms: tuple[str, ...]  # of training health
    changes: Params  # the settings that the advice names; none if no setting would help


class Diagnosis:
    """Bias is train error above the achievable error. Variance is dev error above train error."""

    def __init__(self, record: Record) -> None:
        self.record, self._yardsticks = record, Yardsticks(record)
        self.constant, self.achievable = self._yardsticks.constant, self._yardsticks.achievable

    def verdict(self, trial: Trial) -> Verdict:
        signs = symptoms(trial, self._yardsticks.material)
        label = self._label(trial)
        reason, changes = self._advise(trial, label, signs)
        line = f"{reason} {advice.sentence(trial, changes)}" if changes else reason
        return Verdict(label, line, tuple(signs.values()), changes)

    def findings(self) -> list[str]:
        """Sentences about the study as a whole."""
        return findings(self.record, self._yardsticks)

    def _label(self, trial: Trial) -> Label:
        if trial.state == "diverged":
            return "diverged"
        sticks, train = self._yardsticks, trial.train_error
        bias, folds = train - self.achievable, len(trial.dev_scores)
        # With no second opinion, a network that learned nothing would be its own yardstick.
        unchecked = sticks.trees is None and sticks.target is None
        biased = bias > sticks.tolerance(folds) or (unchecked and not sticks.beats_constant(train))
        if sticks.dev_error(trial) - train > sticks.tolerance(folds, bias):
            return "high_bias_and_variance" if biased else "high_variance"
        return "high_bias" if biased else "good_fit"

    def _advise(self, trial: Trial, label: Label, signs: Collection[Symptom]) -> tuple[str, Params]:
        setup = self.record.setup
        if label == "diverged":
            failure = (trial.failure or "its loss blew up").capitalize()
            return f"{failure}.", advice.against_divergence(trial, setup)
        if label == "good_fit":
            return self._advise_good_fit(trial, signs)
        train, dev, achievable = map(format_error, (trial.train_error, trial.dev_error, self.achievable))
        if label == "high_variance":
            gap = f"Dev error {dev} is above train error {train}."
            if self._is_well_regularised(trial, signs):
                return f"{gap} More rows should help more than regularising would.", {}
            return gap, advice.against_variance(trial, setup, signs)
        if label == "high_bias_and_variance":
            reason = f"Train error {train} is above the achievable {achievable}, and dev is {dev}."
            return reason, advice.against_both(trial, setup, signs)
        if self._yardsticks.beats_constant(self.achievable):
            reason = f"Train error {train} is above the achievable {achievable}."
        else:
            reason = f"Train error {train} is no better than a constant's {format_error(self.constant)}."
        return reason, advice.against_bias(trial, setup, signs)

    def _advise_good_fit(self, trial: Trial, signs: Collection[Symptom]) -> tuple[str, Params]:
        sticks, setup, dev = self._yardsticks, self.record.setup, format_error(trial.dev_error)
        if sticks.target is not None and trial.dev_error <= sticks.target:
            return f"Dev error {dev} meets target_error {format_error(sticks.target)}.", {}
        if "still_improving" in signs:
            return f"Dev error {dev} could go lower.", advice.further(trial)
        if "rate_too_high" in signs:
            return f"Dev error {dev} could go lower.", advice.slower(trial)
        if not sticks.beats_constant(self.achievable):
            return f"Nothing beats a constant's {format_error(self.constant)}. Look for better features.", {}
        if self._leads(trial):
            return (
                f"Dev error {dev} is near train error {format_error(trial.train_error)}.{self._what_is_left}",
                {},
            )
        dev_error, achievable = sticks.dev_error(trial), format_error(self.achievable)
        if dev_error - self.achievable <= sticks.tolerance(len(trial.dev_scores)):
            return f"Dev error {dev} is near the achievable {achievable}.", {}
        # A little of each fault has added up, and the larger one is worth mending.
        is_bias = trial.train_error - self.achievable > dev_error - trial.train_error
        remedy = advice.against_bias if is_bias else advice.against_variance
        return f"Dev error {dev} is a little above the achievable {achievable}.", remedy(trial, setup, signs)

    @property
    def _what_is_left(self) -> str:
        if self.achievable <= self._yardsticks.material:
            return " Little error is left."
        return " Large gains would need new features." if self._trees_do_no_better else ""

    @property
    def _trees_do_no_better(self) -> bool:
        trees, best = self._yardsticks.trees, self.record.ranking[0]
        return trees is not None and best.dev_error - trees <= self._yardsticks.material / 2

    def _is_well_regularised(self, trial: Trial, signs: Collection[Symptom]) -> bool:
        """The best model of a finite table keeps some gap, and closing it would only raise dev error."""
        learned = self._yardsticks.beats_constant(trial.dev_error) and "still_improving" not in signs
        if not learned or not self._leads(trial):
            return False
        best = self.record.ranking[0]
        if TIGHTER * (trial.dev_error - trial.train_error) > best.dev_error - best.train_error:
            return False
        looks_so = is_regularised(trial.recipe, self.record.setup) and not signs and self._trees_do_no_better
        return looks_so or self._regularising_was_tried

    def _leads(self, trial: Trial) -> bool:
        """Whether it is the best trial, or all but as good."""
        best, sticks = self.record.best, self._yardsticks
        return best is not None and sticks.dev_error(trial) - best.dev_error <= sticks.material / 2

    @cached_property
    def _regularising_was_tried(self) -> bool:
        """Whether enough trials that learned something had a narrower gap than the best, and lost to it."""
        best, sticks = self.record.ranking[0], self._yardsticks
        gap, halfway = best.dev_error - best.train_error, (best.dev_error + self.constant) / 2
        gaps = (
            sticks.dev_error(trial) - trial.train_error
            for trial in self.record.trials
            if trial.train_error < halfway
        )
        return sum(each < TIGHTER * gap for each in gaps) >= FEWEST_TIGHTER_TRIALS
