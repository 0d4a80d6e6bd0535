"""A data scientist's next steps through the command line, and what MLflow holds of them."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.slow

LABEL, COLUMN = "[red]=gone", "[bold]calls/day $"


def customers(rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({COLUMN: rng.normal(3, 1, rows).round(2), "plan": rng.choice(["a", "b"], rows)})
    return frame.assign(left=np.where(rng.logistic(size=rows) < 2 * frame[COLUMN] - 8, LABEL, "here"))


def test_from_a_study_to_next_months_model(project, client_of):
    for name, seed in (("churn", 0), ("march", 1)):
        rows = customers(500, seed)
        rows.assign(plan=rows.plan.mask(rows.index < 100 * seed, "c")).to_csv(
            project.path / f"{name}.csv", index=False
        )
    out = project.sweeps(
        "run", "churn.csv", "--target", "left", "--preset", "plain", "--trials", 2, "--folds", 3
    ).stdout
    assert "average precision" in out and f"for {LABEL!r}" in out

    done = project.sweeps("predict", "churn", "march.csv", "--cost", "10:1", "--reasons", 1)
    assert (
        list(pd.read_csv(io.StringIO(done.stdout)))[-2:] == ["reason_1", "effect_1"]
        and "false alarms" in done.stderr
    )
    exported = pd.read_csv(io.StringIO(project.sweeps("export", "churn", "--predictions").stdout))
    assert list(exported) == ["prediction", f"p_{LABEL}", "p_here"] and len(exported) == 500
    screens = [
        project.sweeps(*args).stdout
        for args in (
            ["explain", "churn"],
            ["evaluate", "churn", "march.csv"],
            ["try", "churn", "--set", "learning_rate=1e-7"],
            ["refit", "churn", "march.csv"],
        )
    ]
    assert (
        COLUMN in screens[0]
        and "1 column has drifted" in screens[1]
        and "trial 2" in screens[2]
        and "churn@2" in screens[3]
    )
    assert max(len(line) for screen in screens for line in screen.splitlines()) <= 80
    assert project.json("explain", "churn@1")["columns"][0]["name"] == COLUMN
    assert project.json("show", "churn", "--trial", 2)["params"]["learning_rate"] == 1e-7
    assert "another order" in project.refusal("compare", "churn@1", "churn@2")
    error = project.json("evaluate", "churn@1", "march.csv")["error"]

    for is_rebuilt in (False, True):
        if is_rebuilt:
            moved = shutil.copytree(project.path / "studies", project.path / "moved/studies").parent
            project.path = moved
            project.sweeps("sync", "churn")
        client = client_of(project.path)
        experiment = client.get_experiment_by_name("churn").experiment_id
        runs = {run.info.run_name: run.data for run in client.search_runs([experiment])}
        assert runs.keys() == {
            "summary",
            "trial 0",
            "trial 1",
            "trial 2",
            "explain churn@1",
            "evaluate churn@1 march.csv",
        }
        assert runs["evaluate churn@1 march.csv"].metrics["new_error"] == error
        assert runs["explain churn@1"].metrics["importance/01 _bold_calls_day _"] > 0.1
        models = {
            model.name: {each.key for each in model.metrics}
            for model in client.search_logged_models([experiment])
        }
        assert {"roc_auc", "new_roc_auc"} <= models["churn@1"] and "roc_auc" in models["churn@2"]
