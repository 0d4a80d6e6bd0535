import inspect
import logging
import os
import re
import subprocess
import sys

import nbformat
import numpy as np
import pandas as pd
import pytest
from nbclient import NotebookClient
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info

import sweeps
from sweeps.config.spec import OPTIONS


def customers(rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"age": rng.normal(40, 10, rows), "plan": rng.choice(["a", "b", "c"], rows)})
    frame["left"] = (frame.age > 45) ^ (frame.plan == "a")
    frame.loc[::20, "age"] = np.nan
    return frame


def test_a_frame_is_tuned_loaded_and_predicted(tmp_path):
    fresh = customers(300, seed=1).set_axis(range(500, 800))
    before = dict(os.environ), threadpool_info(), logging.getLogger("optuna").level, logging.root.handlers[:]
    study = sweeps.run(customers(600), target="left", trials=3, test=fresh, directory=tmp_path)
    assert before == (
        dict(os.environ),
        threadpool_info(),
        logging.getLogger("optuna").level,
        logging.root.handlers,
    )

    predicted = sweeps.load(study.name, directory=tmp_path).predict(fresh.drop(columns="left"))
    assert list(predicted) == ["prediction", "p_False", "p_True"] and predicted.index.equals(fresh.index)
    assert (predicted.prediction == fresh.left).mean() > 0.93
    assert study.summary()["test_error"] == pytest.approx(log_loss(fresh.left, predicted.p_True), rel=1e-4)
    assert study.leaderboard().dev_error.iloc[0] == study.summary()["dev_error"]
    pd.testing.assert_frame_equal(
        sweeps.load(tmp_path / "studies" / study.name / "model.npz").predict(fresh), predicted
    )
    extended = sweeps.run(study.name, trials=4, directory=tmp_path)  # from its own copy of the rows
    assert len(extended.leaderboard()) == 4


def test_test_rows_choose_nothing(tmp_path):
    options = {"target": "left", "trials": 3, "preset": "plain", "track": False, "directory": tmp_path}
    first, second = (sweeps.run(customers(300), test=customers(50, seed), **options) for seed in (1, 2))
    assert first.summary()["trials"] == second.summary()["trials"]
    pd.testing.assert_frame_equal(first.predict(customers(20, 3)), second.predict(customers(20, 3)))


def test_single_ships_the_best_recipe_alone(tmp_path):
    study = sweeps.run(
        "builtin:moons", trials=4, preset="plain", ensemble=False, track=False, directory=tmp_path
    )
    assert {network.trial for network in study.model.ensemble.networks} == {study.record.best.number}


def public_callables():
    yield from (getattr(sweeps, name) for name in ("run", "load", "rename", "delete"))
    yield from (sweeps.SweepClassifier, sweeps.SweepRegressor)
    yield from (
        each for name, each in vars(sweeps.Study).items() if inspect.isfunction(each) and name[0] != "_"
    )


@pytest.mark.parametrize("public", [*public_callables()], ids=lambda each: each.__name__)
def test_help_shows_every_parameter_with_its_type_and_an_example(public):
    parameters = [each for each in inspect.signature(public).parameters.values() if each.name != "self"]
    documented = re.findall(
        r"\w+", " ".join(re.findall(r"^([a-z_, ]+)(?: :.*)?$", inspect.getdoc(public), re.M))
    )
    assert all(each.annotation is not each.empty and each.kind != each.VAR_KEYWORD for each in parameters)
    assert {each.name for each in parameters} <= set(documented) and ">>> " in public.__doc__


def test_every_key_of_a_study_file_is_a_parameter():
    assert inspect.signature(sweeps.run).parameters.keys() >= OPTIONS


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "`target`"),
        ({"target": "left", "test_fraction": 2}, "`test_fraction` cannot be 2"),
        ({"target": "plan", "task": "regression"}, "task='classification'"),
        ({"target": "left", "storage": "nowhere"}, "`storage` must look like"),
        ({"target": "left", "tracking_uri": "nowhere"}, "`tracking_uri` must look like"),
    ],
)
def test_errors_name_the_parameter_and_no_flag(tmp_path, options, message):
    with pytest.raises(sweeps.SweepsError, match=message) as error:
        sweeps.run(customers(50), directory=tmp_path, workers=1, **options)
    assert "--" not in str(error.value)


def test_a_script_needs_no_main_guard(tmp_path):
    script = "import sweeps\nprint(len(sweeps.run('builtin:xor', trials=2, preset='plain').leaderboard()))"
    (tmp_path / "script.py").write_text(script)
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert (done.stdout, done.stderr) == ("2\n", "")


QUICK = {"trials": 1, "folds": 2, "workers": 1, "preset": "plain"}
SPACE = {
    "hidden": [16],
    "learning_rate": 0.05,
    "lambda": 0.01,
    "dropout": 0,
    "activation": "relu",
    "epochs": 30,
}


