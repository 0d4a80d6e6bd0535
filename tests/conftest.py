"""What tests of the whole product share."""

import json
import os
import subprocess
import sys

import pytest

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """One cache for all test processes, and not the user's."""
    base = tmp_path_factory.getbasetemp()
    os.environ["XDG_CACHE_HOME"] = str(
        (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"
    )


class Project:
    """A folder in which the installed command runs, as a user runs it."""

    def __init__(self, path):
        self.path = path
        path.mkdir(exist_ok=True)

    def start(self, *args, **options):
        command = [sys.executable, "-m", "sweeps", *map(str, args)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=self.path, **pipes, **options)

    def sweeps(self, *args, code=0, **options):
        process = self.start(*args, **options)
        out, err = process.communicate(timeout=240)
        assert process.returncode == code, err
        assert "Traceback" not in err
        return subprocess.CompletedProcess(args, code, out, err)

    def json(self, *args):
        return json.loads(self.sweeps(*args, "--json").stdout)

    def refusal(self, *args, **options):
        return self.sweeps(*args, code=2, **options).stderr


@pytest.fixture(scope="session")
def new_project(tmp_path_factory):
    return lambda: Project(tmp_path_factory.mktemp("project"))


@pytest.fixture
def project(new_project):
    return new_project()
