"""The default sampler and pruner, and users' own."""

import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution
from optuna.trial import TrialState

import sweeps
from sweeps import SweepsError
from sweeps.config.space import make_recipe
from sweeps.config.spec import SearchSpec
from sweeps.search.ensemble_sampler import EnsembleSampler
from sweeps.search.leader_pruner import SHARE_KEY, LeaderPruner
from sweeps.search.running_trial import plan_stages
from sweeps.search.setup import default_parallel_trials
from sweeps.store.record import intermediate_values

pytestmark = pytest.mark.usefixtures("without_trees")

WIDE = {"hidden": [200, 200], "batch_size": 256}  # too large for its folds to be stacked


def run(folder, **options):
    options = {"preset": "plain", "workers": 1, "track": False} | options
    return sweeps.run("builtin:saddle", directory=folder, **options).record


def is_pruned(leaders, probes=(), folds=(), share=None, lag=0):
    study = optuna.create_study(pruner=LeaderPruner(lag))
    for leader_probes, scores in leaders:
        steps = intermediate_values(leader_probes, scores)
        study.add_trial(optuna.create_trial(value=steps[max(steps)], intermediate_values=steps))
    trial = study.ask()
    for step, value in intermediate_values(probes, folds).items():
        trial.report(value, step)
    if share is not None:
        trial.set_user_attr(SHARE_KEY, share)
    return trial.should_prune()


LEADERS = [((2.0, 1.2), (0.9, 0.2, 0.2)), ((3.0, 1.1), (0.91, 0.21, 0.2)), ((2.5, 1.0), (0.9, 0.21, 0.22))]


def test_pruning_is_paired_so_a_hard_fold_is_not_held_against_a_trial():
    assert not is_pruned(LEADERS, folds=[0.9])
    assert is_pruned(LEADERS, folds=[0.97])
    assert is_pruned(LEADERS, folds=[0.9, 0.3])


def test_a_slow_start_is_pruned_only_if_no_leader_started_as_slowly():
    assert not is_pruned(LEADERS, probes=[2.9])
    assert is_pruned(LEADERS, probes=[3.5])


def test_a_trial_that_would_help_the_ensemble_goes_on_though_it_cannot_win():
    assert not is_pruned(LEADERS, folds=[1.5], share=0.4)
    assert is_pruned(LEADERS, folds=[1.5], share=0.0)


def test_trials_within_the_lag_are_not_rivals():
    assert not is_pruned(LEADERS, folds=[1.5], lag=4)


@pytest.mark.parametrize(("epochs", "stopped_after"), [(4, None), (20, 6)])
def test_a_hopeless_trial_is_pruned_by_epochs_or_else_by_folds_and_cannot_win(
    tmp_path, epochs, stopped_after
):
    space = WIDE | {"learning_rate": [1e-2, 1e-7], "epochs": epochs}
    record = run(tmp_path, sampler="grid", parallel_trials=1, space=space)
    good, hopeless = record.trials
    assert (good.state, len(good.dev_scores), good.stopped_after) == ("complete", 5, None)
    assert (hopeless.state, len(hopeless.dev_scores), hopeless.stopped_after) == ("pruned", 1, stopped_after)
    assert list(record.result.members) == [0]


def test_spreading_a_stack_over_more_tasks_moves_no_decision_to_prune():
    def decisions(spread):
        stages = plan_stages(make_recipe({}), 1, folds=5, stack=3, prune=True, spread=spread)
        return [
            (stage.folds[-1], stage.recipe.epochs)
            for stage in stages
            if stage.is_checked and not stage.is_probe
        ]

    assert decisions(spread=True) == decisions(spread=False) == [(2, 40)]


def test_the_sampler_moves_every_core_value_of_a_parent_and_keeps_its_kind():
    space = {key: FloatDistribution(1e-3, 1, log=True) for key in ("learning_rate", "lambda")}
    space["activation"] = CategoricalDistribution(["relu", "gelu", "matern"])
    parents = [({"learning_rate": 0.01, "lambda": 1.0, "activation": "matern"}, 1.0)]
    parents.append(({"learning_rate": 0.5, "lambda": 0.5, "activation": "relu"}, 0.0))
    study = optuna.create_study(sampler=EnsembleSampler(parents, optuna.samplers.RandomSampler(0), seed=0))
    drawn = [study.ask(space).params for _ in range(40)]
    assert {each["activation"] for each in drawn} == {"matern"}
    assert len({each["learning_rate"] for each in drawn}) == len({each["lambda"] for each in drawn}) == 40
    assert sum(0.003 < each["learning_rate"] < 0.03 for each in drawn) > 25


