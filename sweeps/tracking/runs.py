"""What the runs hold: one run for each trial, and a summary run that they lie under."""

from math import isfinite, log10

from mlflow.entities import Metric

from sweeps.diagnosis.verdict import VERDICT_COLORS, Verdict
from sweeps.formatting import format_param, round_significant
from sweeps.report.summary import is_log_scaled
from sweeps.store.record import Record, Result, Setup, Trial
from sweeps.tracking.notes import result_note, trial_note
from sweeps.tracking.tags import NOTE_TAG, STUDY_TAG, TRIAL_TAG, Tags

SUMMARY = "summary"
LEADER_TAG = "leader"  # the rank of each of the best trials, whose curves share a chart
LEADER_COLORS = "#e6194b", "#5b3df5", "#42d4f4"  # unlike each other and unlike any verdict's
LEADERS = len(LEADER_COLORS)
STATUS = {"complete": "FINISHED", "pruned": "KILLED", "diverged": "FAILED", "failed": "FAILED"}
LAYERS_PARAM = "layer_sizes"  # as a list; a chart takes the sizes 16 and 64 for numbers, and then drops 64-32


def run_name(trial: Trial) -> str:
    return f"trial {trial.number}"


def trial_tags(record: Record, trial: Trial, verdict: Verdict, summary_id: str) -> Tags:
    """The one part of a trial's run that can change, as it depends on the other trials."""
    leaders = [each.number for each in record.ranking[:LEADERS]]
    rank = leaders.index(trial.number) if trial.number in leaders else None
    return {
        STUDY_TAG: record.setup.id,
        TRIAL_TAG: str(trial.number),
        LEADER_TAG: "" if rank is None else str(rank + 1),
        "state": trial.state,
        "diagnosis": verdict.label,
        "advice": verdict.advice,
        "next_step": verdict.remedy,
        NOTE_TAG: trial_note(trial, verdict, record.setup.folds),
        "mlflow.runColor": VERDICT_COLORS[verdict.label] if rank is None else LEADER_COLORS[rank],
        "mlflow.parentRunId": summary_id,
    }


def trial_params(setup: Setup, trial: Trial) -> Tags:
    """To three digits, because a table cell would cut the exponent off a longer number."""
    params = {
        key: format_param(round_significant(value, 3) if isinstance(value, float) else value)
        for key, value in trial.params.items()
    }
    if "hidden" in setup.searched:
        params[LAYERS_PARAM] = str(list(trial.recipe.hidden))
    logs = (key for key in log_scaled(setup) if trial.values[key])
    return params | {charted_param(setup, key): f"{log10(trial.values[key]):.2f}" for key in logs}


def trial_metrics(trial: Trial) -> list[Metric]:
    """They carry the trial's own time, so that MLflow takes a repeated point for the same one.

    A pruned trial's errors have names of their own, or one lucky fold would sort and plot as the winner.
    """
    errors = {"train_error": trial.train_error, "dev_error": trial.dev_error}
    errors |= {"gap": trial.dev_error - trial.train_error, "dev_spread": trial.dev_spread}
    points = [(key, 0, error) for key, error in errors.items() if trial.dev_scores]
    for key, scores in (("fold_train_error", trial.train_scores), ("fold_dev_error", trial.dev_scores)):
        points += [(key, *point) for point in enumerate(scores)]
    if curves := trial.curves:
        for key, curve in (("train_curve", curves.train), ("dev_curve", curves.dev)):
            points += [(key, *point) for point in zip(curves.epochs, curve, strict=True)]
    time = milliseconds(trial.finished)
    prefix = "" if trial.state == "complete" else "partial_"
    return [Metric(prefix + key, value, time, step) for key, step, value in points if isfinite(value)]


def summary_tags(record: Record) -> Tags:
    setup = record.setup
    tags = {STUDY_TAG: setup.id, "data_fingerprint": setup.fingerprint, NOTE_TAG: result_note(record)}
    return tags | {f"version.{name}": version for name, version in setup.versions.items()}


def study_params(setup: Setup) -> Tags:
    table, search = setup.table, setup.spec.search
    params = {"target": table.target, "task": table.task, "metric": setup.metric, "folds": setup.folds}
    params |= {"preset": search.preset, "sampler": search.sampler, "search_seed": search.seed}
    return {key: str(value)[:500] for key, value in params.items()}


def result_metrics(record: Record, result: Result, model_id: str | None = None) -> list[Metric]:
    """A model version's errors. Their step is its number of trials."""
    best = record.as_of(result.version).best
    errors = {"expected_error": result.expected_error, "test_error": result.test_error}
    errors |= {"expected_error_low": result.interval[0], "expected_error_high": result.interval[1]}
    errors |= result.metrics | {f"constant_{name}": value for name, value in result.constant_metrics.items()}
    return [
        Metric(key, error, milliseconds(result.created), result.trials, model_id=model_id)
        for key, error in (
            errors | {"best_dev_error": best.dev_error if best and not result.refit else None}
        ).items()
        if error is not None and isfinite(error)
    ]


def charted_param(setup: Setup, key: str) -> str:
    """The param that stands for a hyperparameter on a chart's axis."""
    return LAYERS_PARAM if key == "hidden" else f"log10_{key}" if key in log_scaled(setup) else key


def log_scaled(setup: Setup) -> list[str]:
    """MLflow's scatter plots have linear axes, so these are also logged as their logarithm."""
    return [key for key, dimension in setup.space.items() if is_log_scaled(dimension)]


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
