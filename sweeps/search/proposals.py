"""Which recipe to train next."""

from collections.abc import Sequence
from math import inf
from typing import Any, NamedTuple

from optuna.samplers import BaseSampler

from sweeps.config.presets import PRESETS
from sweeps.config.space import (
    Params,
    Range,
    conformed,
    fixed_space,
    is_radial,
    nearest_point,
    parse_params,
    with_changes,
)
from sweeps.search.costs import CostModel
from sweeps.search.sampling import CustomSampling, DefaultSampling, Sampling, members
from sweeps.search.space import next_grid_point, trial_limit
from sweeps.store.optuna_trials import from_optuna
from sweeps.store.record import Origin, Setup, Trial

MAX_SAMPLED_COST = 3  # times the typical recipe's; a costlier sample gets fewer epochs
SEEDS_PER_STUDY = 10**6
PORTFOLIO_TRIALS = 15  # that open a study with a number of trials; the rest depend on results

# The largest shares of a timed run's work that one trial may take.
FIRST_SHARE = 0.08  # the first trial also measures the machine's speed
PORTFOLIO_SHARE = 0.3
SAMPLED_SHARE = 0.12

LONGER_PHASE = 0.75  # the last share of a timed run, in which members may run again with more epochs
LONGER_FACTOR, MIN_LONGER_FACTOR = 2.5, 1.5  # on their epochs
LONGER_GAIN = 0.99  # of the shorter trial's error: below it, the longer one has paid
MIN_LONGER_SHARE = 0.12  # of the ensemble
MAX_LONGER_FAILURES = 2  # beyond the number that have paid
MIN_EPOCHS_SHARE = 0.5  # of those wanted: with fewer, a recipe is not worth starting


class Proposal(NamedTuple):
    params: Params
    origin: Origin = "sampled"
    parent: int | None = None
    enqueued_as: int | None = None  # the number of the waiting Optuna trial that it answers


