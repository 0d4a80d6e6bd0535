import re
import shutil
import subprocess
import sys
from contextlib import chdir
from dataclasses import replace
from html import unescape

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import confusion_matrix

import sweeps
from sweeps.cli.report import report
from sweeps.diagnosis.verdict import VERDICT_NAMES, Diagnosis
from sweeps.formatting import format_number
from sweeps.model.build import select_members
from sweeps.report.html.axes import linear_axis
from sweeps.report.html.chart import Chart
from sweeps.report.html.page import report_page
from sweeps.report.html.plane import outputs_over
from sweeps.report.html.predictions import HeldOut, calibration_bins, confusion_counts, held_out
from sweeps.report.summary import leaderboard_rows
from sweeps.store.folder import StudyFolder
from sweeps.store.record import Trial
from sweeps.store.snapshot import load_snapshot

HOSTILE = "<img src=x onerror=alert(1)>"
LABELS = ["<b>", ">50K", '"&amp;' + "long" * 50]


def run(root, source, name, space, **options):
    space = {"width": 8, "depth": 1, "epochs": 10, "learning_rate": 0.05} | space
    options = {"preset": "plain", "sampler": "grid", "folds": 2, "workers": 1} | options
    record = sweeps.run(source, directory=root, name=name, space=space, **options).record
    folder = StudyFolder(root, name)
    data = load_snapshot(folder.data)
    return record, select_members(record, data, folder) if record.best else None


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("reports")


@pytest.fixture(scope="module")
def binary(root):
    space = {"learning_rate": {"low": 1e-3, "high": 0.1, "log": True}}
    return run(root, "builtin:moons", "moons", space, sampler="random", trials=12, prune=False, repeats=2)


@pytest.fixture(scope="module")
def regression(root):
    return run(root, "builtin:saddle", "saddle", {})


@pytest.fixture(scope="module")
def hostile(root):
    rng, y = np.random.default_rng(0), np.arange(150) % 3
    rows = pd.DataFrame({"</svg><b>": rng.normal(y), "z": rng.normal(y), HOSTILE: np.array(LABELS)[y]})
    rows.loc[::10, "z"] = np.nan
    return run(root, rows, HOSTILE, {"activation": ["relu", "tanh"]}, target=HOSTILE)


def words(page):
    return " ".join(unescape(re.sub(r"<style>.*?</style>|<[^>]*>", " ", page, flags=re.S)).split())


def figures(page):
    return re.findall("<h3>(.*?)</h3>", page)


def written(root, *arguments):
    with chdir(root):
        outcome = CliRunner().invoke(report, arguments, catch_exceptions=False)
    return (root / outcome.stdout.strip()).read_text(encoding="utf-8")


def test_the_page_opens_with_the_result_and_the_verdict(binary):
    record, result = binary[0], binary[0].result
    verdict = Diagnosis(record).verdict(record.best)
    opening = words(report_page(*binary)).split("The search")[0]
    assert "The final model beats guessing" in opening.split("Verdict")[0]
    low, high = map(format_number, result.interval)
    assert f"Expected error {format_number(result.expected_error)} 90%: {low} to {high}" in opening
    assert f"Test error {format_number(result.test_error)} 200 held-out rows" in opening
    assert f"{VERDICT_NAMES[verdict.label]}. {verdict.advice}" in opening


def test_each_task_gets_its_figures(binary, regression):
    shown = figures(report_page(*binary))
    assert shown[:2] == ["Progress", "Bias and variance"]
    assert shown[2].startswith(f"Trial {binary[0].best.number}:")
    assert {"Importance", *binary[0].setup.searched} <= set(shown)
    assert shown[-4:-1] == ["Confusion matrix", "Calibration", "Decision boundary"]
    assert figures(report_page(*regression))[-3:] == [
        "Residuals",
        "Fitted surface",
        "Residuals over the plane",
    ]


def test_the_leaderboard_lists_every_trial_from_the_best_down(binary):
    rows = re.findall(r"<tr class.*\n<td>(?:[=?] )?(\d+)<td>([^<]*)<td>([^<]*)", report_page(*binary))
    assert rows == [
        (str(t.number), format_number(t.train_error), format_number(t.dev_error)) for t in binary[0].ranking
    ]


@pytest.mark.parametrize("study", ["binary", "regression"])
def test_no_test_row_reaches_the_page(study, request):
    record, selection = request.getfixturevalue(study)
    data = selection.data
    numbers, y = data.features.numbers.copy(), data.y.copy()
    numbers[data.test], y[data.test] = 1e6, 1 - y[data.test]
    spoiled = replace(data, features=data.features._replace(numbers=numbers), y=y)
    assert report_page(record, replace(selection, data=spoiled)) == report_page(record, selection)


def test_the_confusion_matrix_counts_each_row_once_under_repeated_folds(binary):
    held = held_out(binary[1])
    _, counts = confusion_counts(held, 2)
    assert counts.sum() == 800
    assert counts.tolist() == confusion_matrix(held.y, held.outputs[:, 0] > 0).tolist()


