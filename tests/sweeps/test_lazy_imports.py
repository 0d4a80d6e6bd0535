import subprocess
import sys

CREATE_STORE = """
import sqlite3, sys
from sweeps.lazy_imports import import_lazily
if sys.argv[1:]:
    import_lazily("mlflow")
import mlflow
mlflow.MlflowClient("sqlite:///mlflow.db").search_experiments()
schema = sqlite3.connect("mlflow.db").execute("SELECT sql FROM sqlite_schema WHERE sql NOT NULL")
print("pandas" in sys.modules, sorted(line.strip(", ") for sql, in schema for line in sql.splitlines()))
"""


def create_store(folder, *arguments):
    command = [sys.executable, "-c", CREATE_STORE, *arguments]
    return subprocess.check_output(command, cwd=folder, text=True).split(maxsplit=1)


def test_lazy_mlflow_creates_the_same_store_without_loading_pandas(tmp_path_factory):
    _, usual = create_store(tmp_path_factory.mktemp("usual"))
    has_pandas, lazy = create_store(tmp_path_factory.mktemp("lazy"), "lazily")
    assert lazy == usual and "run_uuid" in lazy and has_pandas == "False"
