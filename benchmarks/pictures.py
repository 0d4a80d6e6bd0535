"""Takes the manual's pictures of the dashboard and the report. It needs chromium on PATH.

python -m benchmarks.pictures
"""

import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import BrowserContext, sync_playwright

from benchmarks.common import SWEEPS, sweeps

ROOT = Path(__file__).resolve().parents[1]
STUDY = "breast_cancer"
DRAWING_MILLISECONDS = 3000


def dashboard(browser: BrowserContext, project: Path) -> bytes:
    command = [*SWEEPS, "dashboard", "--no-open", "--port", "0"]
    with subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE, text=True) as server:
        try:
            leaderboard = browser.new_page()
            leaderboard.goto(server.stdout.readline().strip())
            with browser.expect_page() as opened:
                leaderboard.get_by_role("link", name="Charts", exact=True).first.click()
            opened.value.locator(".scatterlayer .point").first.wait_for()
            opened.value.wait_for_timeout(DRAWING_MILLISECONDS)
            return opened.value.screenshot()
        finally:
            server.terminate()


def report(browser: BrowserContext, project: Path) -> bytes:
    page = browser.new_page()
    page.set_viewport_size({"width": 1100, "height": 1000})
    page.goto((project / "studies" / STUDY / "report.html").as_uri())
    page.wait_for_timeout(DRAWING_MILLISECONDS)
    return page.screenshot()


def main() -> None:
    with TemporaryDirectory() as project, sync_playwright() as playwright:
        sweeps(project, "run", ROOT / "studies" / f"{STUDY}.toml")
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        browser = chromium.new_context(viewport={"width": 1440, "height": 1100})
        for take in dashboard, report:
            (ROOT / "docs/images" / f"{take.__name__}.png").write_bytes(take(browser, Path(project)))


if __name__ == "__main__":
    main()
