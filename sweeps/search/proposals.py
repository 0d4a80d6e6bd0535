"""Which recipe to train next."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from sweeps.evaluate.record import Origin, Setup, Trial, ranked
from sweeps.search.plan import grid_point, within
from sweeps.search.sizing import Sizing
from sweeps.spec.presets import PRESETS
from sweeps.spec.space import Params, is_range

if TYPE_CHECKING:
    from sweeps.search.sampling import Sampler

MOST_SAMPLED_COST = 3  # times the typical recipe's; a dearer sample gets fewer epochs

# Shares of a timed run's work.
FIRST_SHARE = 0.05  # the most for the first trial, which also measures the machine
OPENING_SHARE = 0.35
SAMPLED_SHARE = 0.1
LAST_STRETCH = 0.55

LONGER = 2.5  # times the epochs
EXTENDED_LEADERS = 3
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
    def __init__(self, setup: Setup, sizing: Sizing) -> None:
        self._setup, self._sizing = setup, sizing
        search, space = setup.spec.search, setup.space
        preset = PRESETS[search.preset](sizing.size)
        first = [Proposal(within(space, preset.typical | each), "inherited") for each in setup.inherited]
        if search.sampler == "tpe":
            first += [Proposal(within(space, preset.typical | each), "opening") for each in preset.openings]
        self._first = [each for place, each in enumerate(first) if each not in first[:place]]
        self._sets_epochs = is_range(space["epochs"]) and "epochs" not in setup.spec.space
        self.typical_cost = sizing.cost(within(space, preset.typical))

    def least_cost(self) -> float:
        """Of the first trial, cut as short as a timed run may cut it."""
        first = self.propose(0, []).params
        return self._sizing.cost(first | {"epochs": 1} if self._sets_epochs else first)

    def propose(self, number: int, visible: Sequence[Trial]) -> Proposal:
        """Depends on nothing but the study's settings, the number and the visible trials."""
        if self._setup.spec.search.sampler == "grid":
            return self._seeded(number, Proposal(grid_point(self._setup.space, number)))
        if number < len(self._first):
            return self._seeded(number, self._first[number])
        return self._seeded(number, self._sampled(number, visible))

    def propose_in_time(
        self, number: int, visible: Sequence[Trial], in_flight: Sequence[Proposal], allowance: Allowance
    ) -> Proposal | None:
        """Openings, then samples, then the leaders again for longer, each cut to the time that is left."""
        if not self._sets_epochs:
            return self.propose(number, visible)
        total, left = allowance
        started = [(each.origin, each.parent) for each in (*visible, *in_flight)]
        opened = sum(origin in ("inherited", "opening") for origin, _ in started)
        if left < LAST_STRETCH * total:
            for leader in ranked(visible)[:EXTENDED_LEADERS]:
                longer = leader.params | {"epochs": round(LONGER * leader.params["epochs"] + 0.1)}
                if ("longer", leader.number) not in started and self._sizing.cost(longer) * 0.6 < left:
                    return self._seeded(number, Proposal(self._cut(longer, left), "longer", leader.number))
        if opened < len(self._first):
            wanted, share = self._first[opened], OPENING_SHARE if number else FIRST_SHARE
        else:
            wanted, share = self._sampled(number, visible), SAMPLED_SHARE
        if (
            number
            and self._sizing.epochs_within(wanted.params, left) < FEWEST_EPOCHS * wanted.params["epochs"]
        ):
            return None
        return self._seeded(
            number, wanted._replace(params=self._cut(wanted.params, min(left, share * total)))
        )

    @cached_property
    def _sampler(self) -> "Sampler":
        from sweeps.search.sampling import Sampler  # late, so that the first trials train while Optuna loads

        return Sampler(self._setup)

    def _sampled(self, number: int, visible: Sequence[Trial]) -> Proposal:
        params = within(self._setup.space, self._sampler.sample(number, visible))
        return Proposal(
            self._cut(params, MOST_SAMPLED_COST * self.typical_cost) if self._sets_epochs else params
        )

    def _cut(self, params: Params, cost: float) -> Params:
        return params | {"epochs": max(1, min(params["epochs"], self._sizing.epochs_within(params, cost)))}

    def _seeded(self, number: int, proposal: Proposal) -> Proposal:
        """Each trial starts from weights of its own, which makes for a more varied ensemble."""
        if "seed" in self._setup.space:
            return proposal
        return proposal._replace(
            params=proposal.params | {"seed": self._setup.spec.search.seed * 10**6 + number}
        )
