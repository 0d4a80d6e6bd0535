import re
import shutil
import socket
from importlib.metadata import version
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import psutil
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect, sync_playwright

import sweeps
from sweeps.cli import cli
from sweeps.diagnosis.verdict import Diagnosis
from sweeps.tracking import dashboard as serving
from sweeps.tracking.views import KNOWN_VERSIONS

pytestmark = pytest.mark.slow


def refusal(*arguments):
    outcome = CliRunner().invoke(cli, ["dashboard", "--no-open", *arguments])
    assert outcome.exit_code == 2
    return outcome.output


def test_with_no_study_it_says_so(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "There is no study here" in refusal("--port", "0")
    assert not list(tmp_path.iterdir())


def test_an_unknown_name_gets_a_suggestion(plants, monkeypatch):
    monkeypatch.chdir(plants)
    assert "Did you mean 'plants'?" in refusal("plant", "--port", "0")


def test_a_busy_port_is_passed_over_unless_it_was_asked_for(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        monkeypatch.setattr(serving, "USUAL_PORTS", [port])
        with serving.listen(None) as other:
            assert other.getsockname()[0] == "127.0.0.1"
            assert other.getsockname()[1] != port
        assert "Give another --port" in refusal("--port", str(port))


def test_it_rebuilds_a_deleted_store_and_a_kill_leaves_no_process(
    plants, tmp_path, start_dashboard, client_of, runs_of
):
    shutil.copytree(plants / "studies", tmp_path / "studies")
    with start_dashboard(tmp_path, "--port", "0") as running:
        assert urlopen(f"{running.url}/health").status == 200
        assert not psutil.Process(running.process.pid).children()
    serving.listen(int(running.url.rpartition(":")[2])).close()
    assert len(runs_of(client_of(tmp_path), "plants")) == 6
    assert len(list(tmp_path.glob("mlruns/*/models/*/artifacts/MLmodel"))) == 2


def test_it_serves_a_copied_projects_own_files_and_stops_on_sigterm(plants, tmp_path, start_dashboard, capfd):
    shutil.copytree(plants, tmp_path, dirs_exist_ok=True)
    (report,) = tmp_path.glob("mlruns/*/*/artifacts/report.html")
    for folder in (report.parent, *tmp_path.glob("mlruns/*/models/*/artifacts")):
        (folder / "here.txt").write_text("the copy")
    with start_dashboard(tmp_path, "plants", "--port", "0") as running:
        for page in (
            f"get-artifact?run_id={report.parents[1].name}",
            "model-versions/get-artifact?name=prod&version=1",
        ):
            assert urlopen(f"{running.url}/{page}&path=here.txt").read() == b"the copy"
        running.process.terminate()
        assert running.process.wait(30) == 0
    assert "Traceback" not in capfd.readouterr().err


def test_it_answers_only_to_its_own_address(dashboard):
    with pytest.raises(HTTPError, match="403"):
        urlopen(
            Request(
                f"{dashboard.url}/api/2.0/mlflow/experiments/get?experiment_id=0",
                headers={"Host": "example.com"},
            )
        )


@pytest.fixture
def page():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_page(viewport={"width": 1440, "height": 1300})


def test_the_link_leads_to_the_runs_and_on_to_the_models(dashboard, page):
    page.goto(dashboard.link)
    expect(page.get_by_role("link", name=re.compile(r"^(trial \d|summary)")).first).to_be_visible()
    page.goto(re.sub(r"/runs\?.*", "/models?workflowType=machine_learning", dashboard.link))
    for name in ("plants@1", "plants@2"):
        expect(page.get_by_role("link", name=name)).to_be_visible()


@pytest.mark.skipif(not version("mlflow").startswith(KNOWN_VERSIONS), reason="its saved views are unknown")
def test_the_link_opens_on_the_leaderboard_and_leads_to_the_charts(plants, dashboard, page):
    record = sweeps.load("plants", directory=plants).record
    page.goto(dashboard.link)
    names = page.get_by_role("link", name="trial ")
    expect(names).to_have_text([f"trial {trial.number}" for trial in record.ranking])
    for column in ("dev_error", "train_error", "diagnosis", "next_step", "learning_rate"):
        expect(page.get_by_role("columnheader", name=column).first).to_be_in_viewport()
    verdict = page.locator("[row-index='0'] [col-id='tags.`diagnosis`']")
    expect(verdict).to_have_text(Diagnosis(record).verdict(record.best).label)
    expect(page.get_by_text("Welcome to MLflow Assistant")).to_be_hidden()

    def follow(title):
        with page.context.expect_page() as opened:
            page.get_by_role("link", name=title, exact=True).first.click()
        return opened.value

    charts = follow("Charts")
    expect(charts.locator(".scatterlayer").first.locator(".point")).to_have_count(len(record.ranking))
    expect(charts.get_by_text("log10_lambda vs. dev_error")).to_be_visible()
    lines = follow("Curves").locator(".scatterlayer").first.locator(".js-line")
    expect(lines).to_have_count(2 * 3)  # MLflow draws each curve with and without smoothing
    assert len(set(lines.evaluate_all("lines => lines.map(line => line.style.stroke)"))) == 3

    page.goto(dashboard.url)  # by MLflow's own links
    page.get_by_role("link", name="plants", exact=True).first.click()
    expect(page.get_by_role("link", name=re.compile(r"^(trial \d|summary)")).first).to_be_visible()
