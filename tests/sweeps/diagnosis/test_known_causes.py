import runpy
from pathlib import Path

from threadpoolctl import threadpool_limits

BENCHMARK = Path(__file__).parents[3] / "benchmarks" / "diagnosis.py"


def test_generated_cases_get_the_right_verdict_and_advice_that_helps():
    benchmark = runpy.run_path(str(BENCHMARK))
    with threadpool_limits(1):
        cases = list(benchmark["outcomes"](seed=0))
    faulty = [case for case in cases if case.cause.label != "good_fit"]
    assert len(cases) >= 40
    assert sum(case.right for case in cases) >= 0.9 * len(cases)
    assert sum(case.helped for case in faulty) >= 0.8 * len(faulty)
