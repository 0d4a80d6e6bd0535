import random
import subprocess
import sys
import tomllib

import pytest

from nncore.health import Health
from sweeps.columns.schema import Column, Schema
from sweeps.config.space import parse_space
from sweeps.config.spec import build_spec
from sweeps.diagnosis.verdict import Diagnosis
from sweeps.formatting import format_toml
from sweeps.store.record import Curves, Record, Reference, Result, Setup, Trial

BASE = {"width": 64, "depth": 2, "learning_rate": 0.01, "epochs": 40}
EPOCHS = tuple(range(0, 41, 4))
HEALTHY = Health(0.0, 0.0, (0.1, 0.1, 0.1), (0.01, 0.01, 0.01))


def trial(train, dev, params=None, *, folds=5, curve=None, dev_curve=None, **fields):
    params = params or {}
    base = {key: BASE[key] for key in BASE if "hidden" not in params or key not in ("width", "depth")}
    scores = dev if isinstance(dev, tuple) else (dev,) * folds
    return Trial(
        **{"number": 0, "state": "complete"} | fields,
        params=base | params,
        train_scores=(train,) * len(scores),
        dev_scores=scores,
        curves=curve and Curves(epochs=EPOCHS, train=curve, dev=dev_curve or curve),
    )


def study(*trials, trees=None, folds=5, dev_rows=250, target=None, space=None, result=None, own_space=True):
    """A constant scores 1."""
    setup = Setup(
        id="",
        name="study",
        created=0,
        spec=build_spec({"space": space if space and own_space else {}}, {"target_error": target}),
        space=space or {},
        metric="rmse",
        table=Schema(target="y", task="regression", columns=(Column(name="x", kind="number"),)),
        fingerprint="",
        folds=folds,
        train_rows=1000,
        dev_rows=dev_rows,
        test_rows=0,
        constant_scores=(1.0,) * folds,
        parallel_trials=1,
        versions={},
    )
    fixed = {"ensemble": True, "members": {}, "interval": (0, 1), "test_error": None, "test_looks": 0}
    defaults = {"trials": len(trials), "expected_error": 0.3, "importance": {}}
    return Diagnosis(
        Record(
            setup=setup,
            trials=tuple(
                each.model_copy(update={"number": 2 * number}) for number, each in enumerate(trials)
            ),
            reference=None if trees is None else Reference(dev_scores=trees, seconds=0),
            results=[Result(**fixed | defaults | result)] if result else [],
        )
    )


def verdict(judged, *others, **options):
    return study(judged, *others, **{"trees": (0.3,) * options.get("folds", 5)} | options).verdict(judged)


