from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from sweeps.evaluate.comparison import (
    compare,
    compare_scores,
    corrected_error,
    leaderboard_marks,
    tied_with_best,
)
from sweeps.store.record import Trial

SETUP = SimpleNamespace(dev_rows=20, train_rows=80)


def trial(*scores):
    return Trial(number=0, state="complete", params={}, dev_scores=scores)


def test_the_correction_widens_the_plain_paired_test():
    first, second = (0.30, 0.34, 0.29, 0.35, 0.31), (0.29, 0.31, 0.29, 0.32, 0.29)
    plain, corrected = stats.ttest_rel(first, second), compare(trial(*first), trial(*second), SETUP)
    assert corrected.difference / corrected.standard_error == pytest.approx(plain.statistic / 1.5)
    assert corrected.p_value == pytest.approx(2 * stats.t.sf(plain.statistic / 1.5, 4))
    assert corrected.margin == pytest.approx(stats.t.ppf(0.975, 4) * corrected.standard_error)
    assert plain.pvalue < 0.05 and not corrected.significant


def test_a_pruned_trial_is_compared_on_the_folds_that_it_has():
    assert compare(trial(0.5), trial(0.25, 9, 9), SETUP) == (0.25, None, None, 1, None, "too_few_folds")


def test_differences_that_never_vary_are_certain():
    assert compare(trial(1, 2), trial(1, 2), SETUP).p_value == 1
    assert compare(trial(1, 2), trial(2, 3), SETUP).p_value == 0


def test_missing_folds_are_corrected_by_the_median_reference():
    assert corrected_error([0.7], (0.5, 0.3, 0.1)) == pytest.approx(0.5)
    assert corrected_error([0.7], (0.5, 0.3, 0.1), (0.3, 0.3, 0.3), (9, 0, 0)) == pytest.approx(0.5)
    assert corrected_error([0.7, 0.1, 0.1], (0.5, 0.3, 0.1)) == pytest.approx(0.3)


def test_a_far_worse_reference_cannot_correct_an_error_to_nothing():
    assert corrected_error([0.1], (0.5, 0.3, 0.1)) == pytest.approx(0.06)


@pytest.mark.parametrize(
    ("first", "second", "outcome"),
    [
        ((4, 9, 17, 41, 122), (2, 4, 9, 21, 61), "different"),  # folds of very different scale
        ((19, 20, 21, 20, 113), (18, 21, 20, 19, 19), "too_few_folds"),  # one wild fold
        ((35.6, 41.6), (19.4, 19.4), "too_few_folds"),
        ((38.6,), (19.4,), "too_few_folds"),
    ],
)
def test_twice_the_error_is_never_noise(first, second, outcome):
    assert (np.mean(first), np.mean(second)) == pytest.approx((38.6, 19.4))
    assert (
        compare_scores(first, second, 0.25).outcome == compare_scores(second, first, 0.25).outcome == outcome
    )


def test_the_leaderboard_ties_only_what_is_within_noise():
    scores = (10, 11, 12, 13, 14), (11, 10, 13, 12, 15), (10, 11, 12, 13, 90), (20, 22, 24, 26, 28)
    ranking = [trial(*each).model_copy(update={"number": number}) for number, each in enumerate(scores)]
    record = SimpleNamespace(ranking=ranking, best=ranking[0], setup=SimpleNamespace(**vars(SETUP), folds=5))
    assert leaderboard_marks(record) == {1: "=", 2: "?"}
    assert tied_with_best(record) == {0, 1}


@pytest.mark.parametrize("folds", [2, 3, 5, 15])
@pytest.mark.parametrize("scale_spread", [0, 1])
@pytest.mark.parametrize("noise", [0.03, 0.3])
def test_equal_models_seldom_differ_though_their_folds_are_correlated(folds, scale_spread, noise):
    rng, studies, overlap = np.random.default_rng(0), 1000, 0.2  # Nadeau and Bengio's n_dev / n
    shared, own = rng.normal(size=(studies, 2, 1)), rng.normal(size=(studies, 2, folds))
    luck = noise * (np.sqrt(overlap) * shared + np.sqrt(1 - overlap) * own)
    scores = np.exp(scale_spread * rng.normal(size=(studies, 1, folds)) + luck)
    assert np.mean([compare_scores(*pair, 0.25).significant for pair in scores.tolist()]) < 0.075
