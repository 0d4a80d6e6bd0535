import doctest

import numpy as np
import pytest
from scipy.special import expit, log_softmax

import nncore
from nncore import Layout, Recipe
from nncore.architecture import Architecture
from nncore.initializers import bin_edges, initial_weights
from nncore.layers.activations import ACTIVATIONS
from nncore.layers.core import Dropout
from nncore.losses import CLASS_LOSSES
from nncore.training.augmentation import augment
from nncore.training.optimizers import SCHEDULES
from nncore.training.penalties import Penalty

DEFINITIONS = {
    "sigmoid": expit,
    "tanh": np.tanh,
    "relu": lambda z: np.maximum(z, 0),
    "leaky_relu": lambda z: np.where(z > 0, z, 0.01 * z),
    "matern": lambda distance: (1 + distance) * np.exp(-distance),
    "gelu": lambda z: z * expit(1.702 * z),
    "selu": lambda z: 1.050701 * np.where(z > 0, z, 1.673263 * np.expm1(np.minimum(z, 0))),
}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_follow_their_definitions(name):
    z = np.array([-1e4, -3, -0.5, 0, 0.5, 3, 1e4], np.float32)
    z = abs(z) if ACTIVATIONS[name].is_radial else z
    values, derivative = z.copy(), np.empty_like(z)
    ACTIVATIONS[name].apply(values, derivative)
    np.testing.assert_allclose(values, DEFINITIONS[name](z), rtol=1e-5, atol=1e-6)
    assert np.isfinite(derivative).all()


def test_losses_are_exact_for_huge_logits():
    z = np.array([[1000.0, -1000.0], [0.0, 5.0]])
    np.testing.assert_allclose(
        CLASS_LOSSES["softmax"].per_row(z, np.array([[0, 1], [1, 0]])), -log_softmax(z, 0)[[1, 0], [0, 1]]
    )
    np.testing.assert_allclose(CLASS_LOSSES["sigmoid"].per_row(z[:1], np.array([[0, 0]])), [1000, 0])


@pytest.mark.parametrize(
    ("settings", "std"),
    [
        ({"activation": "relu"}, (2 / 200) ** 0.5),
        ({"activation": "tanh"}, (1 / 200) ** 0.5),
        ({"activation": "tanh", "init": "he"}, (2 / 200) ** 0.5),
        ({"init": "zeros"}, 0),
        ({"init": "large"}, 10),
    ],
)
def test_standard_deviation_of_initial_weights(settings, std):
    architecture = Architecture(Recipe(hidden=(100,), **settings), Layout(200))
    weights = initial_weights(architecture, np.zeros((1, 200)), np.zeros(1), np.random.default_rng(0))
    matrix = architecture.views(weights[None])["dense0"][0]
    assert matrix[:, :-1].std() == pytest.approx(std, rel=0.03)
    assert not matrix[:, -1].any()


def penalty_on_known_weights(**settings):
    weights = np.array([[3.0, -4.0, 100.0]])  # the last is the bias
    architecture = Architecture(Recipe(hidden=(), lambda_=0.5, **settings), Layout(2))
    return Penalty(architecture, weights, [10]), weights


@pytest.mark.parametrize(
    ("settings", "value"),
    [
        ({"penalty": "l2"}, 0.5 / 20 * 25),
        ({"penalty": "l1"}, 0.5 / 20 * 7),
        ({"penalty": "l2", "penalty_per_weight": True}, 0.5 / 4 * 25),
        ({"penalty": "decay"}, 0),
    ],
)
def test_penalties_by_hand(settings, value):
    assert penalty_on_known_weights(**settings)[0].value() == pytest.approx([value])


def test_decay_shrinks_weights_and_skips_the_bias():
    penalty, weights = penalty_on_known_weights(penalty="decay")
    penalty.decay(rate=0.2)
    np.testing.assert_allclose(weights, [[2.7, -3.6, 100]])


def test_dropout_is_inverted_and_skips_the_bias_unit():
    x = np.ones((1, 101, 200))
    dropout = Dropout(0.25, (100, 200), x.dtype, np.random.default_rng(0))
    first = dropout.forward(x.copy())
    assert set(np.unique(first[:, :-1])) == {0, 1 / 0.75}
    assert first[:, :-1].mean() == pytest.approx(1, abs=0.02)
    assert (first[:, -1] == 1).all()
    dropout.redraw()
    assert (dropout.forward(x.copy()) != first).mean() == pytest.approx(2 * 0.25 * 0.75, abs=0.02)


@pytest.mark.parametrize("name", ["linear", "cosine"])
def test_annealed_rates_warm_up_and_end_at_zero(name):
    rates = [SCHEDULES[name](done) for done in np.linspace(0, 1, 101)]
    assert rates[0] == 0 and max(rates) == pytest.approx(1, abs=0.01) and rates[-1] == pytest.approx(0)
    assert rates[5:] == sorted(rates[5:], reverse=True)


def test_a_bin_lies_across_a_step_in_the_target():
    x = np.arange(200.0)
    edges = bin_edges(x, (x >= 137)[:, None].astype(float), bins=8, targeted_fraction=0.5)
    assert {0, 136, 137, 199} <= set(edges) and len(edges) <= 9


def test_mirroring_gives_the_image_or_its_mirror():
    image = np.arange(12, dtype=np.float32).reshape(3, 4)
    x = np.tile(image.ravel(), (40, 1))
    augment(x, Recipe(mirror=True), Layout(12, image=(3, 4)), np.random.default_rng(0))
    assert {tuple(row) for row in x} == {tuple(image.ravel()), tuple(image[:, ::-1].ravel())}


@pytest.mark.parametrize(
    ("settings", "reach"), [({"shift": 0.1}, 2.1 * 2**0.5), ({"zoom": 0.2}, 1.3), ({"rotation": 20}, 1.8)]
)
def test_a_dot_moves_no_further_than_asked(settings, reach):
    image = np.zeros((21, 21), np.float32)
    image[10, 15] = 1
    x = np.tile(image.ravel(), (100, 1))
    augment(x, Recipe(**settings), Layout(441, image=(21, 21)), np.random.default_rng(0))
    centres = x @ np.indices((21, 21)).reshape(2, -1).T / x.sum(axis=1, keepdims=True)
    assert 0.6 * reach < np.linalg.norm(centres - (10, 15), axis=1).max() < 1.1 * reach


def test_noise_skips_flags_and_codes():
    x = np.zeros((2000, 3), np.float32)
    augment(x, Recipe(noise=0.3), Layout(1, flags=1, vocabularies=(5,)), np.random.default_rng(0))
    np.testing.assert_allclose(x.std(axis=0), [0.3, 0, 0], atol=0.02)


@pytest.mark.parametrize("name", ["train", "Examples", "Layout", "Recipe", "Trained"])
def test_docstring_examples_run(name):
    public = getattr(nncore, name)
    [example, *_] = doctest.DocTestFinder().find(public, globs=vars(nncore) | {"np": np})
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed
