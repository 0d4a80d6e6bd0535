import numpy as np
import pytest

from nncore import Layout, Recipe
from nncore.gradcheck import gradient_errors, standard_cases
from nncore.layers.activations import ACTIVATIONS, Activation, tanh

CASES = {name: case for name, *case in standard_cases()}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", CASES)
def test_backpropagation_matches_central_differences(name, seed):
    assert max(gradient_errors(*CASES[name], seed).values()) < 1e-6


def test_a_slightly_wrong_derivative_is_caught(monkeypatch):
    def wrong(z, derivative):
        tanh(z, derivative)
        np.multiply(derivative, 1.001, out=derivative)

    monkeypatch.setitem(ACTIVATIONS, "tanh", Activation(wrong, "xavier"))
    errors = gradient_errors(Recipe(hidden=(4,), activation="tanh"), Layout(3))
    assert errors["dense0"] > 1e-4
    assert errors["dense1"] < 1e-6