@pytest.mark.parametrize("workers", [1, 2, 8, 16, 64])
def test_by_default_there_are_folds_for_every_worker_and_results_for_half_of_the_trials(workers):
    parallel = default_parallel_trials(SearchSpec(), workers, folds=5)
    assert 5 * parallel > workers and parallel < 15


@pytest.mark.parametrize("preset", ["plain", "tuned"])
def test_with_the_lag_of_many_workers_half_of_a_default_study_depends_on_results(tmp_path, preset):
    options = {"preset": preset, "parallel_trials": default_parallel_trials(SearchSpec(), 16, 5), "folds": 2}
    options["space"] = {"epochs": 2, "width": {"low": 8, "high": 32}}
    errors = {"near": lambda y, p: abs(y - p).mean(), "far": lambda y, p: 1 / (1 + abs(y - p).mean())}
    first, second = (run(tmp_path / name, metric=error, **options).trials for name, error in errors.items())
    assert sum(a.params != b.params for a, b in zip(first, second, strict=True)) >= (
        15 if preset == "plain" else 5
    )
    assert sum(trial.origin == "sampled" for trial in first) >= 15
    assert len({trial.params["learning_rate"] for trial in first}) >= 25


def test_a_users_sampler_is_asked_and_told_as_in_optuna(tmp_path):
    class Halving(optuna.samplers.RandomSampler):
        told = []  # noqa: RUF012

        def sample_independent(self, study, trial, param_name, param_distribution):
            if param_name == "learning_rate":
                return 0.01 / 2**trial.number
            return super().sample_independent(study, trial, param_name, param_distribution)

        def after_trial(self, study, trial, state, values):
            self.told.append((state, values))

    record = run(tmp_path, sampler=Halving(), trials=4, parallel_trials=1, prune=False, space={"epochs": 1})
    assert [trial.params["learning_rate"] for trial in record.trials] == [0.01, 0.005, 0.0025, 0.00125]
    assert Halving.told == [(TrialState.COMPLETE, [trial.dev_error]) for trial in record.trials[:3]]
    extended = run(tmp_path, sampler=Halving(), trials=5, prune=False, space={"epochs": 1})
    assert extended.trials[4].params["learning_rate"] == 0.01 / 16


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
@pytest.mark.parametrize(
    ("sampler", "pruner"),
    [
        (optuna.samplers.TPESampler, optuna.pruners.HyperbandPruner),
        (optuna.samplers.NSGAIISampler, optuna.pruners.SuccessiveHalvingPruner),
        (optuna.samplers.RandomSampler, optuna.pruners.MedianPruner),
    ],
)
def test_optunas_own_samplers_and_pruners_run_a_study(tmp_path, sampler, pruner):
    record = run(
        tmp_path, sampler=sampler(seed=0), pruner=pruner(), trials=7, space=WIDE | {"epochs": 10}, folds=2
    )
    assert len(record.trials) == 7 and record.result.members


def test_a_users_pruner_sees_epochs_and_then_folds(tmp_path):
    class Recording(optuna.pruners.BasePruner):
        steps = []  # noqa: RUF012

        def prune(self, study, trial):
            self.steps.append(trial.last_step)
            return trial.number == 1 and trial.last_step == 20

    record = run(
        tmp_path,
        pruner=Recording(),
        trials=2,
        parallel_trials=1,
        space=WIDE | {"epochs": 20, "learning_rate": 1e-3},
    )
    assert Recording.steps == [1, 3, 10, 20, 30, 1, 3, 10, 20]
    assert [len(trial.dev_scores) for trial in record.trials] == [5, 2]


def test_a_sampler_of_another_type_is_refused(tmp_path):
    with pytest.raises(SweepsError, match="instance of Optuna's BaseSampler"):
        run(tmp_path, sampler=optuna.samplers.TPESampler)
    assert not list(tmp_path.iterdir())
