import numpy as np
import pytest
from sklearn import metrics as theirs

from sweeps.evaluate.metrics import METRICS, probabilities


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("seed", range(5))
def test_class_metrics_match_scikit_learn(classes, seed):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(200, 1 if classes == 2 else classes)).round(1 if classes == 2 else 9)  # with ties
    y, weights = rng.integers(classes, size=200), rng.uniform(0.1, 3, 200)
    p, weighted = probabilities(z), {"sample_weight": weights}
    average, one_hot = "binary" if classes == 2 else "macro", np.eye(classes)[y][:, -z.shape[1] :]
    expected = {
        "log_loss": theirs.log_loss(y, p, **weighted),
        "error_rate": 1 - theirs.accuracy_score(y, p.argmax(1), **weighted),
        "balanced_error": 1 - theirs.balanced_accuracy_score(y, p.argmax(1), **weighted),
        "roc_auc": 1 - theirs.roc_auc_score(y, p[:, 1] if classes == 2 else p, multi_class="ovr", **weighted),
        "f1": 1 - theirs.f1_score(y, p.argmax(1), average=average, **weighted),
        "average_precision": 1 - theirs.average_precision_score(one_hot, p[:, -z.shape[1] :], **weighted),
    }
    for name, value in expected.items():
        assert METRICS[name](z, y, weights, offsets=0) == pytest.approx(value)
        assert METRICS[name](np.stack([z, z]), y, weights, offsets=0) == pytest.approx([value, value])


REGRESSION = {
    "rmse": theirs.root_mean_squared_error,
    "mae": theirs.mean_absolute_error,
    "mape": theirs.mean_absolute_percentage_error,
    "rmsle": theirs.root_mean_squared_log_error,
    "poisson": theirs.mean_poisson_deviance,
}


@pytest.mark.parametrize("name", REGRESSION)
def test_regression_metrics_match_scikit_learn(name):
    y, predicted, weights = np.random.default_rng(0).exponential(size=(3, 200))
    expected = REGRESSION[name](y, predicted, sample_weight=weights)
    assert METRICS[name](predicted[:, None], y, weights) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("name", REGRESSION)
def test_no_constant_beats_a_metrics_best_one(name):
    (y, weights), metric = np.random.default_rng(0).exponential(size=(2, 300)) ** 2, METRICS[name]
    best = metric.objective.best_constant(y, metric.objective.row_weights(y, weights))
    errors = metric(np.multiply.outer([1, 0.5, 0.9, 1.1, 2], np.full((300, 1), best)), y, weights)
    assert errors.argmin() == 0


@pytest.mark.parametrize("name", ["balanced_error", "f1"])
def test_the_decision_rule_is_about_the_best_cutoff(name):
    rng = np.random.default_rng(0)
    z, metric = rng.normal(-3.5, 1.5, (20_000, 1)), METRICS[name]
    y = (rng.random(20_000) < probabilities(z)[:, 1]).astype(int)
    assert metric(z, y) < min(metric(z, y, offsets=each) for each in np.arange(0, 6, 0.25)) + 0.01
    assert metric(z, y) < metric(z, y, offsets=0) - 0.1


def test_a_fold_with_one_class_still_has_scores():
    z, y = np.array([[1e30], [-1.0]]), np.zeros(2, int)
    assert METRICS["roc_auc"](z, y) == 0.5
    assert METRICS["balanced_error"](z, y) == 0.5
    assert np.isfinite(METRICS["log_loss"](z, y))
