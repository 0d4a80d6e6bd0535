"""Which recipe to train next."""

from collections.abc import Sequence
from math import inf
from random import Random
from typing import Any, NamedTuple

from sweeps.config.presets import PRESETS
from sweeps.config.space import Choices, Params, Range, nearest_point, parse_params
from sweeps.search.costs import CostModel
from sweeps.search.pruner import LEADERS
from sweeps.search.sampler import Sampler
from sweeps.search.space import grid_point
from sweeps.store.optuna_trials import from_optuna
from sweeps.store.record import Origin, Setup, Trial, rank_by_calibrated_error

MAX_SAMPLED_COST = 3  # times the typical recipe's; a costlier sample gets fewer epochs
SEEDS_PER_STUDY = 10**6

# The largest shares of a timed run's work that one trial may take.
FIRST_SHARE = 0.08  # the first trial also measures the machine's speed
PORTFOLIO_SHARE = 0.55
SAMPLED_SHARE = 0.12

LONGER_PHASE = 0.55  # the last share of a timed run, in which the leaders run again with more epochs
LONGER_FACTOR, MIN_LONGER_FACTOR = 2.5, 1.4  # on their epochs
LONGER_GAIN = 0.985  # of the shorter trial's error: a trial below it is run longer still
MIN_EPOCHS_SHARE = 0.3  # of those wanted: with fewer, a recipe is not worth starting


class Proposal(NamedTuple):
    params: Params
    origin: Origin = "sampled"
    parent: int | None = None
    enqueued_as: int | None = None  # the number of the waiting Optuna trial that it answers


