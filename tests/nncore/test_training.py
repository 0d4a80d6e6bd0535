from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor

from nncore import DivergedError, Examples, Layout, Recipe, train
from nncore.network import Network
from nncore.training.batches import Batches, batching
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
    y = {"identity": signal, "sigmoid": np.digitize(signal, [0]), "softmax": np.digitize(signal, [-1, 1])}[
        output
    ]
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
    ("output", "peer"), [("identity", Ridge(5)), ("sigmoid", LogisticRegression(C=1 / 5, tol=1e-9))]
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
def test_an_epoch_holds_every_row_once_with_an_equal_share(seed):
    rows, batch_size = np.random.default_rng(seed).integers(1, (300, 70)).tolist()
    data = Examples(np.arange(rows, dtype=float)[:, None], np.zeros(rows), Layout(1))
    architecture = train(Recipe(epochs=1, batch_size=batch_size), [data])[0].architecture
    epoch = list(Batches(architecture, [data], [np.random.default_rng(0)]).epoch())
    seen = np.concatenate([x[0, 0][shares[0, 0] > 0] for x, _, shares in epoch])
    assert sorted(seen) == list(range(rows))
    assert sum(shares.sum() for *_, shares in epoch) == pytest.approx(len(epoch))
    assert batching(rows, batch_size)[1] <= batch_size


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