class TestLabels:
    @pytest.mark.parametrize(
        ("train", "dev", "label"),
        [
            (0.29, 0.31, "good_fit"),
            (0.60, 0.61, "high_bias"),
            (0.10, 0.45, "high_variance"),
            (0.55, 0.85, "high_bias_and_variance"),
        ],
    )
    @pytest.mark.parametrize("folds", [1, 5])
    def test_bias_and_variance(self, train, dev, label, folds):
        assert verdict(trial(train, dev, folds=folds), folds=folds).label == label

    def test_trees_expose_a_study_in_which_every_network_is_too_small(self):
        assert verdict(trial(0.6, 0.61), trees=None).label == "good_fit"
        assert verdict(trial(0.6, 0.61), trees=()).label == "good_fit"
        assert verdict(trial(0.6, 0.61), trees=(0.3,)).label == "high_bias"

    def test_the_target_overrules_the_study_and_the_trees(self):
        assert verdict(trial(0.29, 0.3), target=0.1).label == "high_bias"
        assert verdict(trial(0.6, 0.61), target=0.65).advice.startswith(
            "Dev error 0.61 meets target_error 0.65."
        )

    def test_trees_are_paired_with_the_best_trial_on_their_folds(self):
        best = trial(0.4, (0.2, 0.45, 0.45, 0.45, 0.45))
        assert study(best, trees=(0.2,)).achievable == pytest.approx(0.4)
        assert study(best, trees=(0.1,)).achievable == pytest.approx(0.2)
        assert study(best, trees=(0.3,)).achievable == pytest.approx(0.4)

    def test_a_pruned_trial_is_not_blamed_for_a_hard_first_fold(self):
        best = trial(0.3, (0.54, 0.24, 0.24, 0.24, 0.24))
        assert verdict(trial(0.32, (0.56,), state="pruned"), best).label == "good_fit"
        assert verdict(trial(0.2, (0.8,), state="pruned"), best).label == "high_variance"

    def test_a_gap_within_fold_noise_is_no_variance(self):
        assert verdict(trial(0.2, 0.3), dev_rows=20).label == "high_variance"
        assert verdict(trial(0.2, (0.05, 0.1, 0.3, 0.5, 0.55)), dev_rows=20).label == "good_fit"

    def test_a_trial_at_chance_has_a_wider_tolerance(self):
        assert verdict(trial(0.95, 0.98), trial(0.005, 0.01)).label == "high_bias"

    def test_errors_near_zero(self):
        assert verdict(trial(0.0, 0.0), trees=(0.0,)).label == "good_fit"
        assert verdict(trial(0.001, 0.01)).label == "good_fit"
        assert verdict(trial(0.06, 0.06), trial(0.001, 0.01)).label == "high_bias"

    def test_errors_near_the_constants(self):
        assert verdict(trial(1.0, 1.0), trees=(0.93,)).label == "high_bias"
        assert verdict(trial(1.0, 1.0), trees=None).label == "high_bias"
        assert verdict(trial(1.0, 1.0), trees=(1.01,))[:3] == (
            "high_bias",
            "Dev error 1 is not clearly below a constant's 1.",
            "No change of settings is likely to help, but better features may.",
        )

    def test_a_study_without_a_complete_trial(self):
        diverged = trial(0, (), {"learning_rate": 5.0}, state="diverged", failure="its loss blew up")
        assert verdict(diverged)[:3] == (
            "diverged",
            "Its loss blew up.",
            "Lower learning_rate from 5 to 0.01.",
        )
        assert study(diverged).findings() == study().findings() == []


FALLING = tuple(1 - 0.04 * step for step in range(11))
SETTLED = (1.0, 0.7, 0.62, *[0.6] * 8)
JUMPY = (1.0, 0.6, 0.8, 0.6, 0.9, 0.6, 0.7, 0.6, 0.8, 0.7, 0.6)
REBOUND = (1.0, 0.5, 0.4, 0.45, 0.5, 0.55, *[0.6] * 5)
ANNEALED_EARLY = (1.0, 0.92, 0.85, 0.78, 0.73, 0.68, 0.65, 0.62, 0.608, 0.602, 0.6)


