import json
import re
import shutil
from contextlib import chdir
from html import unescape

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
from click.testing import CliRunner
from playwright.sync_api import sync_playwright
from sklearn.metrics import confusion_matrix

import sweeps
from sweeps.cli.report import report
from sweeps.diagnosis.verdict import Diagnosis
from sweeps.formatting import format_number
from sweeps.report.html.page import write_report
from sweeps.report.html.plane import outputs_over
from sweeps.report.html.predictions import HeldOut, calibration_bins, confusion_counts
from sweeps.store.folder import StudyFolder
from sweeps.store.record import Trial

HOSTILE = "<img src=x onerror=alert(1)>"
LABELS = ["<b>$x$</script>", "北海道札幌市中央区のとても長い地域名" * 3, '"&amp;' + "LONG" * 40]
COLUMN = '<a href="x">年間購入金額</a>（税込み、円単位、過去十二か月の合計）'


def run(root, source, name, space, **options):
    space = {"width": 8, "depth": 1, "epochs": 10, "learning_rate": 0.05} | space
    options = {"preset": "plain", "sampler": "grid", "folds": 2, "workers": 1, "track": False} | options
    return sweeps.run(source, directory=root, name=name, space=space, **options)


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
    rng, y = np.random.default_rng(0), np.arange(450) % 3
    rows = pd.DataFrame(
        {"</svg><b>": rng.normal(y), COLUMN: np.array(LABELS)[(y + rng.integers(2, size=450)) % 3]}
    )
    return run(
        root,
        rows.assign(**{HOSTILE: np.array(LABELS)[y]}),
        HOSTILE,
        {"activation": ["relu", "tanh"]},
        target=HOSTILE,
    )


@pytest.fixture
def page_of(root, tmp_path):
    def page(study, **changes):
        write_report(StudyFolder(root, study.name), study.record.changed(**changes), tmp_path / "page.html")
        return (tmp_path / "page.html").read_text(encoding="utf-8")

    return page


def words(page):
    return " ".join(unescape(re.sub(r"<(style|script).*?</\1>|<[^>]*>", " ", page, flags=re.S)).split())


def figures(page):
    """Each one's traces by its title. plotly checks that they are valid."""
    found = re.findall(r'<figure>\s*<h3>(.*?)</h3>.*?json">(.*?)</script>', page, re.S)
    return {unescape(title): go.Figure(*json.loads(source)).data for title, source in found}


def written(root, *arguments):
    with chdir(root):
        outcome = CliRunner().invoke(report, arguments, catch_exceptions=False)
    return (root / outcome.stdout.strip()).read_text(encoding="utf-8")


def test_the_page_opens_with_the_answers(binary, page_of):
    record, result = binary.record, binary.record.result
    opening, (low, high) = (
        words(page_of(binary)).split("How well it predicts")[0],
        map(format_number, result.interval),
    )
    assert f"{result.metrics['accuracy']:.1%} of rows are predicted correctly" in opening
    assert (
        f"{format_number(result.expected_error)} is the log-loss" in opening
        and f"{low} and {high}" in opening
    )
    assert f"On 200 test rows that chose nothing, it was {format_number(result.test_error)}" in opening
    assert "beats guessing" in opening and Diagnosis(record).verdict(record.best).remedy in opening
    assert re.search(
        r"What drives it\? x2 : P\('1'\) falls", opening
    ) and "trial" not in opening.lower().replace("trials", "")


def test_a_run_that_is_out_of_time_leaves_the_columns_to_the_report_command(root, monkeypatch):
    monkeypatch.setattr("sweeps.search.final_training.MIN_EXPLANATION_SECONDS", 1000)
    study = run(root, "builtin:moons", "late", {}, time=60)
    page = words(StudyFolder(root, "late").report.read_text(encoding="utf-8"))
    assert study.version == 1 and "sweeps report late adds it" in page and "Which columns" not in page
    assert re.search(r"What drives it\? x2 .* Which columns matter", words(written(root, "late")))