class Proposer:
    """An `index` counts the study's earlier trials, apart from those that users enqueued."""

    def __init__(self, setup: Setup, costs: CostModel, sampler: BaseSampler | None = None) -> None:
        """A user's `sampler` takes the place of the portfolio, the default sampler and the longer trials."""
        self._setup, self._costs, search, space = setup, costs, setup.spec.search, setup.space
        self._preset = PRESETS[search.preset](costs.shape)
        self._kind = "custom" if sampler else search.sampler
        self._sets_epochs = isinstance(space["epochs"], Range) and "epochs" not in setup.spec.space
        filled = ((each, self._filled(each)) for each in self._preset.portfolio if self._kind == "tpe")
        portfolio = [
            params for each, params in filled if is_radial(params) >= is_radial(self._preset.typical | each)
        ]
        first = [Proposal(self._filled(each), "inherited") for each in setup.inherited]
        first += [
            Proposal(each, "portfolio")
            for each in portfolio[: PORTFOLIO_TRIALS if trial_limit(setup) else None]
        ]
        self._warm_start = [each for index, each in enumerate(first) if each not in first[:index]]
        self._sampling: Sampling = (
            CustomSampling(setup, sampler) if sampler else DefaultSampling(setup, portfolio)
        )
        self.typical_cost = costs.cost(self._filled({}))

    def min_first_cost(self, max_cost: float) -> float:
        """The cost of the first trial, made as small as it can be."""
        return self._costs.cost(self.propose(0, [], max_cost).params, 1 if self._sets_epochs else None)

    def propose(self, index: int, visible: Sequence[Trial], max_cost: float = inf) -> Proposal:
        """The next recipe, which depends on nothing but the study's setup and these arguments."""
        if self._kind == "grid":
            return self._seeded(index, Proposal(conformed(next_grid_point(self._setup, index))))
        if index < len(self._warm_start):
            first = self._warm_start[index]
            if self._sets_epochs or self._costs.cost(first.params) <= max_cost:
                return self._seeded(index, first)
        return self._seeded(
            index, self._sample(index, visible, MAX_SAMPLED_COST * self.typical_cost, max_cost)
        )

    def propose_in_time(
        self, index: int, visible: Sequence[Trial], running: Sequence[Proposal], total: float, left: float
    ) -> Proposal | None:
        """For a run that time alone ends: the portfolio, then samples, and between them longer trials.

        Each is cut to fit the cost that is `left` of the run's `total`. None if nothing is worth starting.
        """
        if not self._sets_epochs:
            return self.propose(index, visible, left)
        earlier: list[Trial | Proposal] = [*visible, *running]
        opened = [_identity(each.params) for each in earlier if each.origin in ("inherited", "portfolio")]
        waiting = [each for each in self._warm_start if _identity(each.params) not in opened]
        is_late = self._kind == "tpe" and (not waiting or left < LONGER_PHASE * total)
        if is_late and (longer := self._longer(visible, running, left)):
            return self._seeded(index, longer)
        limit = min(left, total * (PORTFOLIO_SHARE if index else FIRST_SHARE))
        for wanted in waiting:
            if fitting := self._fitting(wanted, limit):
                return self._seeded(index, fitting)
        if not index:  # however little of it
            first = self.propose(0, visible, left)
            return first._replace(params=self._cut(first.params, limit))
        fitting = self._fitting(self._sample(index, visible, SAMPLED_SHARE * total, left), left)
        return fitting and self._seeded(index, fitting)

    def enqueued(self, number: int, asked: dict[str, Any]) -> Proposal:
        """A user's recipe exactly as asked, with the preset's typical values for the rest."""
        wanted = parse_params(from_optuna(asked))
        params = conformed(with_changes(self._filled({}), wanted))
        self._costs.check_fits(fixed_space(params), workers=1)
        proposal = Proposal(params, "enqueued", enqueued_as=number)
        return proposal if "seed" in wanted else self._seeded(SEEDS_PER_STUDY // 2 + number, proposal)

    def _longer(self, visible: Sequence[Trial], running: Sequence[Proposal], left: float) -> Proposal | None:
        """A leading member with more epochs, for as long as that pays on this table."""
        errors = {trial.number: trial.calibrated_error for trial in visible}
        longer = [(trial, trial.parent) for trial in visible if trial.parent is not None]
        paid = {
            trial.number: trial.state == "complete" and trial.calibrated_error < LONGER_GAIN * errors[parent]
            for trial, parent in longer
        }
        started = {each.parent for each in running} - {None}
        if len(paid) + len(started) - 2 * sum(paid.values()) >= MAX_LONGER_FAILURES:
            return None
        extended = started | {parent for _, parent in longer}
        for member, share in members(visible):
            if share < MIN_LONGER_SHARE or member.recipe.is_radial or member.number in extended:
                continue
            if any(
                value != member.values[key] for key, value in _identity(self._filled(member.values)).items()
            ):
                continue  # it lies outside the space
            epochs = member.params["epochs"]
            params = self._cut(member.params | {"epochs": round(LONGER_FACTOR * epochs)}, left)
            if paid.get(member.number, True) and params["epochs"] > MIN_LONGER_FACTOR * epochs:
                return Proposal(params, "longer", member.number)
        return None

    def _sample(self, index: int, visible: Sequence[Trial], cut_to: float, max_cost: float) -> Proposal:
        """The first draw that is neither too costly nor bound to diverge, or else the last draw."""
        max_rate = _diverging_rate(visible) if self._kind == "tpe" else inf
        for sample in self._sampling.samples(index, visible):
            params = self._filled(sample)
            if self._sets_epochs and self._kind != "custom":
                params = self._cut(params, cut_to)
            if params["learning_rate"] < max_rate and self._costs.cost(params) <= max_cost:
                break
        return Proposal(params)

    def _filled(self, changes: Params) -> Params:
        """The typical recipe with these changes, moved into the space."""
        wanted = self._preset.typical | changes
        params = nearest_point(self._setup.space, wanted)
        if self._sets_epochs and is_radial(params):  # the preset's range of epochs is for the others
            params["epochs"] = wanted["epochs"]
        return conformed(params)

    def _fitting(self, wanted: Proposal, cost: float) -> Proposal | None:
        """The proposal cut to this cost, unless that leaves it too few of its epochs."""
        epochs = self._costs.affordable_epochs(wanted.params, cost)
        is_enough = epochs >= MIN_EPOCHS_SHARE * wanted.params["epochs"]
        return wanted._replace(params=self._cut(wanted.params, cost)) if is_enough else None

    def _cut(self, params: Params, cost: float) -> Params:
        """The recipe with no more epochs than `cost` pays for, but at least one."""
        return params | {"epochs": max(1, min(params["epochs"], self._costs.affordable_epochs(params, cost)))}

    def _seeded(self, index: int, proposal: Proposal) -> Proposal:
        """Each trial starts from weights of its own, which makes for a more varied ensemble."""
        if "seed" in self._setup.space:
            return proposal
        seed = self._setup.spec.search.seed * SEEDS_PER_STUDY + index
        return proposal._replace(params=proposal.params | {"seed": seed})


def _identity(params: Params) -> Params:
    """What tells one recipe of the portfolio from the others, however it was cut and seeded."""
    return {key: value for key, value in params.items() if key not in ("epochs", "seed")}


def _diverging_rate(trials: Sequence[Trial]) -> float:
    """The learning rate at and above which every trial diverged, if at least two did.

    The best rates lie just below it, so TPE's wide kernels would keep reaching over it.
    """
    trained = max((trial.params["learning_rate"] for trial in trials if trial.dev_scores), default=0)
    diverged = (trial.params["learning_rate"] for trial in trials if trial.state == "diverged")
    above = [rate for rate in diverged if rate > trained]
    return min(above) if len(above) > 1 else inf
