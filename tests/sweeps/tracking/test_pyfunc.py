import json
import shutil
from pathlib import Path
from urllib.request import Request, urlopen
from zipfile import ZipFile

import mlflow
import pandas as pd
import pytest

import sweeps
from sweeps.tracking.pyfunc import requirements, save_pyfunc

FIXTURES = Path(__file__).parents[2] / "fixtures"

# Loads the model where, of all that nn-sweeps brings, only the model's requirements can be imported.
WITHOUT_NN_SWEEPS = """
import importlib.metadata as metadata, re, sys
import mlflow.pyfunc, pandas

listed = re.findall("(.*)==", open("model/requirements.txt").read())
spare = {re.match(r"[\\w-]+", each)[0] for each in metadata.requires("nn-sweeps") if "extra" not in each}
owners = metadata.packages_distributions()
absent = {name for name in owners if owners[name][0] in spare - {*listed}}
for name in [*sys.modules, *absent, "sweeps", "nncore"]:
    if name.partition(".")[0] in {*absent, "sweeps", "nncore"}:
        sys.modules[name] = None
rows = pandas.read_csv("new.csv", dtype=str)
mlflow.pyfunc.load_model("model").predict(rows).to_csv("out.csv", index=False)
"""


@pytest.fixture(scope="module")
def folder(plants):
    (file,) = plants.glob("mlruns/*/models/*/artifacts/data/2.npz")
    return file.parents[1]


@pytest.fixture(scope="module")
def served(folder, start_mlflow, tmp_path_factory):
    with start_mlflow(
        "models", "serve", "-m", folder, "--env-manager", "local", cwd=tmp_path_factory.mktemp("serving")
    ) as url:
        yield f"{url}/invocations"


def test_it_has_a_signature_no_pickle_and_few_requirements(folder):
    signature = mlflow.models.Model.load(folder).signature
    assert signature.inputs.input_names()[1:4] == ["height", "leaves", "soil"]
    assert signature.outputs.input_names() == ["prediction", "p_<=50 cm", "p_>50 cm"]
    assert not list(folder.rglob("*.pkl"))
    assert (folder / "requirements.txt").read_text().split() == requirements()
    assert len(requirements()) <= 10
    for name in ("requirements.txt", "conda.yaml", "python_env.yaml"):
        text = (folder / name).read_text()
        assert not any(word in text for word in ("sweeps", "nncore", "optuna", "duckdb"))


def test_it_needs_only_its_requirements(tmp_path, run_python):
    project = FIXTURES / "format1-orders"
    study = sweeps.load(project / "studies/orders/model.npz")
    save_pyfunc(tmp_path, project / "studies/orders/model.npz", study.model.metadata.table, "m-1", "run")
    shutil.copy(project / "new.csv", tmp_path)
    run_python(WITHOUT_NN_SWEEPS, tmp_path)
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "out.csv"), study.predict(tmp_path / "new.csv"), check_dtype=False
    )


def test_it_hides_no_installed_package_and_runs_its_own_code(plants, folder, tmp_path, run_python):
    script = f"""
import mlflow.pyfunc
model = mlflow.pyfunc.load_model({str(folder)!r})
import pandas, sweeps.api
print(sweeps.api.__file__)
del sweeps.api.Study.predict  # as an upgrade might
print(len(model.predict(pandas.read_csv({str(plants / "plants.csv")!r}))))
"""
    assert run_python(script, tmp_path).split() == [sweeps.api.__file__, "120"]


def test_a_model_logged_by_the_first_release_still_loads(tmp_path, run_python):
    project = FIXTURES / "format1-plants"
    shutil.copy(project / "studies/plants/model.npz", tmp_path)
    with ZipFile(tmp_path / "code.zip", "w") as archive:
        for package in ("sweeps", "nncore"):
            archive.writestr(f"{package}/__init__.py", "raise ImportError('mixed with the installed code')")
    pyfunc = {"loader_module": "sweeps.tracking.serving", "data": "model.npz", "code": "code.zip"}
    (tmp_path / "MLmodel").write_text(json.dumps({"flavors": {"python_function": pyfunc}}))
    script = f"""
import mlflow.pyfunc, pandas
print(*mlflow.pyfunc.load_model(".").predict(pandas.read_csv({str(project / "new.csv")!r})).prediction)
"""
    assert run_python(script, tmp_path).split() == list(pd.read_csv(project / "predictions.csv").prediction)


def test_it_takes_arrays_as_well_as_frames(plants, folder):
    model, rows = mlflow.pyfunc.load_model(str(folder)), pd.read_csv(plants / "plants.csv")
    expected = sweeps.load("plants", directory=plants).predict(rows)
    for given in (rows, rows[rows.columns[::-1]], rows.to_numpy(), rows.drop(columns="size").to_numpy()):
        pd.testing.assert_frame_equal(model.predict(given), expected)
    for wrong in (rows.iloc[:, :2], pd.concat([rows, rows], axis=1)):
        with pytest.raises(ValueError, match="unnamed columns"):
            model.predict(wrong.to_numpy())


@pytest.mark.parametrize("form", ["csv", "split", "records"])
@pytest.mark.parametrize("count", [1, 40], ids=["a column of gaps alone", "many rows"])
def test_the_served_model_predicts_as_the_study_does(plants, served, tmp_path, form, count):
    rows = pd.read_csv(plants / "plants.csv").head(count)
    rows.loc[rows.index == 3, "soil"] = "unseen"
    rows.to_csv(tmp_path / "new.csv", index=False)
    if form == "csv":
        body, kind = rows.to_csv(index=False), "text/csv"
    else:
        table = json.loads(rows.to_json(orient=form, double_precision=15))
        body, kind = json.dumps({f"dataframe_{form}": table}), "application/json"
    with urlopen(Request(served, body.encode(), {"Content-Type": kind})) as answer:
        predicted = pd.DataFrame(json.load(answer)["predictions"])
    expected = sweeps.load("plants", directory=plants).predict(tmp_path / "new.csv")
    pd.testing.assert_frame_equal(predicted, expected, check_dtype=False)
