"""Which recipe to train next."""

from collections.abc import Sequence
from functools import cached_property
from math import inf
from random import Random
from typing import TYPE_CHECKING, NamedTuple

from sweeps.config.presets import PRESETS
from sweeps.config.space import Params, Range, nearest_point
from sweeps.search.costs import CostModel
from sweeps.search.plan import grid_point
from sweeps.search.pruner import LEADERS
from sweeps.store.record import Origin, Setup, Trial, rank_by_calibrated_error

if TYPE_CHECKING:
    from sweeps.search.sampler import Sampler

MOST_SAMPLED_COST = 3  # times the typical recipe's; a dearer sample gets fewer epochs

# Shares of a timed run's work.
FIRST_SHARE = 0.08  # the most for the first trial, which also measures the machine
OPENING_SHARE = 0.55
SAMPLED_SHARE = 0.12
LAST_STRETCH = 0.55

LONGER, BARELY_LONGER = 2.5, 1.4  # times the epochs
LONGER_PAID = 0.985  # of the shorter trial's error: then it is worth going longer still
FEWEST_EPOCHS = 0.3  # of those wanted: with fewer, a recipe is not worth starting


class Proposal(NamedTuple):
    params: Params
    origin: Origin = "sampled"
    parent: int | None = None


class Allowance(NamedTuple):
    """Estimated costs, in a run that time alone ends."""

    total: float
    left: float


class Proposer:
    def __init__(self, setup: Setup, sizing: CostModel) -> None:
        self._setup, self._sizing = setup, sizing
        search, space = setup.spec.search, setup.space
        self._preset = preset = PRESETS[search.preset](sizing.size)
        first = [
            Proposal(nearest_point(space, preset.typical | each), "inherited") for each in setup.inherited
        ]
        if search.sampler == "tpe":
            first += [
                Proposal(nearest_point(space, preset.typical | each), "portfolio")
                for each in preset.portfolio
            ]
        self._first = [each for place, each in enumerate(first) if each not in first[:place]]
        self._sets_epochs = isinstance(space["epochs"], Range) and "epochs" not in setup.spec.space
        self.typical_cost = sizing.cost(nearest_point(space, preset.typical))

    def first_cost(self, most_cost: float) -> float:
        """Of the first trial, made to fit `most_cost` if it can be."""
        first = self.propose(0, [], most_cost).params
        return self._sizing.cost(first | {"epochs": 1} if self._sets_epochs else first)

    def propose(self, number: int, visible: Sequence[Trial], most_cost: float = inf) -> Proposal:
        """Depends on nothing but the study's settings and these arguments."""
        if self._setup.spec.search.sampler == "grid":
            return self._seeded(number, Proposal(grid_point(self._setup.space, number)))
        if number < len(self._first) and (
            self._sets_epochs or self._sizing.cost(self._first[number].params) <= most_cost
        ):
            return self._seeded(number, self._first[number])
        return self._seeded(number, self._sampled(number, visible, most_cost))

    def propose_in_time(
        self, number: int, visible: Sequence[Trial], in_flight: Sequence[Proposal], allowance: Allowance
    ) -> Proposal | None:
        """Openings, then samples, then the leaders again for longer, each cut to the time that is left."""
        total, left = allowance
        if not self._sets_epochs:
            return self.propose(number, visible, left)
        earlier: list[Trial | Proposal] = [*visible, *in_flight]
        if (
            len(visible) > 1
            and left < LAST_STRETCH * total
            and (longer := self._longer(visible, earlier, left))
        ):
            return self._seeded(number, longer)
        opened = sum(each.origin in ("inherited", "portfolio") for each in earlier)
        if opened < len(self._first):
            wanted, share = self._first[opened], OPENING_SHARE if number else FIRST_SHARE
        else:
            wanted, share = self._sampled(number, visible), SAMPLED_SHARE
        fitting = self._sizing.epochs_within(wanted.params, left)
        if number and fitting < FEWEST_EPOCHS * wanted.params["epochs"]:
            return None
        return self._seeded(
            number, wanted._replace(params=self._cut(wanted.params, min(left, share * total)))
        )

    def _longer(
        self, visible: Sequence[Trial], earlier: Sequence[Trial | Proposal], left: float
    ) -> Proposal | None:
        extended = {each.parent for each in earlier}
        for leader in rank_by_calibrated_error(visible)[:LEADERS]:
            paid = (
                leader.parent is None
                or leader.calibrated_error < LONGER_PAID * visible[leader.parent].calibrated_error
            )
            params = self._cut(leader.params | {"epochs": round(LONGER * leader.params["epochs"])}, left)
            if (
                paid
                and leader.number not in extended
                and params["epochs"] > BARELY_LONGER * leader.params["epochs"]
            ):
                return Proposal(params, "longer", leader.number)
        return None

    @cached_property
    def _sampler(self) -> "Sampler":
        from sweeps.search.sampler import Sampler  # late, so that the first trials train while Optuna loads

        return Sampler(self._setup)

    def _sampled(self, number: int, visible: Sequence[Trial], most_cost: float = inf) -> Proposal:
        """The first draw that is neither too dear nor bound to diverge; or else the last."""
        is_tpe = self._setup.spec.search.sampler == "tpe"
        fatal_rate = _fatal_rate(visible) if is_tpe else inf
        for params in self._sampler.samples(number, visible):
            params = nearest_point(
                self._setup.space, self._near_a_leader(params, number, visible) if is_tpe else params
            )
            if self._sets_epochs:
                params = self._cut(params, MOST_SAMPLED_COST * self.typical_cost)
            if params["learning_rate"] < fatal_rate and self._sizing.cost(params) <= most_cost:
                break
        return Proposal(params)

    def _near_a_leader(self, sample: Params, number: int, visible: Sequence[Trial]) -> Params:
        """Over a dozen keys, a few trials teach TPE little. So it only gets to change a few of a leader's."""
        most = self._preset.max_changes
        if most is None or len(sample) <= most:
            return sample
        rng = Random(f"{self._setup.spec.search.seed} {number}")
        starts = [leader.params for leader in rank_by_calibrated_error(visible)[:LEADERS]] or [
            self._preset.typical
        ]
        return rng.choice(starts) | {key: sample[key] for key in rng.sample(sorted(sample), most)}

    def _cut(self, params: Params, cost: float) -> Params:
        return params | {"epochs": max(1, min(params["epochs"], self._sizing.epochs_within(params, cost)))}

    def _seeded(self, number: int, proposal: Proposal) -> Proposal:
        """Each trial starts from weights of its own, which makes for a more varied ensemble."""
        if "seed" in self._setup.space:
            return proposal
        seed = self._setup.spec.search.seed * 10**6 + number
        return proposal._replace(params=proposal.params | {"seed": seed})


def _fatal_rate(trials: Sequence[Trial]) -> float:
    """The learning rate from which on every trial diverged, if at least two did.

    The best rates lie just below it, so TPE's wide kernels would keep reaching over.
    """
    diverged = [trial.params["learning_rate"] for trial in trials if trial.state == "diverged"]
    if len(diverged) < 2:
        return inf
    survived = max(
        (trial.params["learning_rate"] for trial in trials if trial.state != "diverged"), default=0
    )
    above = [rate for rate in diverged if rate > survived]
    return min(above) if len(above) > 1 else inf
