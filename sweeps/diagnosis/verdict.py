"""Why a trial is not better. The terminal, MLflow and the report all use this."""

from collections.abc import Collection
from functools import cached_property
from typing import Literal, NamedTuple

from sweeps.config.space import Params
from sweeps.diagnosis import advice
from sweeps.diagnosis.findings import against_guessing, findings, model_scores
from sweeps.diagnosis.symptoms import Symptom, find_symptoms
from sweeps.diagnosis.thresholds import Thresholds
from sweeps.diagnosis.typical import is_regularised
from sweeps.formatting import format_error, pluralize
from sweeps.store.record import Record, Trial

Label = Literal["good_fit", "high_bias", "high_variance", "high_bias_and_variance", "diverged", "failed"]
Fault = Literal["bias", "variance"] | None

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
NOISY_FRACTION = 0.5  # of the constant's error; if more is left at best, there is much noise to memorise
PATIENCE = 10


class Verdict(NamedTuple):
    label: Label
    evidence: str  # one sentence, with numbers
    remedy: str  # one sentence, in the study file's keys
    symptoms: tuple[str, ...]  # of training health
    changes: Params  # the settings that the advice names; none if no setting would help

    @property
    def advice(self) -> str:
        return f"{self.evidence} {self.remedy}".rstrip()


