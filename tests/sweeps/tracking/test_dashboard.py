import json
import re
import shutil
import socket
from urllib.request import urlopen

import pytest
from click.testing import CliRunner

import sweeps
from sweeps.cli import cli
from sweeps.diagnosis.verdict import Diagnosis
from sweeps.store.folder import StudyFolder
from sweeps.tracking import dashboard as serving


def refusal(*arguments):
    outcome = CliRunner().invoke(cli, ["dashboard", "--no-open", *arguments])
    assert outcome.exit_code == 2
    return outcome.stderr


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


def test_it_rebuilds_a_deleted_store(plants, tmp_path, client_of, runs_of):
    shutil.copytree(plants / "studies", tmp_path / "studies")
    serving.catch_up(StudyFolder(tmp_path, "plants"), sweeps.load("plants", directory=tmp_path).record)
    assert len(runs_of(client_of(tmp_path), "plants")) == 5
    assert list(tmp_path.glob("mlruns/1/*/artifacts/model/MLmodel"))


def test_it_serves_a_moved_project_and_stops_on_sigterm(plants, tmp_path, start_dashboard, capfd):
    shutil.copytree(plants, tmp_path, dirs_exist_ok=True)
    with start_dashboard(tmp_path, "plants", "--port", "0") as running:
        (summary,) = tmp_path.glob("mlruns/1/*")
        with urlopen(f"{running.url}/api/2.0/mlflow/artifacts/list?run_id={summary.name}") as answer:
            listing = json.load(answer)
        assert listing["root_uri"].startswith(tmp_path.as_uri())
        assert {"model", "study.toml"} <= {each["path"] for each in listing["files"]}
        running.process.terminate()
        assert running.process.wait(30) == 0
    assert "Traceback" not in capfd.readouterr().err
    serving.listen(int(running.url.rpartition(":")[2])).close()


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_link_opens_on_the_leaderboard_and_leads_to_the_charts(plants, dashboard):
    from playwright.sync_api import expect, sync_playwright

    record = sweeps.load("plants", directory=plants).record
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 1300})
        page.goto(dashboard.link)
        names = page.get_by_role("link", name="trial ")
        expect(names).to_have_text([f"trial {trial.number}" for trial in record.ranking])
        for column in ("diagnosis", "dev_error", "train_error", "learning_rate"):
            expect(page.get_by_role("columnheader", name=column).first).to_be_visible()
        verdict = page.locator("[row-index='0'] [col-id='tags.`diagnosis`']")
        expect(verdict).to_have_text(Diagnosis(record).verdict(record.best).label)
        expect(page.get_by_placeholder("Ask a question")).to_be_hidden()

        def follow(title):
            page.goto(f"{dashboard.url}/{page.get_by_role('link', name=title).get_attribute('href')}")
            page.reload()

        first_chart = page.locator(".scatterlayer").first
        follow("Charts")
        scored = sum(trial.state != "diverged" for trial in record.trials)
        expect(first_chart.locator(".point")).to_have_count(scored)
        expect(page.locator(".parcoords").get_by_text("log10_lambda").first).to_be_visible()
        follow("Curves")
        expect(first_chart.locator(".js-line").first).to_be_attached()
        for curve in ("train_curve", "dev_curve"):
            legend = page.get_by_text(re.compile(rf"trial \d+ \({curve}\)"))
            expect(legend).to_have_text([f"trial {trial.number} ({curve})" for trial in record.ranking[:3]])
