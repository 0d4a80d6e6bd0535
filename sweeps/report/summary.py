"""A study as plain values: the JSON of `run`, `show` and `list`, and the leaderboard's rows."""

from collections.abc import Sequence
from typing import Any

from sweeps.config.presets import is_active
from sweeps.config.space import Dimension, Range, recipe_params
from sweeps.diagnosis.verdict import Diagnosis
from sweeps.errors import SweepsError
from sweeps.evaluate.comparison import Comparison, compare, tied_with_best
from sweeps.evaluate.metrics import Metric, stored_metric
from sweeps.formatting import format_number, pluralize
from sweeps.store.record import Record, Result, Setup, Trial

CORE_KEYS = ("learning_rate", "lambda", "width", "hidden", "activation", "dropout")
TRIAL_KEYS = {"origin", "parent", "train_scores", "curves", "stopped_after", "failure", "seconds"}
VERSION_KEYS = {"version", "trials", "expected_error", "test_error"}


def study_metric(setup: Setup) -> Metric:
    return stored_metric(setup.metric, bool(setup.table.classes))


def format_interval(metric: Metric, result: Result) -> str:
    low, high = map(format_number, sorted(max(0.0, metric.shown(end)) for end in result.interval))
    return f"{result.confidence:.0%}: {low} to {high}"


def describe_end(trial: Trial, folds: int) -> str:
    """Why a trial did not finish."""
    if trial.failure:
        return f"{trial.state}: {trial.failure}"
    if trial.stopped_after:
        return f"pruned after {pluralize(trial.stopped_after, 'epoch')}"
    return f"pruned after {len(trial.dev_scores)} of {folds} folds"


def leading_keys(record: Record) -> list[str]:
    """The keys that differ among the complete trials: the core ones, and then the others by importance."""
    setup, importance = record.setup, record.result.importance if record.result else {}
    values: dict[str, set[str]] = {key: set() for key in setup.searched}
    for trial in record.ranking:
        for key, value in setup.varied(trial).items():
            values[key].add(repr(value))
    varied = [key for key in setup.searched if len(values[key]) > 1 and key != "seed"]
    others = sorted((key for key in varied if key not in CORE_KEYS), key=lambda key: -importance.get(key, 0))
    return [key for key in CORE_KEYS if key in varied] + others


def is_log_scaled(dimension: Dimension) -> bool:
    if isinstance(dimension, Range):
        return dimension.log
    are_positive = all(isinstance(choice, int | float) and choice > 0 for choice in dimension.values)
    return are_positive and bool(dimension.high >= 100 * dimension.low)


def trial_comparison(record: Record, a: int, b: int) -> tuple[dict[str, Any], Comparison]:
    first, second = record.trial(a), record.trial(b)
    for trial in (first, second):
        if not trial.dev_scores:
            raise SweepsError(f"Trial {trial.number} {trial.state}, so it has no scores to compare.")
    outcome = compare(first, second, record.setup)
    better = (a if outcome.difference < 0 else b) if outcome.significant else None
    return {"a": a, "b": b, "metric": record.setup.metric, "better": better} | outcome._asdict(), outcome


def headline(record: Record) -> dict[str, Any]:
    best, result = record.best, record.current_result
    return {
        "name": record.setup.name,
        "target": record.setup.table.target,
        "task": record.setup.table.task,
        "metric": record.setup.metric,
        "trial_count": len(record.trials),
        "best_trial": best.number if best else None,
        "dev_error": best.dev_error if best else None,
        "expected_error": result.expected_error if result else None,
        "test_error": result.test_error if result else None,
    }


def summary(record: Record) -> dict[str, Any]:
    result, diagnosis = record.current_result, Diagnosis(record)
    members = result.members if result else {}
    return headline(record) | {
        "version": result.version if result else None,
        "versions": [each.model_dump(include=VERSION_KEYS) for each in record.results if not each.deleted],
        "expected_interval": list(result.interval) if result else None,
        "confidence": result.confidence if result else None,
        "test_looks": record.result.test_looks if record.result else 0,
        "metrics": result.metrics if result else {},
        "constant_metrics": result.constant_metrics if result else {},
        "positive": result and result.positive,
        "refit": result and result.refit and result.refit.model_dump(exclude={"folder"}),
        "members": [{"trial": trial, "factor": factor} for trial, factor in members.items()],
        "importance": result.importance if result else {},
        "constant_error": diagnosis.constant,
        "achievable_error": diagnosis.achievable,
        "against_guessing": diagnosis.against_guessing(),
        "findings": diagnosis.findings(),
        "trials": _trial_rows(record, record.trials),
    }


def trial_summary(record: Record, trial: Trial) -> dict[str, Any]:
    """All that is known of one trial."""
    result, best = record.current_result, record.best
    stored = trial.model_dump(mode="json", include=TRIAL_KEYS)
    against_best = (
        compare(trial, best, record.setup)
        if best and trial is not best and trial.state == "complete"
        else None
    )
    return (
        _trial_rows(record, [trial])[0]
        | stored
        | {
            "recipe": {
                key: value
                for key, value in recipe_params(trial.recipe).items()
                if is_active(key, trial.values)
            },
            "health": trial.health and trial.health._asdict(),
            "rank": 1 + record.ranking.index(trial) if trial.state == "complete" else None,
            "factor": result.members.get(trial.number, 0.0) if result else None,
            "against_best": against_best and against_best._asdict(),
        }
    )


def leaderboard_rows(record: Record) -> list[dict[str, Any]]:
    unranked = (trial for trial in record.trials if trial.state != "complete")
    rows, nested = _trial_rows(record, [*record.ranking, *unranked]), ("params", "dev_scores", "symptoms")
    return [{key: value for key, value in row.items() if key not in nested} | row["params"] for row in rows]


def _trial_rows(record: Record, trials: Sequence[Trial]) -> list[dict[str, Any]]:
    tied = tied_with_best(record)
    return [
        {
            "number": trial.number,
            "state": trial.state,
            "params": trial.params,
            "train_error": trial.train_error if trial.dev_scores else None,
            "dev_error": trial.dev_error if trial.dev_scores else None,
            "dev_spread": trial.dev_spread if trial.dev_scores else None,
            "dev_scores": list(trial.dev_scores),
            "tied_with_best": trial.number in tied,
            "diagnosis": verdict.label,
            "advice": verdict.advice,
            "symptoms": list(verdict.symptoms),
        }
        for trial, verdict in zip(trials, map(Diagnosis(record).verdict, trials), strict=True)
    ]
