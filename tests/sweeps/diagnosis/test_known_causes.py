import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from benchmarks.diagnosis import BASE, Table, generate, outcomes, run_trial, study
from nncore import Recipe
from nncore.training.optimizers import OPTIMIZERS, SCHEDULES, GradientDescent
from sweeps.diagnosis.typical import late_start
from sweeps.diagnosis.verdict import Diagnosis
from sweeps.evaluate.metrics import METRICS, Metric, rmse

pytestmark = pytest.mark.slow


def test_generated_cases_get_the_right_verdict_and_advice_that_helps():
    with threadpool_limits(1):
        cases = list(outcomes(seed=0))
    faulty = [case for case in cases if case.cause.label != "good_fit"]
    assert len(cases) >= 40
    assert sum(case.right for case in cases) >= 0.9 * len(cases)
    assert sum(case.helped for case in faulty) >= 0.8 * len(faulty)


def test_a_new_schedule_optimizer_and_metric_need_one_entry_each(monkeypatch):
    class SignDescent(GradientDescent):
        usual_rate, is_adaptive = 0.004, True

        def step(self, rate):
            self.gradient[:] = rate * np.sign(self.gradient)

    monkeypatch.setitem(OPTIMIZERS, "sign", SignDescent)
    monkeypatch.setitem(SCHEDULES, "quadratic", lambda progress: (1 - progress) ** 2)
    monkeypatch.setitem(METRICS, "mse", Metric("MSE", False, lambda *arrays: rmse(*arrays) ** 2))
    data = generate(Table(), "regression", np.random.default_rng(0))
    trial = run_trial(
        data, "mse", BASE | {"optimizer": "sign", "schedule": "quadratic", "learning_rate": 1e-4}
    )
    verdict = Diagnosis(study(data, "regression", "mse", trial)).verdict(trial)
    assert verdict.label.startswith("high_bias")
    assert verdict.changes == {"learning_rate": pytest.approx(0.004 * 3 / 2)}  # the peak is 3 times the mean
    assert verdict.symptoms[0].startswith("The rate is too low")


def test_late_training_starts_earlier_under_an_annealed_schedule():
    assert [late_start(Recipe(schedule=name)) for name in ("constant", "linear", "cosine")] == [0.7, 0.5, 0.4]
