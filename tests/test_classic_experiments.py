"""Each classic experiment shows what docs/experiments.md says that it shows."""

import re
from pathlib import Path
from statistics import fmean

import pytest

import sweeps
from sweeps.diagnosis.verdict import Diagnosis

pytestmark = pytest.mark.slow

PROJECT = Path(__file__).parents[1]


@pytest.fixture
def run(tmp_path):
    options = {"directory": tmp_path, "workers": 1, "track": False}
    return lambda name: sweeps.run(PROJECT / f"studies/classic_{name}.toml", **options).record


def constant(record):
    return fmean(record.setup.constant_scores)


def gap(trial):
    return trial.dev_error - trial.train_error


@pytest.mark.parametrize("table", ["xor", "donut"])
def test_one_hidden_layer_solves_what_logistic_regression_cannot(run, table):
    linear, network = run(table).trials
    assert linear.train_error > 0.4
    assert network.dev_error < 0.03


def test_a_network_fits_the_saddle_and_a_plane_cannot(run):
    record = run("saddle")
    plane, network = record.trials
    assert plane.dev_error == pytest.approx(constant(record), rel=0.03)
    assert network.dev_error < 0.1 * constant(record)


def test_zeros_stay_at_chance_large_weights_do_poorly_and_he_does_well(run):
    record = run("initialisation")
    zeros, large, he = record.trials
    assert zeros.curves.train == pytest.approx([constant(record)] * len(zeros.curves.train), rel=0.01)
    assert large.dev_error > 4 * he.dev_error
    assert he.dev_error < 0.15


def test_regularisation_narrows_the_gap_until_it_underfits(run):
    record = run("regularisation")
    trials = {(trial.recipe.dropout, trial.recipe.lambda_): trial for trial in record.trials}
    none, l2, dropout, huge = trials[0, 0], trials[0, 10], trials[0.3, 0], trials[0, 1000]
    for regularised in (l2, dropout):
        assert gap(regularised) < gap(none) / 3
        assert regularised.dev_error < 0.85 * none.dev_error
    assert huge.train_error > 0.95 * constant(record)
    assert [Diagnosis(record).verdict(trial).label for trial in (none, huge)] == [
        "high_variance",
        "high_bias",
    ]


def test_learning_rates_are_too_slow_then_right_then_diverge(run):
    record = run("learning_rate")
    trials = {trial.recipe.learning_rate: trial for trial in record.trials}
    assert trials[1e-5].train_error > constant(record)
    assert [trial.recipe.learning_rate for trial in record.ranking] == [0.1, 1e-2, 1e-3, 1e-4, 1e-5]
    assert record.best.dev_error < 0.2 * constant(record)
    assert trials[1].state == trials[10].state == "diverged"


def test_a_deep_sigmoid_networks_gradients_vanish(run):
    record = run("vanishing_gradients")
    sigmoid, relu = record.trials
    assert sigmoid.health.first_gradients[0] < 1e-4 * sigmoid.health.first_gradients[-1]
    assert relu.health.first_gradients[0] > 0.1 * relu.health.first_gradients[-1]
    assert sigmoid.train_error > 0.98 * constant(record)
    assert relu.dev_error < 0.15


def test_unscaled_inputs_slow_training_at_every_rate(run):
    record = run("scaling")
    unscaled = min(trial.train_error for trial in record.trials if trial.recipe.scaling == "none")
    assert record.best.recipe.scaling == "standard"
    assert record.best.curves.train[2] < unscaled  # after a fifth of the epochs
    assert record.best.train_error < unscaled / 3


def test_the_docs_name_every_experiment_and_their_pictures_exist():
    text = (PROJECT / "docs/experiments.md").read_text(encoding="utf-8")
    assert set(re.findall(r"classic_\w+\.toml", text)) == {
        path.name for path in PROJECT.glob("studies/classic_*.toml")
    }
    assert all((PROJECT / "docs" / picture).is_file() for picture in re.findall(r"images/\w+\.png", text))