class TestAdvice:
    @pytest.mark.parametrize(
        ("params", "curve", "changes"),
        [
            ({"width": 2}, SETTLED, {"width": 64}),
            ({"depth": 0}, SETTLED, {"depth": 1}),
            ({"depth": 1}, SETTLED, {"depth": 2}),
            ({"hidden": []}, SETTLED, {"hidden": [64]}),
            ({"hidden": [128, 2]}, SETTLED, {"hidden": [128, 64]}),
            ({}, SETTLED, {"embedding": "piecewise"}),
            ({"embedding": "periodic"}, SETTLED, {"width": 128, "epochs": 120}),
            ({"lambda": 2.0, "width": 32}, SETTLED, {"width": 64}),
            ({"lambda": 2.0, "width": 32, "penalty": "decay"}, SETTLED, {"lambda": 0.2}),
            ({"lambda": 500.0}, SETTLED, {"lambda": 0.32}),
            ({"dropout": 0.8}, SETTLED, {"dropout": 0.1}),
            ({"init": "zeros"}, SETTLED, {"init": "auto"}),
            ({"init": "zeros", "depth": 0}, SETTLED, {"depth": 1}),
            ({"scaling": "none"}, FALLING, {"scaling": "standard"}),
            ({"learning_rate": 1e-4, "width": 32}, FALLING, {"learning_rate": 0.005}),
            ({"learning_rate": 0.01, "optimizer": "sgd"}, FALLING, {"learning_rate": 0.05}),
            ({"learning_rate": 1e-6}, (0.6,) * 11, {"learning_rate": 0.005}),
            ({"learning_rate": 0.3, "width": 2}, JUMPY, {"learning_rate": 0.01}),
            ({"learning_rate": 0.03, "depth": 0}, JUMPY, {"depth": 1}),
            ({"learning_rate": 1e-3}, SETTLED, {"learning_rate": 0.005}),
            ({"learning_rate": 1e-3, "depth": 0}, SETTLED, {"depth": 1}),
            ({}, FALLING, {"epochs": 120}),
            ({"schedule": "linear"}, ANNEALED_EARLY, {"epochs": 120}),
        ],
    )
    def test_for_bias(self, params, curve, changes):
        assert verdict(trial(0.6, 0.6, params, curve=curve)).changes == changes
        parse_space(changes)
        for key, value in changes.items():
            assert tomllib.loads(f"{key} = {format_toml(value)}") == {key: value}

    @pytest.mark.parametrize(
        ("params", "changes"),
        [
            ({}, {"lambda": 3.2, "dropout": 0.2}),
            ({"depth": 0}, {"lambda": 3.2}),
            ({"lambda": 5.0, "dropout": 0.3}, {"lambda": 10}),
            ({"lambda": 20.0}, {"dropout": 0.2}),
            ({"penalty": "decay", "dropout": 0.3}, {"lambda": 1}),
            ({"penalty": "decay", "optimizer": "sgd", "dropout": 0.3}, {"lambda": 0.0032}),
            ({"penalty_per_weight": True, "dropout": 0.3}, {"lambda": 13}),
        ],
    )
    def test_for_variance(self, params, changes):
        assert verdict(trial(0.1, 0.45, params)).changes == changes

    @pytest.mark.parametrize(
        ("params", "failure", "changes"),
        [
            ({"init": "large"}, "its loss blew up", {"init": "auto"}),
            ({"penalty": "decay", "lambda": 500.0}, "its loss blew up", {"lambda": 0.1}),
        ],
    )
    def test_for_divergence_that_is_not_the_rates_fault(self, params, failure, changes):
        assert verdict(trial(0, (), params, state="diverged", failure=failure)).changes == changes

    def test_a_failed_trial_is_told_to_save_memory(self):
        failed = trial(0, (), {"learning_rate": 5.0}, state="failed", failure="it ran out of memory")
        assert verdict(failed)[:3] == ("failed", "It ran out of memory.", "Lower width from 64 to 32.")
        assert verdict(trial(0, (), {"depth": 0}, state="failed")).changes == {"batch_size": 42}

    def test_names_real_changes_that_follow_the_symptoms(self):
        rng = random.Random(0)
        choices = {
            "depth": [0, 1, 3],
            "width": [1, 32, 512],
            "learning_rate": [1e-6, 1e-3, 0.02, 3.0],
            "lambda": [0.0, 0.5, 1e3],
            "dropout": [0.0, 0.3, 0.9],
            "penalty": ["l1", "l2", "decay"],
            "optimizer": ["sgd", "adam"],
            "activation": ["relu", "sigmoid"],
            "embedding": ["none", "periodic"],
            "init": ["auto", "auto", "auto", "zeros", "large"],
            "epochs": [40],
            "batch_size": [0, 128],
        }
        for _ in range(2000):
            params = {key: rng.choice(values) for key, values in choices.items()}
            curve, dev_curve = rng.choices([FALLING, SETTLED, JUMPY, REBOUND], k=2)
            health = HEALTHY._replace(dead=rng.random() * (params["activation"] == "relu"))
            errors = rng.choice([(0.6, 0.6), (0.1, 0.5), (0.6, 0.9), (0.3, 0.3)])
            judged = trial(*errors, params, curve=curve, dev_curve=dev_curve, health=health)
            label, _, advice, symptoms, changes = verdict(judged)
            assert parse_space(changes) or ("bias" not in label and "No change" in advice)
            assert all(value != judged.params[key] for key, value in changes.items())
            numbers = [key for key, value in changes.items() if not isinstance(value, str)]
            raised = {key for key in numbers if changes[key] > params[key]}
            lowered, shown = set(numbers) - raised, " ".join(symptoms)
            if "rate is too high" in shown:
                assert "learning_rate" in lowered and not raised
            if "rate is too low" in shown:
                assert "learning_rate" in raised and "lambda" not in raised
            if "Too few epochs" in shown:
                assert "epochs" in raised and "lambda" not in raised
            if "Dev error rose" in shown:
                assert "epochs" in lowered or raised & {"lambda", "dropout"}
                assert not raised & {"width", "depth", "epochs", "learning_rate"}
            if "are dead." in shown:
                assert changes.keys() - {"epochs"}

    def test_reads_as_one_line(self):
        assert verdict(trial(0.1, 0.45)).advice == (
            "Dev error 0.45 is above train error 0.1. Raise lambda from 0 to 3.2 and dropout from 0 to 0.2."
        )
        assert verdict(trial(0.6, 0.6, {"hidden": [2]})).advice == (
            "Train error 0.6 is above the achievable 0.3. Set hidden = [64]."
        )

    def test_a_winner_that_beat_trials_with_smaller_gaps_needs_more_rows(self):
        winner, loose, tighter = trial(0.15, 0.3), trial(0.02, 0.5), [trial(0.34, 0.37)] * 3
        assert verdict(winner, *tighter).label == "high_variance"
        assert verdict(winner, *tighter).changes == {}
        assert "more rows" in verdict(winner, *tighter).advice.lower()
        assert "lambda" in verdict(winner, *[trial(1.0, 1.0)] * 3).changes
        assert "lambda" in verdict(loose, winner, *tighter).changes

    def test_a_regularised_winner_needs_more_rows_unless_it_trained_too_long(self):
        recipe = {"penalty": "decay", "lambda": 0.2, "schedule": "linear"}
        train = (1.0, 0.3, 0.2, 0.15, 0.12, *[0.1] * 6)
        assert verdict(trial(0.1, 0.3, recipe, curve=train, dev_curve=(1.0, 0.4, *[0.3] * 9))).changes == {}
        late = verdict(trial(0.1, 0.3, recipe, curve=train, dev_curve=(1.0, 0.4, 0.2, *[0.3] * 8)))
        assert (late.changes, late.symptoms) == ({"epochs": 8}, ("Dev error rose by 0.1 after epoch 8.",))

    def test_a_network_that_is_freed_on_a_noisy_table_stops_early(self):
        stuck = trial(1.0, 1.0, {"init": "zeros"}, curve=FALLING)
        assert verdict(stuck, trees=(0.8,))[3:] == ((), {"init": "auto", "patience": 10})

    def test_a_few_steps_are_too_few_whatever_the_curve(self):
        brief = verdict(trial(0.6, 0.6, {"epochs": 1}, curve=SETTLED))
        assert brief[3:] == (("Too few epochs: training had hardly begun.",), {"epochs": 7})

    def test_a_good_fit_still_gets_advice_on_its_rate(self):
        assert verdict(trial(0.3, 0.3, {"learning_rate": 0.3}, curve=JUMPY)).changes == {
            "learning_rate": 0.01
        }

    def test_a_gap_does_not_slow_a_trial_that_is_still_improving(self):
        assert verdict(trial(0.2, 0.45, curve=FALLING)).changes == {"epochs": 120}


class TestSymptoms:
    @pytest.mark.parametrize(
        ("health", "symptoms"),
        [
            ({}, ()),
            ({"dead": 0.1}, ()),
            ({"dead": 0.62}, ("62% of the ReLUs are dead.",)),
            ({"saturated": 0.8}, ("80% of the activations are saturated.",)),
            (
                {"first_gradients": (1e-5, 1e-3, 0.02, 0.1)},
                ("Gradients vanish: 2,000 times smaller in layer 1 than in layer 3.",),
            ),
            ({"first_gradients": (0.0, 0.0, 0.1)}, ()),
            ({"last_gradients": (0.0, 0.0, 0.1)}, ("No gradient reaches layer 1.",)),
            ({"last_gradients": (1.0, 5e3, 9.0)}, ("Gradients explode: they reach 5,000 in layer 2.",)),
        ],
    )
    def test_of_units_and_gradients(self, health, symptoms):
        assert verdict(trial(0.6, 0.6, health=HEALTHY._replace(**health))).symptoms == symptoms

    def test_of_the_rate(self):
        def symptoms(rate, curve, **more):
            return verdict(trial(0.6, 0.6, {"learning_rate": rate}, curve=curve, **more)).symptoms

        assert symptoms(0.01, SETTLED) == ()
        assert symptoms(0.3, JUMPY) == ("The rate is too high: train error jumps about.",)
        assert symptoms(1e-4, FALLING) == (
            "The rate is too low: dev error was still falling late in training.",
        )
        assert symptoms(1e-4, FALLING, dev_curve=SETTLED) == ()


