"""The manual's examples run."""

import re
import shlex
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


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_python_examples_run(page, tmp_path):
    load_wine(as_frame=True).frame.rename(columns={"target": "grape"}).to_csv(
        tmp_path / "wine.csv", index=False
    )
    script = "\n".join(blocks(page, "python"))
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "") and "prediction" in done.stdout


def test_the_readmes_commands_run(project):
    wine = load_wine(as_frame=True).frame.rename(columns={"target": "grape"})
    wine.to_csv(project.path / "wine.csv", index=False)
    wine.drop(columns="grape").to_csv(project.path / "new.csv", index=False)
    lines = [
        line
        for block in blocks("README.md", "sh")
        for line in block.splitlines()
        if line.startswith("sweeps")
    ]
    for line in lines:
        if "dashboard" not in line:  # it never ends, and has tests of its own
            project.sweeps(*shlex.split(line.replace("--time 60s", "--trials 2"), comments=True)[1:])
    assert len((project.path / "predictions.csv").read_text().splitlines()) == len(wine) + 1


def test_every_key_of_a_study_file_is_documented():
    manual = (ROOT / "docs/study-file.md").read_text() + (ROOT / "docs/tables.md").read_text()
    assert [key for key in [*DOMAINS, *SECTION_OF] if f"`{key}`" not in manual] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
