import numpy as np
import pytest

from nncore import Examples, Recipe, train
from nncore.arrays import Layout
from nncore.health import measure_health

X = np.random.default_rng(0).normal(size=(200, 3)).astype(np.float32)
Y = X @ np.float32([1, -2, 0.5])
ROWS = Examples(X, Y, Layout(numbers=3, flags=0, vocabularies=(), output="identity", outputs=1))


def trained(**settings):
    return train(Recipe(epochs=1, **settings), [ROWS])[0]


def first_layer(network):
    return network.architecture.views(network.snapshots)["dense0"][-1]


def test_counts_the_relus_that_are_zero_for_every_row():
    network = trained(hidden=(8,))
    assert measure_health(network, ROWS).dead == 0
    first_layer(network)[:2, -1] = -100
    assert measure_health(network, ROWS).dead == 2 / 8


@pytest.mark.parametrize("activation", ["sigmoid", "tanh"])
def test_counts_saturated_activations(activation):
    network = trained(hidden=(8,), activation=activation)
    first_layer(network)[:] = 0
    first_layer(network)[:6, -1] = 10
    assert measure_health(network, ROWS)[:2] == (0, 6 / 8)


def test_measures_the_gradient_of_a_linear_model_at_zero():
    gradient = -np.c_[X, np.ones(len(X))].T @ Y / len(Y)
    health = measure_health(trained(hidden=(), init="zeros"), ROWS)
    assert health.first_gradients == pytest.approx([np.sqrt(np.mean(gradient**2))], rel=1e-4)