class TestAgainstGuessing:
    @pytest.mark.parametrize(
        ("dev", "claim", "numbers", "ending"),
        [
            ((0.3,) * 5, "beats", "0.3 is 70.0% below", ""),
            ((0.3,), "beats", "0.3 is 70.0% below", ""),
            ((0.99,) * 5, "barely beats", "0.99 is 1.0% below", ""),
            ((1.2,) * 5, "is worse than", "1.2 is 20.0% above", ""),
            ((0.9, 1.05, 0.9, 1.0, 0.95), "does not beat", "0.96 is 4.0% below", ", which is within noise"),
            ((0.4, 0.8), "may beat", "0.6 is 40.0% below", ", but there are too few folds to be sure"),
        ],
    )
    def test_gives_the_gap_and_how_sure_it_is(self, dev, claim, numbers, ending):
        judged = trial(sum(dev) / len(dev), dev)
        diagnosis = study(judged, folds=len(dev))
        sentence = f"The best trial {claim} guessing: its error of {numbers} a constant's 1{ending}."
        assert diagnosis.against_guessing() == sentence
        assert (diagnosis.verdict(judged).label == "good_fit") == (claim in ("beats", "may beat"))

    def test_a_lucky_winner_is_no_good_fit_if_the_final_model_only_guesses(self):
        winner = trial(0.95, 0.95)
        diagnosis = study(winner, result={"expected_error": 1.01})
        assert diagnosis.against_guessing().startswith("The final model is worse than guessing")
        assert diagnosis.verdict(winner).label == "high_bias"

    def test_a_study_without_a_model(self):
        assert study().against_guessing().startswith("No trial has finished")


RATES = {"learning_rate": {"low": 1e-4, "high": 1e-2, "log": True}}


def edge_findings(space, leading, *, others=10, **options):
    ((key, dimension),) = space.items()
    middle = (dimension["low"] + dimension["high"]) // 2 or dimension["high"] / 10
    trials = [trial(0.3, 0.3, {key: value}) for value in leading] + [trial(0.5, 0.5, {key: middle})] * others
    return study(*trials, space=space, **options).findings()