class Diagnosis:
    """Bias is train error above the achievable error. Variance is dev error above train error."""

    def __init__(self, record: Record) -> None:
        self.record, self._thresholds = record, Thresholds(record)
        self.constant, self.achievable = self._thresholds.constant, self._thresholds.achievable

    def against_guessing(self) -> str:
        """One sentence on whether the model beats a constant prediction, and by how much."""
        return against_guessing(self.record, self._thresholds)

    def verdict(self, trial: Trial) -> Verdict:
        setup, thresholds = self.record.setup, self._thresholds
        if trial.state == "diverged" or trial.state == "failed":
            failure = trial.failure or ("its worker died" if trial.state == "failed" else "its loss blew up")
            remedy = advice.against_failure if trial.state == "failed" else advice.against_divergence
            changes = remedy(trial, setup)
            return Verdict(
                trial.state,
                f"{failure[0].upper()}{failure[1:]}.",
                advice.describe(trial, changes),
                (),
                changes,
            )
        label, fault, reason = self._judge(trial)
        if trial.stopped_after:
            epochs = pluralize(trial.stopped_after, "epoch")
            return Verdict(label, f"It trailed the best trials after {epochs}, and was stopped.", "", (), {})
        if trial.recipe.is_radial:  # it is solved for, so it has no symptoms of training
            changes = advice.for_radial(trial, setup, fault == "bias") if fault else {}
            action = advice.describe(trial, changes) if changes else self._why_no_change(label)
            return Verdict(label, reason, action, (), changes)
        is_blocked = fault == "bias" and bool(advice.unblock(trial, setup))
        symptoms = find_symptoms(trial, setup, thresholds.min_effect, fault == "bias", is_blocked)
        changes = self._changes(trial, fault, symptoms)
        grows = changes.keys() & {"hidden", "width", "depth"}
        if label == "high_bias_and_variance" and grows and not symptoms:
            changes |= advice.regularise(trial, setup)  # or the larger network would overfit even more
        action = advice.describe(trial, changes) if changes else self._why_no_change(label)
        return Verdict(label, reason, action, tuple(symptoms.values()), changes)

    def findings(self) -> list[str]:
        """Sentences about the study as a whole."""
        return list(findings(self.record, self._thresholds))

    def _judge(self, trial: Trial) -> tuple[Label, Fault, str]:
        """The label, the fault that advice should treat, and the evidence as a sentence."""
        thresholds, folds = self._thresholds, len(trial.dev_scores)
        bias, gap = trial.train_error - self.achievable, thresholds.dev_error(trial) - trial.train_error
        train, dev, goal = map(format_error, (trial.train_error, trial.dev_error, self.achievable))
        has_gap = gap > thresholds.tolerance(folds, bias)
        if bias > thresholds.tolerance(folds):
            reason = f"Train error {train} is above the achievable {goal}"
            if has_gap:
                return "high_bias_and_variance", "bias", f"{reason}, and dev is {dev}."
            return "high_bias", "bias", f"{reason}."
        if has_gap:
            fault: Fault = None if self._is_well_regularised(trial) else "variance"
            return "high_variance", fault, f"Dev error {dev} is above train error {train}."
        if not (self._model_beats_guessing and thresholds.beats_guessing(trial.dev_scores)):
            constant = format_error(self.constant)
            return "high_bias", "bias", f"Dev error {dev} is not clearly below a constant's {constant}."
        if thresholds.target is not None and trial.dev_error <= thresholds.target:
            return "good_fit", None, f"Dev error {dev} meets target_error {goal}."
        if thresholds.is_near(thresholds.dev_error(trial), self.achievable):
            return "good_fit", None, f"Dev error {dev} is near train error {train}."
        # A little of each fault has added up.
        fault = "bias" if bias > gap or advice.unblock(trial, self.record.setup) else "variance"
        return "good_fit", fault, f"Dev error {dev} is above the achievable {goal}."

    def _changes(self, trial: Trial, fault: Fault, symptoms: Collection[Symptom]) -> Params:
        setup, thresholds = self.record.setup, self._thresholds
        is_at_limit = thresholds.trees is not None and thresholds.is_near(trial.dev_error, self.achievable)
        if not fault or (fault == "bias" and is_at_limit and not symptoms):
            return advice.against_symptoms(trial, setup, symptoms)
        remedy = advice.against_bias if fault == "bias" else advice.against_variance
        changes = remedy(trial, setup, symptoms)
        # A network that is freed to learn a noisy table goes on to memorise it, and ends worse than it began.
        is_freed = fault == "bias" or changes.keys() & {"learning_rate", "scaling", "init"}
        if is_freed and self.achievable > NOISY_FRACTION * self.constant and not trial.recipe.patience:
            return changes | {"patience": PATIENCE}
        return changes

    def _why_no_change(self, label: Label) -> str:
        if self._thresholds.target is not None and label == "good_fit":
            return "No change of settings is needed."
        if self._thresholds.trees is None and len(self.record.ranking) == 1:
            return "Run more trials to learn whether it can go lower."
        remedy = "more rows" if label == "high_variance" else "better features"
        return f"No change of settings is likely to help, but {remedy} may."

    @cached_property
    def _model_beats_guessing(self) -> bool:
        """Unlike a leading trial's dev error, the final model's error is corrected for luck."""
        return not self.record.best or self._thresholds.beats_guessing(model_scores(self.record)[2])

    def _is_well_regularised(self, trial: Trial) -> bool:
        """The best model of a finite table keeps some gap, and closing it would only raise dev error."""
        best, thresholds, dev = self.record.best, self._thresholds, self._thresholds.dev_error(trial)
        if not best or not thresholds.is_below_constant(dev) or not thresholds.is_near(dev, best.dev_error):
            return False
        matches_trees = thresholds.trees is not None and thresholds.is_near(best.dev_error, thresholds.trees)
        is_sound = matches_trees and is_regularised(trial.recipe, self.record.setup)
        return is_sound or self._regularising_was_tried

    @cached_property
    def _regularising_was_tried(self) -> bool:
        """Whether enough trials that learned something had a narrower gap than the best, and lost to it."""
        best, thresholds = self.record.ranking[0], self._thresholds
        gap, halfway = best.dev_error - best.train_error, (best.dev_error + self.constant) / 2
        learned = [trial for trial in self.record.trials if trial.train_error < halfway]
        gaps = (thresholds.dev_error(trial) - trial.train_error for trial in learned)
        return sum(each < NARROWER_GAP * gap for each in gaps) >= MIN_NARROWER_TRIALS
