import io
import tomllib

import numpy as np
import pandas as pd
import pytest
from scipy import stats

NAME = "a/b [red]<b>"
RUN = ["run", "my table.csv", "--target", "Class", "--name", NAME, "--trials", 3]


@pytest.fixture(scope="module")
def studied(new_project):
    project, rng = new_project(), np.random.default_rng(0)
    rows = pd.DataFrame(
        {"id": range(400), "[bold]x": rng.normal(size=400).round(3), "c": rng.choice(["u", "v"], 400)}
    )
    rows["class"] = np.where(
        rows["[bold]x"] + (rows.c == "u") + rng.normal(0, 0.3, 400) > 0.5, ">50K", "=1+1"
    )
    rows.to_csv(project.path / "my table.csv", index=False)
    project.rows, project.first_run = rows, project.sweeps(*RUN)
    return project


def test_progress_goes_to_stderr_and_results_to_stdout_within_80_columns(studied):
    out, err = studied.first_run.stdout, studied.first_run.stderr
    assert "trial 0" in err and "Left out: 'id'" in err
    assert all(text in out for text in (NAME, "Expected error", "Test error", f"sweeps predict '{NAME}'"))
    assert "\x1b" not in out + err and max(map(len, (out + err).splitlines())) <= 80
    assert studied.sweeps("show", NAME).stdout == out


def test_json_has_the_documented_keys(studied):
    study = studied.json(*RUN)
    assert study == studied.json("show", NAME)
    assert (study["name"], study["metric"], study["test_looks"]) == (NAME, "log_loss", 1)
    assert study["expected_interval"][0] < study["expected_error"] < study["expected_interval"][1] < 0.5
    assert {"number", "state", "params", "train_error", "dev_error", "diagnosis"} <= study["trials"][0].keys()
    assert studied.json("list")[0]["best_trial"] == study["best_trial"]


def test_compare_is_the_corrected_paired_t_test(studied):
    first, second = (trial["dev_scores"] for trial in studied.json("show", NAME)["trials"][:2])
    correction = np.sqrt(1 + 5 / 4)  # five folds, each a quarter of the rest
    t = stats.ttest_rel(first, second).statistic / correction
    compared = studied.json("compare", NAME, 0, 1)
    assert compared["difference"] == pytest.approx(np.mean(first) - np.mean(second))
    assert compared["p_value"] == pytest.approx(2 * stats.t.sf(abs(t), 4))
    assert compared["better"] == (int(t > 0) if compared["p_value"] < 0.05 else None)


def test_predict_keeps_order_and_identifiers_and_defuses_formulas(studied):
    studied.rows.iloc[::-1, ::-1].to_csv(studied.path / "new.csv", index=False)
    studied.sweeps("predict", NAME, "new.csv", "--keep", "id", "--out", "out.csv")
    out = pd.read_csv(studied.path / "out.csv")[::-1].reset_index(drop=True)
    assert list(out) == ["id", "prediction", "p_=1+1", "p_>50K"] and out.id.equals(studied.rows.id)
    assert (out.prediction == studied.rows["class"].replace("=1+1", "'=1+1")).mean() > 0.85


def test_an_exported_trial_reproduces_its_scores(studied, new_project):
    elsewhere, best = new_project(), studied.json("show", NAME)
    studied.sweeps("export", NAME, "--out", elsewhere.path / "best.toml")
    [again] = elsewhere.json("run", "best.toml", "--no-track")["trials"]
    assert again["dev_scores"] == best["trials"][best["best_trial"]]["dev_scores"]


def test_exported_folds_give_each_row_one_turn_as_a_dev_row(studied):
    roles = pd.read_csv(io.StringIO(studied.sweeps("export", NAME, "--folds").stdout), index_col="row")
    assert (roles == "dev").sum(axis=1).value_counts().to_dict() == {1: 320, 0: 80}


def test_init_writes_a_study_file_that_runs(studied):
    studied.sweeps("init", "my table.csv", "--target", "class")
    written = tomllib.loads((studied.path / "studies/my table.toml").read_text())
    assert written["data"] == {"path": "../my table.csv", "target": "class", "task": "classification"}
    assert "[bold]x" in studied.sweeps("inspect", "studies/my table.toml").stdout
    assert "exists already" in studied.refusal("init", "my table.csv", "--target", "class")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["run", "tabel.csv", "--target", "y"], "Did you mean 'table.csv'?"),
        (["run", "table.csv", "--target", "prise"], "Did you mean 'price'?"),
        (["run", "nothing.toml"], "nothing.toml"),
        (["run", "builtin:xor", "--metric", "rmse"], "does not suit classification"),
        (["run", "builtin:xor", "--storage", "mysql://me:secret@127.0.0.1/x"], "postgresql+psycopg://"),
        (["run", "builtin:xor", "--metric", "f2"], "'f2' is unknown"),
        (["run", "builtin:xor", "--test-fraction", 2], "--test-fraction cannot be 2"),
        (["run", "builtin:xor", "--from", "nothing"], "no study named 'nothing'"),
        (["show", "nothing"], "no study named 'nothing'"),
        (["predict", "table.csv", "table.csv"], "not a file of nn-sweeps"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(project, args, message):
    pd.DataFrame({"size": np.arange(50) % 7, "price": np.arange(50.0) ** 0.5}).to_csv(
        project.path / "table.csv", index=False
    )
    assert message in project.refusal(*args)
    assert [path.name for path in project.path.iterdir()] == ["table.csv"]


def test_gradcheck_passes(project):
    assert project.sweeps("gradcheck").stdout.count(" ok\n") >= 18
