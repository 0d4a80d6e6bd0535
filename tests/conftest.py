"""What tests of the whole product share."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import chdir
from unittest.mock import patch

import pytest
from click.testing import CliRunner
from hypothesis import settings

import sweeps
from sweeps.cli import cli

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
settings.register_profile("repeatable", derandomize=True, database=None, deadline=None)
settings.load_profile("repeatable")


def pytest_collection_modifyitems(items):
    """The manual's tests are the longest. If they came last, the other cores would wait for them."""
    items.sort(key=lambda item: item.path.name != "test_docs.py")


def skipping_trees():
    """Leaves a tiny study no time for its reference trees, which would take longer than its trials."""
    return patch("sweeps.search.coordinator.MIN_TREES_SECONDS", 0)


@pytest.fixture
def without_trees():
    with skipping_trees():
        yield


class Project:
    """A folder in which the command runs."""

    def __init__(self, path, *, starts_processes=False):
        self.path, self.starts_processes = path, starts_processes
        path.mkdir(exist_ok=True)

    def start(self, *args, **options):
        command = [sys.executable, "-m", "sweeps", *map(str, args)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        return subprocess.Popen(command, cwd=self.path, **pipes, **options)

    def sweeps(self, *args, code=0, **options):
        """Runs in this process, which is far quicker, unless the project or the `options` need another."""
        if options or self.starts_processes:
            process = self.start(*args, **options)
            (out, err), returncode = process.communicate(timeout=240), process.returncode
        else:
            with chdir(self.path):
                done = CliRunner().invoke(
                    cli, list(map(str, args)), catch_exceptions=False, prog_name="sweeps"
                )
            out, err, returncode = done.stdout, done.stderr, done.exit_code
        assert returncode == code, err
        assert "Traceback" not in err
        return subprocess.CompletedProcess(args, code, out, err)

    def json(self, *args):
        return json.loads(self.sweeps(*args, "--json").stdout)

    def contents(self):
        """Every file's bytes, to show that nothing was changed."""
        files = (path for path in self.path.rglob("*") if path.is_file() and path.suffix != ".lock")
        return {path: path.read_bytes() for path in files}

    def refusal(self, *args, **options):
        return self.sweeps(*args, code=2, **options).stderr


@pytest.fixture(scope="session")
def quick_run():
    """Runs a study of tiny networks in a folder, without MLflow or reference trees."""
    quick = {"preset": "plain", "space": {"width": {"low": 4, "high": 32}, "epochs": 2}, "workers": 1}

    def run(folder, source="builtin:moons", **options):
        with skipping_trees():
            return sweeps.run(source, directory=folder, **quick | {"track": False} | options)

    return run


@pytest.fixture(scope="session")
def _finished(tmp_path_factory, quick_run):
    folder = tmp_path_factory.mktemp("finished")
    quick_run(folder, trials=4)
    return folder


@pytest.fixture
def moons(_finished, tmp_path):
    """A project of this test's own, which holds the study `moons` of four trials."""
    return Project(shutil.copytree(_finished, tmp_path / "moved"))


@pytest.fixture(scope="session")
def new_project(tmp_path_factory):
    return lambda **options: Project(tmp_path_factory.mktemp("project"), **options)


@pytest.fixture
def project(new_project):
    return new_project()
