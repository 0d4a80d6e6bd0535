import shutil
from importlib.metadata import entry_points

import pytest

import sweeps
from sweeps.tracking.plugin import MARKER, relocate


def test_mlflow_finds_the_plugin():
    found = entry_points(group="mlflow.artifact_repository", name="file")
    assert [each.module for each in found] == ["sweeps.tracking.plugin"], "install the package again"


@pytest.mark.parametrize(
    ("uri", "store", "is_moved"),
    [
        ("file:///old/mlruns/ours/run", "sqlite:///{}/mlruns/mlflow.db", True),
        ("file:///old/mlruns/theirs/run", "sqlite:///{}/mlruns/mlflow.db", False),
        ("file:///old/elsewhere/ours/run", "sqlite:///{}/mlruns/mlflow.db", False),
        ("file:///old/mlruns/ours/run", "sqlite:///{}/mlflow.db", False),
        ("file:///old/mlruns/ours/run", "http://127.0.0.1:5000", False),
    ],
)
def test_only_a_studys_own_artifacts_are_relocated(tmp_path, uri, store, is_moved):
    for name in ("ours", "theirs"):
        (tmp_path / "mlruns" / name).mkdir(parents=True)
    (tmp_path / "mlruns/ours" / MARKER).touch()
    assert relocate(uri, store.format(tmp_path)) == (
        (tmp_path / "mlruns/ours/run").as_uri() if is_moved else uri
    )


def test_a_moved_project_keeps_working(plants, project, tmp_path, run_python):
    old, new = project.path, tmp_path / "new 100% #é"
    shutil.copytree(plants / "studies", old / "studies")
    shutil.copy(plants / "plants.csv", old)
    project.sweeps("register", "plants@1", "prod")
    project.path = old.rename(new)
    project.sweeps("run", "plants", "--trials", "6")
    assert project.sweeps("register", "plants", "prod").stdout == "models:/prod/2\n"
    script = """
import mlflow, pandas
mlflow.set_tracking_uri("sqlite:///mlruns/mlflow.db")
rows = pandas.read_csv("plants.csv")
for version in (1, 2):
    print(mlflow.pyfunc.load_model(f"models:/prod/{version}").predict(rows).iloc[0, 1])
with mlflow.start_run(experiment_id=mlflow.get_experiment_by_name("plants").experiment_id):
    mlflow.log_text("mine", "note.txt")
"""
    expected = [
        sweeps.load(f"plants@{n}", directory=new).predict(new / "plants.csv").iloc[0, 1] for n in (1, 3)
    ]
    assert list(map(float, run_python(script, new).split())) == pytest.approx(expected)
    assert list(new.rglob("note.txt")) and not old.exists()
