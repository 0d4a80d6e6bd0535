"""The decisions of a timed run, on a clock that the tests move."""

from types import SimpleNamespace

import pytest

import sweeps
from sweeps.search import budget as budget_module
from sweeps.search.budget import Budget
from sweeps.search.costs import CostModel
from sweeps.search.proposals import Proposer
from sweeps.store.folder import StudyFolder
from sweeps.store.record import Trial
from sweeps.store.snapshot import load_snapshot
from sweeps.workers.base import Timing


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=100.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(budget_module, "time", clock)
    return clock


def test_the_work_left_counts_every_worker_and_keeps_the_reserve(clock):
    budget = Budget(60, started=90)
    budget.reserve = 2
    assert budget.cost_left(slots=4) == 4 * 48


@pytest.mark.parametrize("timing", [Timing(wall=3, cpu=3), Timing(wall=3, cpu=1)], ids=["slow", "busy"])
def test_a_slow_or_busy_machine_gets_less_work(clock, timing):
    budget = Budget(60, started=100)
    for _ in range(60):
        budget.observe(1, timing)
    assert budget.cost_left(slots=1) == pytest.approx(20, rel=0.01)


@pytest.mark.parametrize("seconds", [1, 10, 3600])
def test_trials_are_cut_off_in_time_to_exit_within_the_promised_overrun(clock, seconds):
    budget = Budget(seconds, started=100)
    budget.reserve = 0.5
    assert seconds < budget.until_cutoff() + budget.reserve < budget.until_exit() < 1.05 * seconds + 1


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    root = tmp_path_factory.mktemp("tuned")
    setup = sweeps.run("builtin:moons", directory=root, trials=1, workers=1, track=False).record.setup
    costs = CostModel(load_snapshot(StudyFolder(root, "moons").data), setup.spec)
    return Proposer(setup, costs), costs


def trial(number, proposal, error):
    fields = {"params": proposal.params, "origin": proposal.origin, "parent": proposal.parent}
    return Trial(number=number, state="complete", dev_scores=[error], calibrated_scores=[error], **fields)


def test_the_first_trial_is_cut_to_a_small_share_of_the_run(tuned):
    proposer, costs = tuned
    whole = proposer.propose_in_time(0, [], [], total=1000, left=1000).params
    total = 8 * costs.cost(whole)
    cut = proposer.propose_in_time(0, [], [], total=total, left=total).params
    assert cut["epochs"] < whole["epochs"] and costs.cost(cut) <= 0.08 * total


def test_no_trial_starts_with_too_few_of_its_epochs(tuned):
    proposer, costs = tuned
    first, second = proposer.propose(0, []), proposer.propose(1, [])
    for share, starts in ((0.5, True), (0.2, False)):
        left = costs.cost(second.params, round(share * second.params["epochs"]))
        assert bool(proposer.propose_in_time(1, [], [first], total=1000, left=left)) == starts


def test_late_in_a_run_the_leaders_train_longer_while_that_pays(tuned):
    proposer, _ = tuned
    trials = [trial(0, proposer.propose(0, []), 0.5), trial(1, proposer.propose(1, []), 0.4)]
    assert proposer.propose_in_time(2, trials, [], total=1000, left=900).origin == "portfolio"
    longer = proposer.propose_in_time(2, trials, [], total=1000, left=400)
    assert (longer.parent, longer.params["epochs"]) == (1, 2.5 * trials[1].params["epochs"])
    assert longer.params["seed"] != trials[1].params["seed"]
    for error, parent in ((0.3, 2), (0.399, 0)):
        assert proposer.propose_in_time(3, [*trials, trial(2, longer, error)], [], 1000, 400).parent == parent