class Proposer:
    """An `index` counts the study's earlier trials, apart from those that users enqueued."""

    def __init__(self, setup: Setup, costs: CostModel) -> None:
        self._setup, self._costs, self._sampler = setup, costs, Sampler(setup)
        search, space = setup.spec.search, setup.space
        self._preset = PRESETS[search.preset](costs.shape)
        first = [Proposal(self._filled(each), "inherited") for each in setup.inherited]
        if search.sampler == "tpe":
            first += [Proposal(self._filled(each), "portfolio") for each in self._preset.portfolio]
        self._warm_start = [each for index, each in enumerate(first) if each not in first[:index]]
        self._sets_epochs = isinstance(space["epochs"], Range) and "epochs" not in setup.spec.space
        self.typical_cost = costs.cost(self._filled({}))

    def min_first_cost(self, max_cost: float) -> float:
        """The cost of the first trial, made as small as it can be."""
        return self._costs.cost(self.propose(0, [], max_cost).params, 1 if self._sets_epochs else None)

    def propose(self, index: int, visible: Sequence[Trial], max_cost: float = inf) -> Proposal:
        """The next recipe, which depends on nothing but the study's setup and these arguments."""
        if self._setup.spec.search.sampler == "grid":
            return self._seeded(index, Proposal(grid_point(self._setup.space, index)))
        if index < len(self._warm_start):
            first = self._warm_start[index]
            if self._sets_epochs or self._costs.cost(first.params) <= max_cost:
                return self._seeded(index, first)
        return self._seeded(index, self._sample(index, visible, max_cost))

    def propose_in_time(
        self, index: int, visible: Sequence[Trial], running: Sequence[Proposal], total: float, left: float
    ) -> Proposal | None:
        """For a run that time alone ends: the portfolio, then samples, then the leaders with more epochs.

        Each is cut to fit the cost that is `left` of the run's `total`. None if nothing is worth starting.
        """
        if not self._sets_epochs:
            return self.propose(index, visible, left)
        earlier: list[Trial | Proposal] = [*visible, *running]
        is_late = len(visible) > 1 and left < LONGER_PHASE * total
        if is_late and (longer := self._longer(visible, earlier, left)):
            return self._seeded(index, longer)
        started = sum(each.origin in ("inherited", "portfolio") for each in earlier)
        if started < len(self._warm_start):
            wanted, share = self._warm_start[started], PORTFOLIO_SHARE if index else FIRST_SHARE
        else:
            wanted, share = self._sample(index, visible), SAMPLED_SHARE
        epochs = self._costs.affordable_epochs(wanted.params, left)
        if index and epochs < MIN_EPOCHS_SHARE * wanted.params["epochs"]:
            return None
        return self._seeded(index, wanted._replace(params=self._cut(wanted.params, min(left, share * total))))

    def enqueued(self, number: int, asked: dict[str, Any]) -> Proposal:
        """A user's recipe exactly as asked, with the preset's typical values for the rest."""
        wanted = parse_params(from_optuna(asked))
        params = self._filled({}) | wanted
        if "hidden" in wanted and "width" in params:
            params |= {"width": max(wanted["hidden"], default=1), "depth": len(wanted["hidden"])}
        elif "hidden" in params and wanted.keys() & {"width", "depth"}:
            width, depth = params.pop("width", max(params["hidden"], default=64)), params.pop("depth", None)
            params["hidden"] = [width] * (len(params["hidden"]) if depth is None else depth)
        self._costs.check_fits({key: Choices((value,)) for key, value in params.items()}, workers=1)
        proposal = Proposal(params, "enqueued", enqueued_as=number)
        return proposal if "seed" in wanted else self._seeded(SEEDS_PER_STUDY // 2 + number, proposal)

    def _longer(
        self, visible: Sequence[Trial], earlier: Sequence[Trial | Proposal], left: float
    ) -> Proposal | None:
        errors = {trial.number: trial.calibrated_error for trial in visible}
        extended = {each.parent for each in earlier}
        for leader in rank_by_calibrated_error(visible)[:LEADERS]:
            epochs = leader.params["epochs"]
            gained = leader.parent is None or leader.calibrated_error < LONGER_GAIN * errors[leader.parent]
            params = self._cut(leader.params | {"epochs": round(LONGER_FACTOR * epochs)}, left)
            if gained and leader.number not in extended and params["epochs"] > MIN_LONGER_FACTOR * epochs:
                return Proposal(params, "longer", leader.number)
        return None

    def _sample(self, index: int, visible: Sequence[Trial], max_cost: float = inf) -> Proposal:
        """The first draw that is neither too costly nor bound to diverge, or else the last draw."""
        is_tpe = self._setup.spec.search.sampler == "tpe"
        max_rate = _diverging_rate(visible) if is_tpe else inf
        for sample in self._sampler.samples(index, visible):
            params = self._near_leader(sample, index, visible) if is_tpe else sample
            params = nearest_point(self._setup.space, params)
            if self._sets_epochs:
                params = self._cut(params, MAX_SAMPLED_COST * self.typical_cost)
            if params["learning_rate"] < max_rate and self._costs.cost(params) <= max_cost:
                break
        return Proposal(params)

    def _near_leader(self, sample: Params, index: int, visible: Sequence[Trial]) -> Params:
        """A leading trial with a few keys from the sample, as few trials teach TPE little about many."""
        changes = self._preset.max_changes
        if changes is None or len(sample) <= changes:
            return sample
        rng = Random(f"{self._setup.spec.search.seed} {index}")
        leaders = [trial.params for trial in rank_by_calibrated_error(visible)[:LEADERS]]
        start = rng.choice(leaders or [self._preset.typical])
        return start | {key: sample[key] for key in rng.sample(sorted(sample), changes)}

    def _filled(self, changes: Params) -> Params:
        """The typical recipe with these changes, moved into the space."""
        return nearest_point(self._setup.space, self._preset.typical | changes)

    def _cut(self, params: Params, cost: float) -> Params:
        """The recipe with no more epochs than `cost` pays for, but at least one."""
        return params | {"epochs": max(1, min(params["epochs"], self._costs.affordable_epochs(params, cost)))}

    def _seeded(self, index: int, proposal: Proposal) -> Proposal:
        """Each trial starts from weights of its own, which makes for a more varied ensemble."""
        if "seed" in self._setup.space:
            return proposal
        seed = self._setup.spec.search.seed * SEEDS_PER_STUDY + index
        return proposal._replace(params=proposal.params | {"seed": seed})


def _diverging_rate(trials: Sequence[Trial]) -> float:
    """The learning rate at and above which every trial diverged, if at least two did.

    The best rates lie just below it, so TPE's wide kernels would keep reaching over it.
    """
    trained = max((trial.params["learning_rate"] for trial in trials if trial.dev_scores), default=0)
    diverged = (trial.params["learning_rate"] for trial in trials if trial.state == "diverged")
    above = [rate for rate in diverged if rate > trained]
    return min(above) if len(above) > 1 else inf
