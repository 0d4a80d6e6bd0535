"""The manual's examples run."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.datasets import load_wine

from sweeps.config.space import DOMAINS
from sweeps.config.spec import SECTION_OF

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run_commands(project, block):
    """Their outputs. The dashboard never ends, and has tests of its own."""
    lines = [
        line.replace("--time 60s", "--trials 2") for line in block.splitlines() if "dashboard" not in line
    ]
    return [
        project.sweeps(*shlex.split(line, comments=True)[1:]).stdout
        for line in lines
        if line.startswith("sweeps")
    ]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_python_examples_run(page, tmp_path):
    load_wine(as_frame=True).frame.rename(columns={"target": "grape"}).to_csv(
        tmp_path / "wine.csv", index=False
    )
    script = re.sub(r"trials=\d+", "trials=2", "\n".join(blocks(page, "python")))
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "") and "prediction" in done.stdout


def test_the_readmes_commands_run(project):
    wine = load_wine(as_frame=True).frame.rename(columns={"target": "grape"})
    wine.to_csv(project.path / "wine.csv", index=False)
    wine.drop(columns="grape").to_csv(project.path / "new.csv", index=False)
    run_commands(project, "".join(blocks("README.md", "sh")))
    assert len((project.path / "predictions.csv").read_text().splitlines()) == len(wine) + 1


def test_the_tutorial_runs(new_project):
    """Each command gets a process of its own, as it does for a user."""
    project, outputs = new_project(starts_processes=True), []
    for language, code in re.findall(
        r"```(python|sh)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL
    ):
        if language == "python":
            done = subprocess.run(
                [sys.executable, "-c", code], cwd=project.path, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stderr
            outputs.append(done.stdout)
        else:
            outputs += run_commands(project, code)
    assert len((project.path / "predictions.csv").read_text().splitlines()) == 1 + 142
    assert (
        "prediction" in outputs[-4]
        and "gdpPercap" in outputs[-3]
        and "models:/life-expectancy/2" in outputs[-1]
    )


def test_the_examples_for_contributors_work(tmp_path, monkeypatch):
    for package in ("nncore", "sweeps"):
        shutil.copytree(ROOT / package, tmp_path / package)
    for block in blocks("docs/contributing.md", "py"):
        with (tmp_path / block.split()[1]).open("a") as file:
            file.write(f"\n\n{block}")
    load_wine(as_frame=True).frame.to_orc(tmp_path / "wine.orc")
    script = """
import sweeps
from sweeps.cli import cli
space = {"activation": "softsign"}
study = sweeps.run("wine.orc", target="target", metric="brier", space=space, trials=1, track=False)
assert study.summary()["expected_error"] < 0.3
cli(["gradcheck"])
"""
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "softsign" in done.stdout, done.stderr


def test_every_key_of_a_study_file_is_documented():
    manual = (ROOT / "docs/study-file.md").read_text() + (ROOT / "docs/tables.md").read_text()
    assert [key for key in [*DOMAINS, *SECTION_OF] if f"`{key}`" not in manual] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
