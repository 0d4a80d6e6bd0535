"""Which hyperparameters mattered."""

import numpy as np

from nncore.arrays import Array
from sweeps.config.space import Range
from sweeps.store.record import Record

FEWEST_TRIALS = 10
MOST_BANDS = 5


def importance(record: Record) -> dict[str, float]:
    """Each searched key's share of the variance in rank that the keys explain one at a time, largest first.

    Ranks keep a few terrible trials from deciding it. Optuna's evaluators import scikit-learn, which
    would take a tenth of a short run.
    """
    trials, space = record.trials, record.setup.space
    if len(trials) < FEWEST_TRIALS or not record.best:
        return {}
    leader = np.cumsum([0, *record.best.dev_scores])  # a pruned trial is measured on its own folds
    behind = [
        trial.dev_error - leader[len(trial.dev_scores)] / max(len(trial.dev_scores), 1) for trial in trials
    ]
    ranks = np.sort(behind).searchsorted(behind).astype(float)
    explained = {}
    for key in record.setup.searched:
        values = [trial.params[key] for trial in trials]
        explained[key] = _explained(
            ranks, _bands(values) if isinstance(space[key], Range) else np.array(list(map(str, values)))
        )
    total = sum(explained.values())
    return (
        {key: explained[key] / total for key in sorted(explained, key=lambda key: -explained[key])}
        if total
        else {}
    )


def _bands(values: list[float]) -> Array:
    count = min(MOST_BANDS, len(values) // 5)
    return np.asarray(np.sort(values).searchsorted(values) * count // len(values))


def _explained(ranks: Array, groups: Array) -> float:
    """The sum of squares between groups, less what chance alone would give."""
    _, places, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    between = (np.bincount(places, ranks - ranks.mean()) ** 2 / sizes).sum()
    return max(0.0, float(between - (len(sizes) - 1) * ranks.var(ddof=1)))
