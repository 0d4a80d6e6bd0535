"""The decisions of a timed run, on a clock that the tests move."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import sweeps
from sweeps.config.space import is_radial
from sweeps.search import budget as budget_module
from sweeps.search import coordinator
from sweeps.search.budget import Budget
from sweeps.search.costs import CostModel
from sweeps.search.final_training import plan_networks, seconds_to_finish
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


def trial(number, proposal, error, blend=None):
    fields = {"params": proposal.params, "origin": proposal.origin, "parent": proposal.parent}
    scores = {"dev_scores": [error], "calibrated_scores": [error], "blend": blend or {}}
    return Trial(number=number, state="complete", **scores, **fields)


def dense_entries(proposer):
    return [
        each for each in (proposer.propose(index, []) for index in range(15)) if not is_radial(each.params)
    ]


def test_the_first_trial_takes_a_small_share_of_the_run(tuned):
    proposer, costs = tuned
    first = proposer.propose_in_time(0, [], [], total=1000, left=1000).params
    total = 8 * costs.cost(first)
    assert costs.cost(proposer.propose_in_time(0, [], [], total, total).params) < costs.cost(first)


def test_no_trial_starts_with_too_few_of_its_epochs(tuned):
    proposer, costs = tuned
    first, second = proposer.propose(0, []), dense_entries(proposer)[0]
    for share, starts in ((0.7, True), (0.3, False)):
        left = costs.cost(second.params, round(share * second.params["epochs"]))
        proposal = proposer.propose_in_time(1, [], [first], total=1000, left=left)
        assert (
            bool(proposal) and proposal.params["learning_rate"] == second.params["learning_rate"]
        ) == starts


def test_later_in_a_run_the_members_train_longer_while_that_pays(tuned):
    proposer, _ = tuned
    first, second, *_ = dense_entries(proposer)
    trials = [trial(0, first, 0.5), trial(1, second, 0.4, {0: 0.3, 1: 0.7})]
    assert proposer.propose_in_time(2, trials, [], total=1000, left=900).origin == "portfolio"
    longer = proposer.propose_in_time(2, trials, [], total=1000, left=400)
    assert (longer.parent, longer.params["epochs"]) == (1, round(2.5 * trials[1].params["epochs"]))
    assert longer.params["seed"] != trials[1].params["seed"]
    for error, parent in ((0.3, 2), (0.399, 0)):
        third = trial(2, longer, error, {0: 0.2, 1: 0.3, 2: 0.5})
        assert proposer.propose_in_time(3, [*trials, third], [], 1000, 400).parent == parent


def test_every_member_gets_a_final_network_before_any_gets_a_second(tuned):
    proposer, costs = tuned
    members = list(zip([each.params for each in dense_entries(proposer)], [0.9, 0.05, 0.05], strict=False))
    planned = plan_networks(costs, members, count=5, slots=2, seconds=1000)
    assert sorted(planned) == [(0, 0), (0, 1), (0, 2), (1, 0), (2, 0)]
    assert plan_networks(costs, members, count=5, slots=2, seconds=0) == []


def test_after_a_few_trials_little_time_is_kept_back_for_copies_of_them(tuned):
    proposer, costs = tuned
    members = [(each.params, 0.5) for each in dense_entries(proposer)][:2]
    few, many = (seconds_to_finish(costs, members, trials, 1, 1e6) for trials in (1, 8))
    assert many - few > 10 * min(costs.final_cost(params) for params, _ in members)


def test_the_first_trial_is_not_abandoned_to_keep_time_for_its_own_model(tmp_path, quick_run, monkeypatch):
    monkeypatch.setattr(coordinator, "seconds_to_finish", lambda costs, members, *_: 1000 * bool(members))
    study = quick_run(tmp_path, time=100)
    assert study.version == 1 and len(study.record.trials) == 1


def test_a_small_table_with_time_to_spare_gets_repeated_folds_and_keeps_them(tmp_path):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(800, 3)), columns=["a", "b", "y"])
    options = {"target": "y", "directory": tmp_path, "workers": 1, "track": False, "space": {"epochs": 1}}
    options |= {"preset": "plain", "sampler": "grid"}
    assert sweeps.run(rows, name="long", time=60, **options).record.setup.folds == 15
    assert sweeps.run(rows, name="long", trials=1, **options).record.setup.folds == 15
    assert sweeps.run(rows, name="short", time=20, **options).record.setup.folds == 5
    assert sweeps.run(rows, name="folds", time=60, folds=5, **options).record.setup.folds == 5
    assert sweeps.run(rows, name="once", time=60, repeats=1, **options).record.setup.folds == 5


def test_a_large_table_with_little_time_gets_three_folds_and_keeps_them(tmp_path):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(8000, 3)), columns=["a", "b", "y"])
    options = {"target": "y", "directory": tmp_path, "workers": 1, "track": False, "space": {"epochs": 1}}
    options |= {"preset": "plain", "sampler": "grid"}
    assert sweeps.run(rows, name="short", time=60, **options).record.setup.folds == 3
    assert sweeps.run(rows, name="short", trials=1, **options).record.setup.folds == 3
    assert sweeps.run(rows, name="long", time=600, **options).record.setup.folds == 5
