"""What a study says as a whole: how it compares with guessing and trees, what mattered, what to widen."""

from collections.abc import Iterator, Sequence

from sweeps.config.presets import is_active
from sweeps.config.space import DOMAINS, Choices, Range
from sweeps.diagnosis.thresholds import Thresholds
from sweeps.diagnosis.typical import usual_lambda
from sweeps.evaluate.metrics import stored_metric
from sweeps.formatting import format_error, format_toml, join_words, round_significant
from sweeps.store.record import Record, Trial

MIN_IMPORTANCE, MAX_NAMED_KEYS = 0.1, 3
MIN_TRIALS, LEADERS, MIN_AT_EDGE, MIN_ELSEWHERE = 12, 5, 4, 5
EDGE = 0.15  # of a range, at either end
WIDENING_FACTOR = 3  # on a log scale
NEGLIGIBLE_LAMBDA = 1e-3  # of the usual one
TOO_FEW_FOLDS = ", but there are too few folds to be sure"


def model_scores(record: Record) -> tuple[str, float, list[float]]:
    """The name, error and fold scores of the final model, or of the best trial while there is none.

    The model has no fold scores, so it takes the best trial's, scaled to its expected error.
    """
    best, result = record.ranking[0], record.current_result
    if result and result.refit:  # its error is on another table
        result = next((each for each in reversed(record.results) if not each.refit), None)
    name, error = ("final model", result.expected_error) if result else ("best trial", best.dev_error)
    return name, error, [error * (each / best.dev_error if best.dev_error else 1) for each in best.dev_scores]


def against_guessing(record: Record, thresholds: Thresholds) -> str:
    if not record.best:
        return "No trial has finished, so there is no model to compare with guessing."
    (model, error, scores), constant = model_scores(record), thresholds.constant
    outcome = thresholds.compare(scores, record.setup.constant_scores)
    gap = f"{abs(error / constant - 1):.1%} " if constant else ""
    side = "equal to" if error == constant else gap + ("below" if error < constant else "above")
    errors = f"its error of {format_error(error)} is {side} a constant's {format_error(constant)}"
    if (metric := stored_metric(record.setup.metric, for_classes=True)).score_name:
        ours, theirs = (format_error(metric.shown(each)) for each in (error, constant))
        errors = f"its {metric.score_name} is {ours} and a constant's {theirs} (an error is {metric.label})"
    if outcome == "within_noise" or error == constant:
        return f"The {model} does not beat guessing: {errors}, which is within noise."
    if outcome == "too_few_folds":
        claim = "may beat" if error < constant else "may be worse than"
        return f"The {model} {claim} guessing: {errors}{TOO_FEW_FOLDS}."
    claim = "beats" if thresholds.is_below_constant(error) else "barely beats"
    return f"The {model} {claim if error < constant else 'is worse than'} guessing: {errors}."


def findings(record: Record, thresholds: Thresholds) -> Iterator[str]:
    if not record.best:
        return
    importance = record.result.importance if record.result else {}
    named = [f"{key} ({value:.0%})" for key, value in importance.items() if value >= MIN_IMPORTANCE]
    if named and len(importance) > 1:
        yield f"{join_words(named[:MAX_NAMED_KEYS])} mattered most."
    yield from _ranges_to_widen(record, importance)
    yield from _compare_with_trees(record, thresholds)


def _ranges_to_widen(record: Record, importance: dict[str, float]) -> Iterator[str]:
    # A trial that repeats another for longer is not fresh evidence.
    tried = [trial for trial in record.trials if trial.origin != "longer" and trial.state != "failed"]
    leaders = [trial for trial in record.ranking if trial.origin != "longer"][:LEADERS]
    if len(tried) < MIN_TRIALS or len(leaders) < LEADERS:
        return
    for key in record.setup.searched:
        set_by_budget = key == "epochs" and key not in record.setup.spec.space
        # The sampler crowds around its leaders even in a key that does nothing.
        matters = not importance or importance.get(key, 0) >= MIN_IMPORTANCE
        matters &= all(is_active(key, trial.values) for trial in leaders)
        if matters and DOMAINS[key].limits and key != "seed" and not set_by_budget:
            yield from _widen(record, key, leaders, tried)


def _widen(record: Record, key: str, leaders: Sequence[Trial], tried: Sequence[Trial]) -> Iterator[str]:
    dimension = record.setup.space[key]
    positions = [dimension.position(trial.values[key]) for trial in leaders]
    end = round(positions[0])
    at_edge = sum(abs(each - end) <= EDGE for each in positions)
    if abs(positions[0] - end) > EDGE or at_edge < MIN_AT_EDGE:
        return
    if sum(abs(dimension.position(trial.values[key]) - end) > EDGE for trial in tried) < MIN_ELSEWHERE:
        return
    if (bound := _new_bound(record, key, upward=bool(end))) is not None:
        setting = f"{'high' if end else 'low'} = " if isinstance(dimension, Range) else ""
        evidence = f"{at_edge} of the best {LEADERS} sit at its {'top' if end else 'bottom'}"
        yield f"Widen {key} to {setting}{format_toml(bound)}: {evidence}."


def _new_bound(record: Record, key: str, *, upward: bool) -> float | None:
    """A new end for the range, or None if there is nothing beyond the old one."""
    setup, domain, dimension = record.setup, DOMAINS[key], record.setup.space[key]
    low, high = dimension.low, dimension.high
    zero_is_special = key in ("batch_size", "patience") and not low  # it stands for "all" or "never"
    if isinstance(dimension, Choices) and (len(dimension.values) < 3 or zero_is_special):
        return None  # of two choices, both are edges
    negligible = NEGLIGIBLE_LAMBDA * usual_lambda(record.ranking[0].recipe, setup)
    if key == "lambda" and not upward and low < negligible:
        return None
    if dimension.log if isinstance(dimension, Range) else high >= 2 * WIDENING_FACTOR * low > 0:
        wanted = high * WIDENING_FACTOR if upward else low / WIDENING_FACTOR
    else:
        wanted = high + (high - low) / 2 if upward else low - (high - low) / 2
    lowest, highest = domain.limits or (low, high)
    if domain.type is int:  # at least 1, since no layers at all is another kind of model
        wanted = max(1, round(wanted + (0.01 if upward else -0.01)))
    new = min(max(wanted if domain.type is int else round_significant(wanted), lowest), highest)
    return domain.type(new) if not low <= new <= high and (new > high) == upward else None


def _compare_with_trees(record: Record, thresholds: Thresholds) -> Iterator[str]:
    if not record.reference or (trees := thresholds.trees) is None:
        return
    (model, error, model_folds), scores = model_scores(record), record.reference.dev_scores
    outcome = thresholds.compare(scores, model_folds)
    verb = "are within noise of" if outcome == "within_noise" else "beat" if trees < error else "trail"
    folds = record.setup.folds
    basis = "" if len(scores) == folds else f", estimated from {len(scores)} of {folds} folds"
    errors = f"{format_error(trees)} against {format_error(error)}"
    verb, doubt = (f"may {verb}", TOO_FEW_FOLDS) if outcome == "too_few_folds" else (verb, "")
    yield f"Quick boosted trees {verb} the {model}: {errors}{basis}{doubt}."
