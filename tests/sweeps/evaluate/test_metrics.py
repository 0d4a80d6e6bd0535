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
    expected = {
        "log_loss": theirs.log_loss(y, p, **weighted),
        "error_rate": 1 - theirs.accuracy_score(y, p.argmax(1), **weighted),
        "balanced_error": 1 - theirs.balanced_accuracy_score(y, p.argmax(1), **weighted),
        "roc_auc": 1 - theirs.roc_auc_score(y, p[:, 1] if classes == 2 else p, multi_class="ovr", **weighted),
    }
    for name, value in expected.items():
        assert METRICS[name](z, y, weights) == pytest.approx(value)
        assert METRICS[name](np.stack([z, z]), y, weights) == pytest.approx([value, value])


def test_regression_metrics_by_hand():
    z, y = np.array([[1.0], [5.0]]), np.array([4.0, 1.0])
    assert METRICS["mae"](z, y) == 3.5
    assert METRICS["rmse"](z, y) == pytest.approx(12.5**0.5)


def test_a_fold_with_one_class_still_has_scores():
    z, y = np.array([[1e30], [-1.0]]), np.zeros(2, int)
    assert METRICS["roc_auc"](z, y) == 0.5
    assert METRICS["balanced_error"](z, y) == 0.5
    assert np.isfinite(METRICS["log_loss"](z, y))