class TestFindings:
    def test_names_what_mattered(self):
        importance = {"learning_rate": 0.6, "lambda": 0.35, "width": 0.05}
        assert study(trial(0.3, 0.3), result={"importance": importance}).findings() == [
            "learning_rate (60%) and lambda (35%) mattered most."
        ]

    def test_widens_a_range_whose_edge_holds_the_best_trials(self):
        assert edge_findings(RATES, [0.009, 0.01, 0.007, 0.008, 0.001]) == [
            "Widen learning_rate to high = 0.03: 4 of the best 5 sit at its top."
        ]
        assert edge_findings({"width": {"low": 30, "high": 300, "log": True}}, [31] * 5) == [
            "Widen width to low = 10: 5 of the best 5 sit at its bottom."
        ]
        assert "high = 4" in edge_findings({"depth": {"low": 1, "high": 3}}, [3] * 5)[0]

    def test_failed_trials_are_no_evidence(self):
        leaders, failed = [trial(0.3, 0.3)] * 5, [trial(0, (), {"learning_rate": 1e-4}, state="failed")] * 10
        assert study(*leaders, *failed, space=RATES).findings() == []

    def test_needs_evidence_to_widen(self):
        assert edge_findings(RATES, [0.01, 0.01, 0.01, 0.001, 0.001]) == []
        assert edge_findings(RATES, [0.01] * 5, others=2) == []
        assert edge_findings(RATES, [0.01] * 5, result={"importance": {"learning_rate": 0.02}}) == []

    @pytest.mark.parametrize(
        ("space", "value"),
        [
            ({"dropout": {"low": 0, "high": 0.5}}, 0.01),
            ({"dropout": {"low": 0, "high": 0.95}}, 0.94),
            ({"depth": {"low": 1, "high": 4}}, 1),
            ({"lambda": {"low": 1e-4, "high": 10, "log": True}}, 1e-4),
        ],
    )
    def test_leaves_an_edge_with_nothing_beyond_it(self, space, value):
        assert edge_findings(space, [value] * 5) == []

    def test_leaves_epochs_that_the_preset_chose(self):
        epochs = {"epochs": {"low": 10, "high": 100, "log": True}}
        assert edge_findings(epochs, [100] * 5, own_space=False) == []
        assert edge_findings(epochs, [100] * 5) != []

    @pytest.mark.parametrize(
        ("trees", "finding"),
        [
            ((0.2,) * 5, "Quick boosted trees beat the final model: 0.2 against 0.3."),
            ((0.35,) * 5, "Quick boosted trees trail the final model: 0.35 against 0.3."),
            (
                (0.2, 0.38, 0.25, 0.33, 0.29),
                "Quick boosted trees are within noise of the final model: 0.29 against 0.3.",
            ),
            (
                (0.2,),
                "Quick boosted trees beat the final model: 0.2 against 0.3, estimated from 1 of 5 folds.",
            ),
        ],
    )
    def test_compares_trees_with_the_final_model(self, trees, finding):
        assert study(trial(0.4, 0.4), trees=trees, result={"expected_error": 0.3}).findings() == [finding]

    def test_twice_the_error_of_trees_is_not_noise(self):
        trees = (0.02, 0.04, 0.09, 0.21, 0.61)
        assert study(trial(0.1, (0.04, 0.09, 0.17, 0.41, 1.22)), trees=trees).findings() == [
            "Quick boosted trees beat the best trial: 0.194 against 0.386."
        ]
        assert study(trial(0.1, (0.02, 0.04, 0.09, 0.21, 1.57)), trees=trees).findings() == [
            "Quick boosted trees may beat the best trial: 0.194 against 0.386, "
            "but there are too few folds to be sure."
        ]

    def test_compares_trees_with_the_best_trial_while_there_is_no_model(self):
        assert study(trial(0.4, 0.4), trees=(0.2,) * 5, result={"trials": 0}).findings() == [
            "Quick boosted trees beat the best trial: 0.2 against 0.4."
        ]


def test_imports_nothing_slow():
    code = "import sys, sweeps.diagnosis.verdict; assert not {'scipy', 'pandas', 'optuna'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
