"""What a study says as a whole: what mattered, which ranges to widen, and how trees compare."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from sweeps.config.space import DOMAINS, Choices, Range
from sweeps.diagnosis.thresholds import Yardsticks
from sweeps.diagnosis.typical import firm_lambda
from sweeps.evaluate.comparison import compare
from sweeps.formatting import format_error, format_toml, join_words, round_significant
from sweeps.store.record import Record, Trial

MATTERS, MOST_NAMED = 0.1, 3  # a share of the importance, and how many keys to name
FEWEST_TRIALS, LEADERS, FEWEST_AT_EDGE, FEWEST_ELSEWHERE = 12, 5, 4, 5
EDGE = 0.15  # of a range, at either end
WIDER = 3  # times, on a log scale
NO_PENALTY = 1e-3  # of a firm lambda; less than this is as good as none
UNORDERED = ("seed",)
SURE = 2  # standard errors


def findings(record: Record, yardsticks: Yardsticks) -> list[str]:
    if not record.best:
        return []
    return [*_what_mattered(record), *_ranges_to_widen(record), *_against_trees(record, yardsticks)]


def _what_mattered(record: Record) -> Iterator[str]:
    importance = record.result.importance if record.result else {}
    named = [f"{key} ({share:.0%})" for key, share in importance.items() if share >= MATTERS]
    if named and len(importance) > 1:
        yield f"{join_words(named[:MOST_NAMED])} mattered most."


def _ranges_to_widen(record: Record) -> Iterator[str]:
    setup, importance = record.setup, record.result.importance if record.result else {}
    # A trial that repeats another for longer is not fresh evidence.
    tried = [trial for trial in record.trials if trial.origin != "longer"]
    leaders = [trial for trial in record.ranking if trial.origin != "longer"][:LEADERS]
    if len(tried) < FEWEST_TRIALS or len(leaders) < LEADERS:
        return
    for key in setup.searched:
        set_by_budget = key == "epochs" and key not in setup.spec.space
        # The sampler crowds around its leaders even in a key that does nothing.
        matters = not importance or importance.get(key, 0) >= MATTERS
        if matters and DOMAINS[key].limits and key not in UNORDERED and not set_by_budget:
            yield from _widened(record, key, leaders, tried)


def _widened(record: Record, key: str, leaders: Sequence[Trial], tried: Sequence[Trial]) -> Iterator[str]:
    dimension = record.setup.space[key]
    places = [dimension.position(trial.params[key]) for trial in leaders]
    end = round(places[0])
    at_edge = sum(abs(place - end) <= EDGE for place in places)
    if abs(places[0] - end) > EDGE or at_edge < FEWEST_AT_EDGE:
        return
    if sum(abs(dimension.position(trial.params[key]) - end) > EDGE for trial in tried) < FEWEST_ELSEWHERE:
        return
    if (beyond := _beyond(record, key, upward=bool(end))) is not None:
        setting = f"{'high' if end else 'low'} = " if isinstance(dimension, Range) else ""
        evidence = f"{at_edge} of the best {LEADERS} sit at its {'top' if end else 'bottom'}"
        yield f"Widen {key} to {setting}{format_toml(beyond)}: {evidence}."


def _beyond(record: Record, key: str, *, upward: bool) -> float | None:
    """A new end for the range, or None if there is nothing beyond the old one."""
    setup, kind, dimension = record.setup, DOMAINS[key], record.setup.space[key]
    low, high = dimension.low, dimension.high
    if isinstance(dimension, Choices) and (
        len(dimension.values) < 3 or (key in ("batch_size", "patience") and not low)
    ):
        return None  # two choices are both edges, and 0 stands for "all" or "never"
    if key == "lambda" and not upward and low < NO_PENALTY * firm_lambda(record.ranking[0].recipe, setup):
        return None
    if dimension.log if isinstance(dimension, Range) else high >= 2 * WIDER * low > 0:
        wanted = high * WIDER if upward else low / WIDER
    else:
        wanted = high + (high - low) / 2 if upward else low - (high - low) / 2
    least, most = kind.limits or (low, high)
    least = max(least, 1) if kind.type is int else least  # no layers at all is another kind of model
    new = min(
        max(
            round(wanted + (0.01 if upward else -0.01)) if kind.type is int else round_significant(wanted),
            least,
        ),
        most,
    )
    return kind.type(new) if not low <= new <= high and (new > high) == upward else None


def _against_trees(record: Record, yardsticks: Yardsticks) -> Iterator[str]:
    if not record.reference or not (scores := record.reference.dev_scores):
        return
    best, result, trees, folds = record.ranking[0], record.current_result, fmean(scores), len(scores)
    # The final model has no scores by fold, so it is moved as the best trial's error moves on these.
    rival, error = ("final model", result.expected_error) if result else ("best trial", best.dev_error)
    if best.dev_error:
        error *= fmean(best.dev_scores[:folds]) / best.dev_error
    paired = compare(best, best.model_copy(update={"dev_scores": scores}), record.setup).standard_error
    margin = yardsticks.fold_noise if paired is None else SURE * paired
    where = "" if folds == record.setup.folds else f" on {folds} of {record.setup.folds} folds"
    outcome = (
        "beat" if trees < error - margin else "trail" if trees > error + margin else "are within noise of"
    )
    yield f"Quick boosted trees {outcome} the {rival}: {format_error(trees)} against {format_error(error)}{where}."
