from types import SimpleNamespace

import pytest
from scipy import stats

from sweeps.evaluate.comparison import compare, two_sided_p
from sweeps.store.record import Trial

SETUP = SimpleNamespace(dev_rows=20, train_rows=80)


def trial(*scores):
    return Trial(number=0, state="complete", params={}, dev_scores=scores)


@pytest.mark.parametrize("freedom", [1, 2, 3, 4, 9, 14, 49])
@pytest.mark.parametrize("t", [0, 0.3, 2.1, 8, float("inf")])
def test_p_values_match_scipy(t, freedom):
    assert two_sided_p(t, freedom) == pytest.approx(2 * stats.t.sf(t, freedom), abs=1e-12)


def test_the_correction_widens_the_plain_paired_test():
    first, second = (0.30, 0.34, 0.29, 0.35, 0.31), (0.29, 0.31, 0.29, 0.32, 0.29)
    plain, corrected = stats.ttest_rel(first, second), compare(trial(*first), trial(*second), SETUP)
    assert corrected.difference / corrected.standard_error == pytest.approx(plain.statistic / 1.5)
    assert plain.pvalue < 0.05 and not corrected.significant


def test_a_pruned_trial_is_compared_on_the_folds_that_it_has():
    assert compare(trial(0.5), trial(0.25, 9, 9), SETUP) == (0.25, None, None, 1)