def test_each_task_gets_its_figures_and_none_is_of_a_key_that_never_varied(binary, regression, page_of):
    shown = figures(page_of(binary))
    assert {
        "Confusion matrix",
        "Decision boundary",
        "Importance",
        "x1",
        "What each cut-off does",
    } <= shown.keys()
    assert {"Progress", "Train against dev error", "learning_rate", "lambda", "dropout"} <= shown.keys()
    same = [
        each.model_copy(update={"params": each.params | {"dropout": 0.1}}) for each in binary.record.trials
    ]
    same = [Trial(**each.model_dump(exclude={"recipe"})) for each in same]
    assert not {"width", "dropout"} & figures(page_of(binary, trials=same)).keys()
    assert {"Residuals", "Fitted surface", "Coverage"} <= figures(page_of(regression)).keys()


def test_a_lucky_pruned_trial_is_never_shown_with_a_score(binary, page_of):
    record = binary.record
    scores = dict.fromkeys(("train_scores", "dev_scores", "calibrated_scores"), (0.00123,))
    lucky = Trial(number=20, position=12, state="pruned", params=record.best.params, **scores)
    failed = Trial(
        number=70, position=13, state="failed", params=record.best.params, failure="its worker died"
    )
    page = page_of(binary, trials=(*record.trials, lucky, failed))
    assert "0.00123" not in page.partition("<script>")[0]
    assert "trial 20: pruned after 1 of 4 folds" in words(
        page
    ) and "trial 70: failed: its worker died" in words(page)
    rows = re.findall(
        r'<tr><td class="words">(\d+)[ =?]*<td>[^<]*<td>([^<]*)', page.partition("Leaderboard")[2]
    )
    assert rows == [(str(trial.number), format_number(trial.dev_error)) for trial in record.ranking]


def test_the_confusion_matrix_counts_each_dev_row_once_under_repeated_folds(binary, page_of):
    dev = binary.out_of_fold("y").iloc[binary._version.training.dev_rows]
    [cells] = figures(page_of(binary))["Confusion matrix"]
    assert (
        np.array(cells.text, int).tolist() == confusion_matrix(dev.y, dev.prediction).tolist()
        and len(dev) == 800
    )


def test_of_many_classes_the_most_mistaken_are_shown():
    y = np.arange(100).repeat(3)
    shown, counts = confusion_counts(HeldOut(np.arange(300), None, y, None, np.where(y >= 80, y - 1, y)), 100)
    assert shown.tolist() == list(range(80, 100))
    assert counts.tolist() == (3 * np.eye(20, 21, -1) + 3 * np.eye(20, 21, 20)).tolist()


def test_calibration_by_hand():
    p, y = np.array([0.15] * 10 + [0.92, 0.98]), np.array([1] * 2 + [0] * 8 + [1, 0])
    weights = np.array([1.0] * 10 + [3, 1])
    low, high = calibration_bins(HeldOut(np.arange(12), np.log(p / (1 - p))[:, None], y, weights, None), 1)
    assert (*low[:3], *low.interval) == pytest.approx((10, 0.15, 0.2, 0.0567, 0.5098), abs=1e-4)
    assert high[:3] == pytest.approx((2, 0.935, 0.75))


def test_the_surface_is_the_models_and_the_right_way_up(regression):
    xs, ys, outputs = outputs_over(regression.model, np.array([-1, 0]), np.array([0.5, 1]))
    corners = np.array([[xs[0], ys[-1]], [xs[-1], ys[0]]])
    assert outputs[[-1, 0], [0, -1], 0] == pytest.approx(regression.predict(corners).prediction, abs=1e-4)


def test_two_thousand_trials_stay_under_eight_megabytes(binary, page_of):
    trials = binary.record.trials
    page = page_of(binary, trials=[trials[n % 12].model_copy(update={"number": n}) for n in range(2000)])
    assert page.count('<tr class="settings">') == 2000 and len(page.encode()) < 8_000_000


