from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_digits

from nncore import Examples, Layout, Recipe, train
from nncore.losses import REGRESSION_LOSSES
from nncore.training.evidence import UNITS, BayesianLayer, inverse_cholesky

RECIPE = Recipe(activation="matern", hidden=(100,), learning_rate=0.03, lambda_=0.2, epochs=4)


def rows(count, seed, columns=8):
    x = np.random.default_rng(seed).normal(size=(count, columns)).astype("f")
    return x, np.sin(2 * x[:, 0]) + x[:, 1]


def fit(x, y, recipe=RECIPE, weights=None, **layout):
    return train(recipe, [Examples(x, y, Layout(x.shape[1], **layout), weights)])[0]


def part(network, name):
    return network.architecture.views(network.snapshots[-1:])[name][0]


def test_it_learns_a_smooth_function_by_scaling_up_the_columns_that_matter():
    (x, y), (new_x, new_y) = rows(300, 0), rows(1000, 1)
    rescaled, unscaled = fit(x, y), fit(x, y, replace(RECIPE, epochs=1))
    errors = [np.std(each.predict(new_x)[:, 0] - new_y) for each in (rescaled, unscaled)]
    assert errors[0] < 0.2 and errors[0] < errors[1] / 2
    scale = part(rescaled, "scale")[:, 0]
    assert scale[:2].min() > 3 * scale[2:].max()


@pytest.mark.parametrize("offset", [-0.81, 2015.3])
def test_an_offset_and_a_constant_column_do_no_harm(offset):
    (x, y), (new_x, new_y) = rows(1200, 0), rows(500, 1)
    x[:, -1] = new_x[:, -1] = 0
    assert np.std(fit(x + offset, y).predict(new_x + offset)[:, 0] - new_y) < 0.2


def test_pixels_that_are_nearly_always_blank_do_not_drown_the_others():
    x, y = load_digits(return_X_y=True)
    x = (x / 8).astype("f")
    network = fit(x[::2], y[::2], replace(RECIPE, epochs=1), output="softmax", outputs=10, image=(8, 8))
    assert np.ptp(part(network, "scale")[:64]) == 0
    assert np.mean(network.predict(x[1::2]).argmax(axis=1) == y[1::2]) > 0.95


@pytest.mark.parametrize("classes", [2, 3])
def test_it_learns_classes(classes):
    (x, y), (new_x, new_y) = rows(400, 0), rows(1000, 1)
    edges = np.quantile(y, np.arange(1, classes) / classes)
    layout = {"output": "sigmoid"} if classes == 2 else {"output": "softmax", "outputs": 3}
    p = fit(x, np.digitize(y, edges), **layout).predict(new_x)
    assert np.mean((p[:, 0] > 0.5 if classes == 2 else p.argmax(axis=1)) == np.digitize(new_y, edges)) > 0.88


@pytest.mark.parametrize(("loss", "wanted"), [("squared", 1), ("absolute", np.log(2)), ("poisson", 1)])
def test_on_pure_noise_it_predicts_the_best_constant_of_its_loss(loss, wanted):
    x, y = rows(1500, 0)[0], np.random.default_rng(1).exponential(size=1500)
    predicted = fit(x, y, replace(RECIPE, loss=loss)).predict(rows(500, 2)[0])
    assert predicted.mean() == pytest.approx(wanted, abs=0.08) and predicted.std() < 0.15


def test_the_skip_path_follows_a_line_beyond_the_training_rows():
    x = rows(200, 0)[0]
    assert fit(x, x[:, 0], replace(RECIPE, skip=True)).predict(8 * np.eye(8, dtype="f"))[
        0, 0
    ] == pytest.approx(8, abs=0.3)


@pytest.mark.parametrize("copies", [1, 5])
def test_no_centre_is_a_training_row(copies):
    x, y = (np.repeat(each, copies, axis=0) for each in rows(60, 0))
    network = fit(x, y)
    scaled = x * part(network, "scale").T
    assert np.linalg.norm(part(network, "centers")[:, None] - scaled, axis=-1).min() > 1e-3


def test_rows_without_weight_teach_it_nothing():
    x, y = rows(200, 0)
    weights = np.arange(200) % 2.0
    spoiled = np.where(weights > 0, y, 100)
    np.testing.assert_array_equal(
        fit(x, y, weights=weights).weights, fit(x, spoiled, weights=weights).weights
    )


@pytest.mark.parametrize("count", [1, 2, 5])
@pytest.mark.parametrize("is_constant", [False, True])
def test_it_copes_with_next_to_no_information(count, is_constant):
    x, y = rows(count, 0)
    assert np.isfinite(fit(x * (not is_constant), y, replace(RECIPE, skip=True)).predict(x)).all()


def test_it_has_one_hidden_layer_and_no_embedded_categories():
    with pytest.raises(ValueError, match="one hidden layer"):
        replace(RECIPE, hidden=(8, 8))
    with pytest.raises(ValueError, match="cannot embed categories"):
        train(RECIPE, [Examples(np.zeros((4, 1), "f"), np.zeros(4), Layout(0, vocabularies=(2,)))])


def test_the_evidence_finds_the_noise_and_the_prior_that_made_the_rows():
    rng = np.random.default_rng(0)
    features = np.vstack([rng.normal(size=(200, 2000)), np.ones(2000)])
    targets = rng.normal(0, 0.1, (1, 200)) @ features[:-1] + rng.normal(0, 0.5, 2000)
    layer = BayesianLayer(features, 200, 1.0, REGRESSION_LOSSES["squared"], targets, np.ones(2000))
    layer.update_hessian()
    for _ in range(8):
        layer.solve(steps=3)
        layer.update_penalties()
    assert (layer.precision, layer.penalties[UNITS]) == pytest.approx((1 / 0.5**2, 1 / 0.1**2), rel=0.2)


@pytest.mark.parametrize("size", [1, 48, 49, 201])
def test_the_inverse_cholesky_factor_whitens_its_matrix(size):
    factor = np.random.default_rng(size).normal(size=(size, 2 * size))
    root = inverse_cholesky(factor @ factor.T)
    np.testing.assert_allclose(root @ factor @ factor.T @ root.T, np.eye(size), atol=1e-9)
