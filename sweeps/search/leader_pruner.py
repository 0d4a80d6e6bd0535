"""The default pruner, which stops a trial that can neither win nor help the ensemble."""

from collections.abc import Sequence
from math import sqrt
from statistics import fmean, pstdev

from optuna import Study
from optuna.pruners import BasePruner
from optuna.trial import FrozenTrial, TrialState

from sweeps.store.record import FOLD_STEP

SHARE_KEY = "share"  # a trial's user attribute: what it would get in the ensemble, judged on its folds so far
MIN_SHARE = 0.12
LEADERS = 3
PROBE_LEADERS, PROBE_MARGIN = 5, 0.01
FOLD_MARGIN = 0.005


class LeaderPruner(BasePruner):
    """Compares a trial with the best complete trials at the same step, and so on the same rows.

    Parameters
    ----------
    lag : int, default=0
        Only trials at least this far before a trial count, so that its fate does not depend on timing.
    """

    def __init__(self, lag: int = 0) -> None:
        self._lag = lag

    def prune(self, study: Study, trial: FrozenTrial) -> bool:
        step = trial.last_step
        if step is None or trial.user_attrs.get(SHARE_KEY, 0) >= MIN_SHARE:
            return False
        complete = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        rivals = [
            each
            for each in complete
            if step in each.intermediate_values and (not self._lag or each.number <= trial.number - self._lag)
        ]
        rivals.sort(key=lambda each: each.values[0])
        error = trial.intermediate_values[step]
        if not rivals:
            return False
        if step < FOLD_STEP:  # any leader's start shows that such a start can end well
            return error > (1 + PROBE_MARGIN) * max(
                each.intermediate_values[step] for each in rivals[:PROBE_LEADERS]
            )
        return _is_behind(error, step, rivals[:LEADERS])


def _is_behind(error: float, step: int, leaders: Sequence[FrozenTrial]) -> bool:
    """Whether the error over all folds will be above the best, allowing for how hard the first ones are."""
    hardness = [each.intermediate_values[step] / (each.values[0] or 1) for each in leaders]
    noise = pstdev(hardness) if len(leaders) > 1 else abs(hardness[0] - 1) / sqrt(2)
    return bool(error > (fmean(hardness) + noise + FOLD_MARGIN) * leaders[0].values[0])
