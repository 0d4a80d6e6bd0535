from types import SimpleNamespace

import pytest
from scipy import stats

from sweeps.evaluate.comparison import compare, corrected_error
from sweeps.store.record import Trial

SETUP = SimpleNamespace(dev_rows=20, train_rows=80)


def trial(*scores):
    return Trial(number=0, state="complete", params={}, dev_scores=scores)


def test_the_correction_widens_the_plain_paired_test():
    first, second = (0.30, 0.34, 0.29, 0.35, 0.31), (0.29, 0.31, 0.29, 0.32, 0.29)
    plain, corrected = stats.ttest_rel(first, second), compare(trial(*first), trial(*second), SETUP)
    assert corrected.difference / corrected.standard_error == pytest.approx(plain.statistic / 1.5)
    assert corrected.p_value == pytest.approx(2 * stats.t.sf(plain.statistic / 1.5, 4))
    assert plain.pvalue < 0.05 and not corrected.significant


def test_a_pruned_trial_is_compared_on_the_folds_that_it_has():
    assert compare(trial(0.5), trial(0.25, 9, 9), SETUP) == (0.25, None, None, 1)


def test_differences_that_never_vary_are_certain():
    assert compare(trial(1, 2), trial(1, 2), SETUP).p_value == 1
    assert compare(trial(1, 2), trial(2, 3), SETUP).p_value == 0


def test_missing_folds_are_corrected_by_the_median_reference():
    assert corrected_error([0.7], (0.5, 0.3, 0.1)) == pytest.approx(0.5)
    assert corrected_error([0.7], (0.5, 0.3, 0.1), (0.3, 0.3, 0.3), (9, 0, 0)) == pytest.approx(0.5)
    assert corrected_error([0.7, 0.1, 0.1], (0.5, 0.3, 0.1)) == pytest.approx(0.3)
    assert corrected_error([0.1], (0.5, 0.3, 0.1)) == 0
