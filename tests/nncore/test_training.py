from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor

from nncore import DivergedError, Examples, Layout, Recipe, train
from nncore.architecture import Architecture
from nncore.layers.core import Dropout
from nncore.network import Network
from nncore.training.batches import Batches, batch_shape
from nncore.training.optimizers import OPTIMIZERS

LAYOUTS = {
    "identity": Layout(4),
    "sigmoid": Layout(4, output="sigmoid"),
    "softmax": Layout(4, output="softmax", outputs=3),
}


def examples(rows=120, output="sigmoid", seed=0, dtype=np.float64, noise=0.5):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 4)).astype(dtype)
    signal = x[:, 0] - x[:, 1] + rng.normal(0, noise, rows)
    y = signal if output == "identity" else np.digitize(signal, [0] if output == "sigmoid" else [-1, 1])
    return Examples(x, y, LAYOUTS[output])


def matrices(trained, snapshot=-1):
    return [view[snapshot] for view in trained.architecture.views(trained.snapshots).values()]


@pytest.mark.parametrize("output", LAYOUTS)
@pytest.mark.parametrize("optimizer", ["sgd", "momentum", "adam"])
def test_matches_scikit_learn_step_for_step(output, optimizer):
    data = examples(output=output)
    recipe = Recipe(
        hidden=(6, 5), optimizer=optimizer, learning_rate=0.05, lambda_=0.3, epochs=10, batch_size=0
    )
    [ours] = train(recipe, [data])
    theirs = (MLPRegressor if output == "identity" else MLPClassifier)(
        hidden_layer_sizes=(6, 5),
        solver="adam" if optimizer == "adam" else "sgd",
        momentum=0.9 if optimizer == "momentum" else 0,
        nesterovs_momentum=False,
        learning_rate_init=0.05,
        alpha=0.3,
        batch_size=len(data.y),
    )
    theirs.partial_fit(data.x, data.y, **{} if output == "identity" else {"classes": np.unique(data.y)})
    del theirs._optimizer  # that first call was only to allocate its weights
    theirs.coefs_ = [matrix[:, :-1].T.copy() for matrix in matrices(ours, 0)]
    theirs.intercepts_ = [matrix[:, -1].copy() for matrix in matrices(ours, 0)]
    for step in range(1, 11):
        theirs.partial_fit(data.x, data.y)
        for matrix, weights, biases in zip(
            matrices(ours, step), theirs.coefs_, theirs.intercepts_, strict=True
        ):
            np.testing.assert_allclose(matrix, np.column_stack([weights.T, biases]), atol=1e-9)


@pytest.mark.parametrize(
    ("output", "peer"), [("identity", Ridge(5)), ("sigmoid", LogisticRegression(alpha=5, tol=1e-9))]
)
def test_depth_zero_is_penalised_regression(output, peer):
    data = examples(output=output)
    recipe = Recipe(hidden=(), optimizer="momentum", learning_rate=0.3, lambda_=5, epochs=500, batch_size=0)
    peer.fit(data.x, data.y)
    np.testing.assert_allclose(
        train(recipe, [data])[0].weights, np.append(peer.coef_, peer.intercept_), atol=1e-5
    )


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"batch_size": 0},
        {"dropout": 0.3, "noise": 0.1, "lambda_": 1.0},
        {"patience": 1, "learning_rate": 0.2},
        {"embedding": "periodic", "feature_scale": True, "optimizer": "soap", "schedule": "linear"},
        {"embedding": "piecewise", "optimizer": "soap", "sharp_bins": True, "input_dropout": 0.1},
        {"embedding": "piecewise", "penalty": "decay", "lambda_": 0.1},
    ],
)
def test_stacked_folds_equal_folds_trained_alone(settings):
    folds = [examples(rows, seed=rows, dtype=np.float32) for rows in (120, 119, 117, 128, 129, 70)]
    recipe = Recipe(**{"hidden": (8, 8), "epochs": 8, "batch_size": 32} | settings)
    for key, (fold, stacked) in enumerate(zip(folds, train(recipe, folds), strict=True)):
        np.testing.assert_allclose(stacked.weights, train(recipe, [fold], keys=[key])[0].weights, atol=1e-6)


@pytest.mark.parametrize("seed", range(20))
def test_an_epoch_holds_every_row_once_with_equal_weight(seed):
    rows, batch_size = np.random.default_rng(seed).integers(1, (300, 70)).tolist()
    data = Examples(np.arange(rows, dtype=float)[:, None], np.zeros(rows), Layout(1))
    architecture = train(Recipe(epochs=1, batch_size=batch_size), [data])[0].architecture
    epoch = list(Batches(architecture, [data], [np.random.default_rng(0)]).epoch())
    seen = np.concatenate([x[0, 0][sample_weight[0, 0] > 0] for x, _, sample_weight in epoch])
    assert sorted(seen) == list(range(rows))
    assert sum(sample_weight.sum() for *_, sample_weight in epoch) == pytest.approx(len(epoch))
    assert batch_shape(rows, batch_size)[1] <= batch_size


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_every_optimizer_learns_and_keeps_float32(optimizer):
    data = examples(400, "identity", dtype=np.float32, noise=0)
    [trained] = train(Recipe(hidden=(16,), optimizer=optimizer, learning_rate=0.02, batch_size=32), [data])
    assert trained.weights.dtype == np.float32
    assert np.square(trained.predict(data.x)[:, 0] - data.y).mean() < 0.03