def test_later_analyses_and_versions_reach_the_page(root):
    rng = np.random.default_rng(0)
    rows = (
        pd.DataFrame(rng.normal(size=(600, 3)))
        .add_prefix("x")
        .assign(y=lambda rows: rows.x0 + rng.normal(size=600))
    )
    study = run(root, rows[:300], "monthly", {}, target="y")
    assert "quick estimate" in written(root, "monthly")
    study.explain(), study.evaluate(rows[300:].assign(x2=5)), study.refit(rows, workers=1)
    first, latest = words(written(root, "monthly@1", "--out", "first.html")), words(written(root, "monthly"))
    assert (
        "quick estimate" not in first
        and "learned from 300 rows" in first
        and "learned from 600 rows" in latest
    )
    assert "a refit on 600 rows" in latest and "drift in x2" in latest


def test_the_command_writes_beside_the_study_or_where_told(root, binary):
    page = StudyFolder(root, "moons").report.read_text(encoding="utf-8")
    assert page == written(root, "moons") == written(root, "moons", "--out", "new/page.html")


def test_a_study_that_is_still_running_or_has_no_model(root, binary, page_of):
    page = page_of(binary, results=())
    assert "still running" in page and "test rows that" not in words(page)
    assert {"Confusion matrix", "Importance"} <= figures(page).keys()
    assert "No trial has finished" in page_of(binary, trials=(), results=())
    with pytest.warns(UserWarning, match="no model"):
        run(root, "builtin:saddle", "wild", {"optimizer": "sgd", "learning_rate": [1e4, 1e5]})
    assert re.search("no model.*[Ll]ower learning_rate.*2 diverged", words(written(root, "wild")))


FAULTS = """() => [...document.querySelectorAll(".chart")].flatMap(chart => {
    const texts = [...chart.querySelectorAll("text")].filter(text => text.textContent);
    const frame = chart.getBoundingClientRect(), boxes = texts.map(text => text.getBoundingClientRect());
    const overlap = (a, b) =>
        a.left + 1 < b.right && b.left + 1 < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
    const isCut = box => box.left < frame.left - 1 || box.right > frame.right + 1 || box.top < frame.top - 1;
    const isFaulty = k => isCut(boxes[k]) || boxes.slice(k + 1).some(other => overlap(boxes[k], other));
    return texts.filter((_, k) => isFaulty(k)).map(text => chart.ariaLabel + ": " + text.textContent);
})"""


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_in_chromium_text_stays_text_and_fits_and_nothing_is_fetched(root, hostile):
    file, requests, complaints = StudyFolder(root, HOSTILE).report, [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for width, scheme in ((390, "dark"), (1280, "light")):
            page = browser.new_page(
                offline=True, viewport={"width": width, "height": 800}, color_scheme=scheme
            )
            page.on("request", lambda request: requests.append(request.url))
            page.on("console", lambda message: complaints.append(message.text))
            page.on("pageerror", complaints.append)
            page.goto(file.as_uri())
            assert page.locator(".chart:has(.main-svg)").count() == page.locator("figure").count() > 6
            assert page.inner_text("h1") == page.inner_text("header strong") == HOSTILE
            assert page.locator("img, a, b:not(.answers b)").count() == 0
            assert (page.evaluate("document.documentElement.scrollWidth"), page.evaluate(FAULTS)) == (
                width,
                [],
            )
        bars = page.locator("figure:has(h3:text-is('Importance')) .annotation text").all_text_contents()
        assert {each.replace(" ", "") for each in bars} == {COLUMN.replace(" ", ""), "</svg><b>"}

        progress = page.locator("figure:has(h3:text-is('Progress'))")
        progress.locator(".point").last.hover(force=True)
        assert f"trial {hostile.record.best.number}:" in progress.locator(".hovertext").text_content()
        page.emulate_media(media="print")
        page.set_viewport_size({"width": 688, "height": 1000})  # A4 within its margins
        assert page.evaluate("document.documentElement.scrollWidth") == 688
    assert (set(requests), complaints) == ({file.as_uri()}, [])
