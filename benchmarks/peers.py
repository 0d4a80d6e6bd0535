"""Runs a grid study file with scikit-learn, PyTorch or JAX in place of nncore. See speed.py.

Each gets its best case: float32, two one-thread processes, rows encoded once, no learning curves, and
Optuna and MLflow loaded while it trains. Run it in an environment that has these libraries.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MLFLOW_DISABLE_TELEMETRY="true")
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"

import sys
import tomllib
import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise, product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

Point = dict[str, Any]


class Folds(NamedTuple):
    """Arrays with a leading axis over folds."""

    x: np.ndarray
    y: np.ndarray
    dev_x: np.ndarray
    dev_y: np.ndarray
    regression: bool

    def layers(self, point: Point) -> list[tuple[int, int]]:
        return list(pairwise([self.x.shape[2], *[point["width"]] * point["depth"], 1]))


def with_sklearn(folds: Folds, point: Point) -> Any:
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    warnings.simplefilter("ignore")
    model = (MLPRegressor if folds.regression else MLPClassifier)(
        hidden_layer_sizes=[point["width"]] * point["depth"],
        activation=point["activation"],
        learning_rate_init=point["learning_rate"],
        alpha=point["lambda"] * point["batch_size"] / folds.y.shape[1],
        batch_size=point["batch_size"],
        max_iter=point["epochs"],
        n_iter_no_change=point["epochs"],
    )
    fitted = ((model.fit(x, y), dev) for x, y, dev in zip(*folds[:3], strict=True))
    return [each.predict(dev) if folds.regression else each.predict_proba(dev)[:, 1] for each, dev in fitted]


def with_torch(folds: Folds, point: Point) -> Any:
    import torch
    from torch.nn import Linear, ModuleList, functional

    activation = getattr(torch, point["activation"])
    loss = functional.mse_loss if folds.regression else functional.binary_cross_entropy_with_logits

    def forward(layers: Any, x: Any) -> Any:
        for place, layer in enumerate(layers):
            x = layer(activation(x) if place else x)
        return x[:, 0]

    outputs = []
    for x, y, dev in zip(*map(torch.tensor, folds[:3]), strict=True):
        layers = ModuleList(Linear(*shape) for shape in folds.layers(point))
        decay = point["lambda"] / len(y)
        optimizer = torch.optim.Adam(
            layers.parameters(), point["learning_rate"], weight_decay=decay, fused=True
        )
        for _ in range(point["epochs"]):
            for rows in torch.randperm(len(y)).split(point["batch_size"]):
                loss(forward(layers, x[rows]), y[rows]).backward()
                optimizer.step()
                optimizer.zero_grad()
        z = forward(layers, dev).detach()
        outputs.append((z if folds.regression else torch.sigmoid(z)).numpy())
    return outputs


def with_jax(folds: Folds, point: Point) -> Any:
    import jax
    import optax

    count, rows = folds.y.shape
    size, rng = point["batch_size"], np.random.default_rng(0)
    optimizer = optax.chain(
        optax.add_decayed_weights(point["lambda"] / rows), optax.adam(point["learning_rate"])
    )
    loss = optax.l2_loss if folds.regression else optax.sigmoid_binary_cross_entropy

    def forward(layers: Any, x: Any) -> Any:
        for place, (weights, bias) in enumerate(layers):
            x = (getattr(jax.nn, point["activation"])(x) if place else x) @ weights + bias
        return x[:, 0]

    @jax.jit
    @jax.vmap
    def fit_and_predict(layers: Any, x: Any, y: Any, dev: Any) -> Any:
        def step(state: Any, batch: Any) -> Any:
            gradient = jax.grad(lambda layers: loss(forward(layers, x[batch]), y[batch]).mean())(state[0])
            change, moments = optimizer.update(gradient, state[1], state[0])
            return (optax.apply_updates(state[0], change), moments), None

        z = forward(jax.lax.scan(step, (layers, optimizer.init(layers)), batches)[0][0], dev)
        return z if folds.regression else jax.nn.sigmoid(z)

    orders = [rng.permutation(rows)[: rows - rows % size] for _ in range(point["epochs"])]
    batches = np.array(orders, np.int32).reshape(-1, size)
    layers = [
        (
            rng.standard_normal((count, *shape), np.float32) / shape[0] ** 0.5,
            np.zeros((count, shape[1]), np.float32),
        )
        for shape in folds.layers(point)
    ]
    return fit_and_predict(layers, *folds[:3])


PEERS = {"sklearn": with_sklearn, "torch": with_torch, "jax": with_jax}


def dev_error(peer: str, folds: Folds, point: Point) -> float:
    predicted = np.asarray(PEERS[peer](folds, point), float)
    if folds.regression:
        return float(np.sqrt(np.square(predicted - folds.dev_y).mean()))
    return float(-np.log(np.maximum(1 - abs(predicted - folds.dev_y), 1e-7)).mean())


def read_folds(file: Path, target: str, regression: bool, count: int) -> Folds:
    frame = pd.read_csv(file).sample(frac=1, random_state=0)
    answers = frame.pop(target)
    y = ((answers - answers.mean()) / answers.std() if regression else answers == answers.max()).to_numpy("f")
    inputs = pd.get_dummies(frame, dtype=float)
    x = ((inputs - inputs.mean()) / inputs.std()).fillna(0).to_numpy("f")
    dev = np.arange(len(y) - len(y) % count).reshape(count, -1)
    train = np.array([np.setdiff1d(dev, rows) for rows in dev])
    return Folds(x[train], y[train], x[dev], y[dev], regression)


def main(peer: str, path: Path) -> None:
    study = tomllib.loads(path.read_text())
    data, axes = study["data"], {key: np.ravel(values).tolist() for key, values in study["space"].items()}
    folds = read_folds(
        path.parent / data["path"], data["target"], data["task"] == "regression", study["validation"]["folds"]
    )
    points = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    points.sort(key=lambda point: -point["width"] * point["depth"])  # so that no core idles at the end
    with ProcessPoolExecutor(2) as pool, TemporaryDirectory() as folder:
        errors = [pool.submit(dev_error, peer, folds, point) for point in points]
        import mlflow
        import optuna

        mlflow.set_tracking_uri(f"sqlite:///{folder}/mlflow.db")
        record = optuna.create_study(storage=f"sqlite:///{folder}/study.db")
        choices = {key: optuna.distributions.CategoricalDistribution(values) for key, values in axes.items()}
        for point, error in zip(points, errors, strict=True):
            record.add_trial(optuna.create_trial(params=point, distributions=choices, value=error.result()))
            with mlflow.start_run():
                mlflow.log_params(point)
                mlflow.log_metric("dev_error", error.result())
        print(record.best_value)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
