"""Tables whose causes are known, and small studies of them."""

import numpy as np
import pandas as pd
import pytest

import sweeps

RECIPE = {
    "hidden": [32, 32],
    "learning_rate": 0.01,
    "lambda": 0.1,
    "dropout": 0,
    "activation": "relu",
    "epochs": 30,
}


def make_houses(rows, seed=0):
    """The price rises with the area, falls with the age and is highest downtown. Large houses vary more."""
    rng = np.random.default_rng(seed)
    area, age = rng.uniform(30, 200, rows), rng.uniform(0, 80, rows)
    frame = pd.DataFrame({"id": np.arange(rows) + 10_000 * seed, "area": area, "age": age})
    frame["rooms"] = area / 25 + rng.normal(0, 0.3, rows)
    frame["district"] = rng.choice(["downtown", "harbour", "suburb"], rows)
    frame["noise"], frame["colour"] = rng.normal(size=rows), rng.choice(list("abcde"), rows)
    frame["sold"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 700, rows), "D")
    price = 500 + 2 * area - 2.5 * age + 90 * (frame.district == "downtown")
    return frame.assign(price=price + rng.normal(0, (area / 200) ** 2 * 80 + 3))


def make_customers(rows, seed=0):
    """Many calls and a monthly plan make a customer leave, which about one in six does."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"calls": rng.poisson(3, rows), "plan": rng.choice(["monthly", "yearly"], rows, p=[0.6, 0.4])}
    )
    frame["height"] = np.where(rng.random(rows) < 0.1, np.nan, rng.normal(170, 10, rows))
    logit = -5.2 + 0.65 * frame.calls + 1.8 * (frame.plan == "monthly")
    return frame.assign(left=np.where(rng.logistic(size=rows) < logit, "gone", "here"))


@pytest.fixture(scope="session")
def houses():
    return make_houses


@pytest.fixture(scope="session")
def clients():
    return make_customers


@pytest.fixture(scope="session")
def fit(tmp_path_factory):
    """Runs a study of one recipe. All of them lie in one project."""
    root = tmp_path_factory.mktemp("analyses")
    options = {
        "preset": "plain",
        "space": RECIPE,
        "folds": 4,
        "workers": 1,
        "track": False,
        "directory": root,
    }
    return lambda rows, **changes: sweeps.run(rows, **options | changes)


@pytest.fixture(scope="session")
def prices(fit):
    return fit(make_houses(2500), target="price", name="prices")


@pytest.fixture(scope="session")
def churn(fit):
    return fit(
        make_customers(3000), target="left", name="churn", space=RECIPE | {"hidden": [8], "epochs": 15}
    )