def test_of_many_classes_the_most_mistaken_are_shown():
    y = np.arange(100).repeat(3)
    predicted = np.where(y >= 88, y - 1, y)
    shown, counts = confusion_counts(HeldOut(np.arange(300), None, y, None, predicted), 100)
    assert shown.tolist() == list(range(88, 100))
    assert counts.tolist() == (3 * np.eye(12, 13, -1) + 3 * np.eye(12, 13, 12)).tolist()


def test_calibration_by_hand():
    p, y = np.array([0.15] * 10 + [0.92, 0.98]), np.array([1] * 2 + [0] * 8 + [1, 0])
    weights = np.array([1.0] * 10 + [3, 1])
    low, high = calibration_bins(HeldOut(np.arange(12), np.log(p / (1 - p))[:, None], y, weights, None))
    assert (*low[:3], *low.interval) == pytest.approx((10, 0.15, 0.2, 0.0567, 0.5098), abs=1e-4)
    assert high[:3] == pytest.approx((2, 0.935, 0.75))


def test_the_surface_is_the_models_and_the_right_way_up(regression):
    data, model = regression[1].data, regression[1].ensemble()
    x, y = linear_axis("", -2, 1), linear_axis("", 0, 2)
    surface = outputs_over(Chart(x, y), regression[1].model(model))
    corners = np.array([[x.low, y.high], [x.high, y.high], [x.low, y.low]])
    expected = model.outputs(data.features.take(slice(3))._replace(numbers=corners))
    assert surface[[0, 0, -1], [0, -1, 0]] == pytest.approx(expected, abs=1e-4)


def test_two_thousand_trials_stay_under_five_megabytes(binary):
    record, selection = binary
    trials = tuple(record.trials[n % 12].model_copy(update={"number": n}) for n in range(2000))
    page = report_page(record.changed(trials=trials), selection)
    assert page.count("<tr class") == 2000
    assert len(page.encode()) < 5_000_000


def test_gaps_in_trial_numbers_and_a_failed_trial(binary):
    record, selection = binary
    trials = [trial.model_copy(update={"number": 5 + 3 * trial.number}) for trial in record.trials]
    trials.append(Trial(number=70, state="failed", params=record.best.params, failure="its worker died"))
    record = record.changed(trials=tuple(trials))
    page, rows = report_page(record, selection), leaderboard_rows(record)
    assert "1 failed" in words(page) and "trial 70: failed" in page and "of trials 0 to 70" in page
    assert [row["number"] for row in rows] == [*(trial.number for trial in record.ranking), 70]
    assert (rows[-1]["diagnosis"], rows[-1]["dev_error"]) == ("failed", None)


def test_a_study_without_trials(binary):
    record, _ = binary
    assert "No trial has finished" in report_page(record.changed(trials=(), results=()), None)


def test_the_command_writes_beside_the_study_or_where_told(root, binary):
    page = written(root, "moons")
    assert page == StudyFolder(root, "moons").report.read_text(encoding="utf-8") == report_page(*binary)
    assert written(root, "moons", "--out", "new/page.html") == page


def test_the_command_on_an_interrupted_study(root, binary, monkeypatch):
    interrupted = StudyFolder(root, "moons"), binary[0].changed(results=())
    monkeypatch.setattr("sweeps.cli.common.open_study", lambda *_: interrupted)
    page = written(root, "moons", "--out", "interrupted.html")
    assert "was interrupted" in page
    assert "Test error" not in page
    assert "Confusion matrix" in figures(page) and "Importance" not in figures(page)


def test_the_command_when_every_trial_diverged(root):
    run(root, "builtin:saddle", "wild", {"optimizer": "sgd", "learning_rate": [1e4, 1e5]})
    text = words(written(root, "wild"))
    assert "2 diverged" in text
    assert "Verdict on the last trial: diverged" in text


def test_the_page_imports_no_heavy_library():
    code = "import sys, sweeps.report.html.page; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"matplotlib", "scipy", "sklearn", "optuna", "mlflow"} & set(loaded.split())


def test_in_chromium_text_stays_text_and_nothing_is_fetched(tmp_path, hostile):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    file, requests, complaints = tmp_path / "report.html", [], []
    file.write_text(report_page(*hostile), encoding="utf-8")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))  # such as a NaN in a chart
        page.goto(file.as_uri())
        assert page.inner_text("h1") == page.inner_text("header strong") == HOSTILE
        assert sorted(page.locator("figure:has-text('Decision boundary') li").all_text_contents()) == sorted(
            LABELS
        )
        assert page.locator("script, img, b:not(.scores b), [href], [src]").count() == 0
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") == width
            assert all(chart.bounding_box()["width"] > 250 for chart in page.locator(".chart").all())
    assert (requests, complaints) == ([file.as_uri()], [])