def test_a_weight_of_two_is_a_row_given_twice():
    data, recipe = examples(), Recipe(epochs=20, batch_size=0)
    weighted = data._replace(weights=np.where(np.arange(120) < 30, 2.0, 1.0))
    doubled = data.take(np.r_[:120, :30])
    np.testing.assert_allclose(
        train(recipe, [weighted])[0].weights, train(recipe, [doubled])[0].weights, atol=1e-8
    )


def test_an_overflow_stops_training_at_once(monkeypatch):
    steps, backward = [], Network.backward
    monkeypatch.setattr(Network, "backward", lambda *args: steps.append(backward(*args)))
    with pytest.raises(DivergedError):
        train(
            Recipe(optimizer="sgd", learning_rate=1e3, epochs=1000),
            [examples(output="identity", dtype=np.float32)],
        )
    assert len(steps) < 10


def test_early_stopping_prevents_overfitting():
    data, fresh = examples(150, "identity", noise=2), examples(2000, "identity", seed=1, noise=2)
    recipe = Recipe(hidden=(64, 64), learning_rate=0.01, epochs=200, batch_size=32)
    errors = [
        np.square(train(each, [data])[0].predict(fresh.x)[:, 0] - fresh.y).mean()
        for each in (recipe, replace(recipe, patience=5))
    ]
    assert errors[1] < 0.8 * errors[0]


def test_prediction_has_no_dropout_and_ignores_other_rows():
    data = examples(1200, "softmax")
    [trained] = train(Recipe(dropout=0.5, epochs=2), [data])
    together = trained.predict(data.x)
    np.testing.assert_allclose(together.sum(axis=1), 1)
    np.testing.assert_allclose(trained.predict(data.x[-3:]), together[-3:])


def test_a_category_embedding_learns_each_level():
    rng = np.random.default_rng(0)
    codes, effects = rng.integers(200, size=4000), rng.normal(size=200)
    data = Examples(codes[:, None].astype(np.float32), effects[codes], Layout(0, vocabularies=(200,)))
    [trained] = train(Recipe(hidden=(), learning_rate=0.02, epochs=40, schedule="cosine"), [data])
    assert abs(trained.predict(np.arange(200.0)[:, None])[:, 0] - effects).max() < 0.1


def reference_soap(gradients, rate, beta1, beta2):
    """The steps of SOAP for one matrix, with Adam's first moment kept in the original coordinates."""
    rows, columns = gradients[0].shape
    left_covariance, right_covariance, mean, square = 0, 0, 0, np.zeros((rows, columns))
    left, right = np.eye(rows), np.eye(columns)
    for t, g in enumerate(gradients):
        if t < 20 or t % 4 == 0:
            left_covariance, right_covariance = (
                0.95 * left_covariance + g @ g.T,
                0.95 * right_covariance + g.T @ g,
            )
        if t in (2, 6, 18, 54, 162):
            new_left, new_right = np.linalg.eigh(left_covariance)[1], np.linalg.eigh(right_covariance)[1]
            square = (new_left.T @ left) ** 2 @ square @ (right.T @ new_right) ** 2
            left, right = new_left, new_right
        mean = beta1 * mean + (1 - beta1) * g
        square = beta2 * square + (1 - beta2) * (left.T @ g @ right) ** 2
        adam = (left.T @ mean @ right / (1 - beta1 ** (t + 1))) / np.sqrt(square / (1 - beta2 ** (t + 1)))
        yield rate * left @ adam @ right.T


def test_soap_matches_a_plain_implementation():
    architecture = Architecture(Recipe(hidden=(), beta2=0.99), Layout(3, output="softmax", outputs=3))
    gradients = np.random.default_rng(0).normal(size=(200, 2, 3, 4))  # steps, networks, outputs, inputs
    buffer = np.zeros((2, 12))
    optimizer, steps = OPTIMIZERS["soap"](architecture, buffer), []
    for gradient in gradients:
        buffer[:] = gradient.reshape(2, 12)
        optimizer.step(0.1)
        steps.append(buffer.reshape(2, 3, 4).copy())
    for network in range(2):
        expected = list(reference_soap(gradients[:, network], 0.1, 0.9, 0.99))
        np.testing.assert_allclose(np.array(steps)[:, network], expected, atol=1e-5)


@pytest.mark.parametrize(("fades", "rates"), [(False, [0.4] * 8), (True, [0.4] * 4 + [0.3, 0.2, 0.1, 0])])
def test_dropout_fades_to_zero_over_the_second_half(monkeypatch, fades, rates):
    masks, forward = [], Dropout.forward
    monkeypatch.setattr(Dropout, "forward", lambda self, x: masks.append(self.mask) or forward(self, x))
    train(Recipe(hidden=(200,), dropout=0.4, dropout_fades=fades, epochs=8, batch_size=0), [examples()])
    assert [(mask == 0).mean() for mask in masks] == pytest.approx(rates, abs=0.015)
    assert [mask.mean() for mask in masks] == pytest.approx([1] * 8, abs=0.03)


@pytest.mark.parametrize(("key", "decayed"), [("scale_decay", "scale"), ("embedding_decay", "projection")])
def test_a_decay_shrinks_its_own_parameters_and_no_others(key, decayed):
    without_gradient = examples()._replace(weights=np.zeros(120))
    recipe = Recipe(embedding="periodic", feature_scale=True, learning_rate=0.1, epochs=3, **{key: 2.0})
    [trained] = train(recipe, [without_gradient])
    for name, values in trained.architecture.views(trained.snapshots).items():
        np.testing.assert_allclose(values[-1], values[0] * ((1 - 0.1 * 2) ** 3 if name == decayed else 1))
