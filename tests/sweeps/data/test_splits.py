import numpy as np
import pytest

from sweeps.columns.schema import Schema
from sweeps.config.spec import ValidationSpec
from sweeps.data.dataset import Features
from sweeps.data.splits import split
from sweeps.data.table import Table
from sweeps.errors import SweepsError


def splits(y, seed=0, validation=None, **fields):
    y = np.asarray(y)
    classes = () if y.dtype.kind == "f" else tuple(map(str, range(y.max() + 1)))
    schema = Schema(target="y", task="multiclass" if classes else "regression", classes=classes, columns=())
    features = Features(
        np.zeros((len(y), 1)), np.zeros((len(y), 0), dtype=np.int32), np.empty((len(y), 0), object)
    )
    return split(Table(schema, features, y, **fields), ValidationSpec(**validation or {}), seed)


def every_split(data):
    """Each fold, and all of their rows against the test rows."""
    return [
        *data.folds,
        (np.unique(np.concatenate([np.concatenate(fold) for fold in data.folds])), data.test),
    ]


@pytest.mark.parametrize("seed", range(20))
def test_folds_are_an_even_stratified_partition(seed):
    rng = np.random.default_rng(seed)
    y = rng.choice(4, rng.integers(30, 500), p=rng.dirichlet([0.5] * 4))
    data = splits(y, seed, {"repeats": 1})
    assert sorted(np.concatenate([data.test, *(dev for _, dev in data.folds)])) == list(range(len(y)))
    assert len(data.test) == round(0.2 * len(y))
    counts = np.array([np.bincount(y[dev], minlength=4) for _, dev in data.folds])
    assert np.ptp(counts, axis=0).max() <= 1
    assert np.ptp(counts.sum(axis=1)) <= 1
    for train, dev in data.folds:
        assert (
            len(np.unique(np.concatenate([train, dev, data.test])))
            == len(y)
            == len(train) + len(dev) + len(data.test)
        )


def test_a_class_of_two_rows_is_always_trained_on():
    y = np.array([0] * 98 + [1] * 2)
    assert all(y[train].any() for seed in range(10) for train, _ in splits(y, seed).folds)


@pytest.mark.parametrize(("rows", "folds"), [(5, 12), (30, 15), (200, 10), (300, 5), (200_000, 1)])
def test_the_default_follows_the_size(rows, folds):
    assert len(splits(np.linspace(0, 1, rows)).folds) == folds


def test_the_seed_decides():
    first, again, other = (splits(np.arange(90) % 3, seed).test.tolist() for seed in (0, 0, 1))
    assert first == again != other


@pytest.mark.parametrize("seed", range(10))
def test_groups_stay_whole(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(0, 100, 1000).astype(np.int32)
    y = (groups < 15).astype(int)
    data = splits(y, seed, groups=groups)
    for train, dev in every_split(data):
        assert not set(groups[train]) & set(groups[dev])
        assert 130 <= len(dev) <= 230
        assert y[dev].any()


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("grouping", ["none", "short-lived", "long-lived"])
def test_training_rows_come_strictly_earlier(seed, grouping):
    rng = np.random.default_rng(seed)
    order = rng.integers(0, 40, 600).astype(float)
    groups = {
        "short-lived": (order + rng.integers(0, 3, 600)) // 2,
        "long-lived": rng.integers(0, 20, 600),
    }.get(grouping)
    data = splits(
        rng.random(600), seed, order=order, groups=None if groups is None else groups.astype(np.int32)
    )
    assert len(data.folds) == 5
    for train, dev in every_split(data):
        assert order[train].max() < order[dev].min()
        assert groups is None or not set(groups[train]) & set(groups[dev])


def test_the_rows_of_a_test_table_are_the_test_rows_and_set_no_weight():
    data = splits([0] * 30 + [1] * 10 + [1] * 20, test_rows=20, balance_classes=True)
    assert data.test.tolist() == list(range(40, 60))
    np.testing.assert_allclose(data.weights, [2 / 3] * 30 + [2] * 30)


@pytest.mark.parametrize(
    ("validation", "fields", "message"),
    [
        ({"folds": 50}, {}, "Too few rows"),
        ({"folds": 5}, {"groups": np.arange(30, dtype=np.int32) % 3}, "Too few groups"),
        ({}, {"groups": np.zeros(30, dtype=np.int32)}, "too few groups"),
        ({}, {"order": np.zeros(30)}, "too few distinct times"),
        ({"repeats": 2}, {"order": np.arange(30.0)}, "Remove `repeats`"),
    ],
)
def test_refusals(validation, fields, message):
    with pytest.raises(SweepsError, match=message):
        splits(np.arange(30) % 2, validation=validation, **fields)