@pytest.mark.slow
@parametrize_with_checks(
    [sweeps.SweepClassifier(**QUICK, space=SPACE), sweeps.SweepRegressor(**QUICK, space=SPACE)]
)
@pytest.mark.filterwarnings("ignore")
@pytest.mark.usefixtures("without_trees")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_estimators_work_in_a_pipeline_and_on_mixed_frames():
    x = np.random.default_rng(0).normal(5, 3, (300, 3))
    pipeline = make_pipeline(StandardScaler(), sweeps.SweepRegressor(**QUICK, space=SPACE))
    assert cross_val_score(pipeline, x, x[:, 0] - x[:, 1], cv=2).min() > 0.95
    rows = customers(400)
    x, y = rows.drop(columns="left"), rows.left.map({True: "gone", False: "here"})
    assert sweeps.SweepClassifier(**QUICK, space=SPACE).fit(x, y).score(x, y) > 0.9


def test_arrays_give_the_study_that_a_frame_gives(tmp_path, quick_run):
    rng = np.random.default_rng(0)
    x, weights, groups = rng.normal(size=(90, 3)), rng.random(90), np.arange(90) // 3
    frame = pd.DataFrame(x).assign(y=x[:, 0] > 0, w=weights, g=groups)
    counts = {
        "trials": np.int64(2),
        "folds": np.int32(3),
        "workers": -1,
        "space": {"epochs": np.arange(1, 3)},
    }
    from_arrays = quick_run(tmp_path, x, y=x[:, 0] > 0, weight=weights, group=groups, name="a", **counts)
    from_frame = quick_run(tmp_path, frame, target="y", weight="w", group="g", name="b", **counts)
    pd.testing.assert_frame_equal(from_arrays.predict(x), from_frame.predict(frame))


@pytest.mark.parametrize("form", ["splitter", "pairs", "labels"])
def test_folds_of_ones_own_count_the_rows_as_they_were_passed(tmp_path, quick_run, form):
    rows = customers(60).astype({"left": float})
    rows.loc[[3, 40], "left"] = np.nan
    folds = {"splitter": KFold(3), "pairs": KFold(3).split(rows), "labels": np.arange(60) // 20}[form]
    options = {"y": rows.left, "trials": 1, "name": "own"}
    data = quick_run(tmp_path, rows[["age", "plan"]], folds=folds, **options)._version.training.data
    assert [set(data.positions[fold.dev]) for fold in data.folds] == [
        set(range(k, k + 20)) - {3, 40} for k in (0, 20, 40)
    ]
    assert not len(data.test) and quick_run(tmp_path, "own", trials=2).version == 2
    with pytest.raises(sweeps.SweepsError, match="folds' checksum"):
        quick_run(tmp_path, rows[["age", "plan"]], folds=np.arange(60) % 3, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": np.zeros(7)}, r"50 rows, and y has the shape \(7,\)"),
        ({"y": customers(50).left}, "hold the target 'left' too"),
        ({"y": "left"}, "target='left'"),
        ({"target": "left", "folds": [(range(40), range(30, 50))]}, "none in both"),
        ({"target": "left", "folds": [(range(40), range(40, 51))]}, "does not split these 50 rows"),
        ({"target": "left", "folds": KFold(2), "test_fraction": 0.2}, "used as they are"),
    ],
)
def test_bad_arrays_and_folds_are_refused(tmp_path, quick_run, options, message):
    with pytest.raises(sweeps.SweepsError, match=message):
        quick_run(tmp_path, customers(50), **options)
    assert not list(tmp_path.iterdir())


def test_estimators_take_weights_groups_and_a_splitter():
    rng = np.random.default_rng(0)
    groups, weights = np.arange(400) // 10, np.tile([1, 9], 200)
    x = rng.normal(size=(40, 5))[groups] + rng.normal(0, 0.01, (400, 5))
    y, options = (
        rng.normal(size=40)[groups],
        QUICK | {"space": SPACE, "random_state": np.random.RandomState(1)},
    )
    leaky, grouped = (sweeps.SweepRegressor(**options).fit(x, y, groups=each) for each in (None, groups))
    split = sweeps.SweepRegressor(**options | {"folds": None, "cv": GroupKFold(2)}).fit(x, y, groups=groups)
    assert min(grouped.expected_error_, split.expected_error_) > 0.8 > 0.65 > leaky.expected_error_
    weighted = sweeps.SweepClassifier(**options).fit(x, weights > 1, sample_weight=weights)
    assert weighted.predict_proba(x)[:, 1].mean() == pytest.approx(0.9, abs=0.03)


@pytest.mark.slow
def test_a_notebook_shows_live_progress_and_the_study(tmp_path):
    cell = "from sweeps import run\nrun('builtin:xor', name='<b>x', trials=3, preset='plain', track=False)"
    notebook, messages = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell)]), []

    class Client(NotebookClient):
        def process_message(self, message, *args):
            messages.append((message["msg_type"], message["content"].get("data", {}).get("text/plain", "")))
            return super().process_message(message, *args)

    Client(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    updates = [text.partition(",")[0] for kind, text in messages if kind == "update_display_data"]
    assert updates == ["1 of 3 trials", "2 of 3 trials", "3 of 3 trials", "done"]
    page = notebook.cells[0].outputs[-1].data["text/html"]
    assert "&lt;b&gt;x" in page and "Expected error" in page and page.count("<table>") == 2
