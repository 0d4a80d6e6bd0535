"""Kills runs, and checks that each study still ends as an unbroken one does.

    python -m benchmarks.soak --kills 200

Half of the studies are new, and half were stored in format 1 and are extended. A kill comes at a random
instant, or is aimed: it follows the first file of the final write or of the migration by a few milliseconds.
"""

import argparse
import json
import random
import shutil
import signal
import sqlite3
import subprocess
import time
from collections import Counter
from contextlib import closing
from functools import cache
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil

from benchmarks.common import SWEEPS, sweeps

TRIALS = 12
OLD_PROJECT = Path(__file__).parents[1] / "tests/fixtures/format1-plants"
NEW_STUDY = """
[data]
path = "builtin:moons"
[search]
parallel_trials = 3
[space]
width = { low = 8, high = 200, log = true }
depth = { low = 1, high = 2 }
epochs = 3
"""
RUN = ["run", "plants.toml", "--trials", str(TRIALS), "--workers", "2", "--json"]
MAX_AIMED_DELAY = 0.03  # seconds


def new_project(path: Path, is_old: bool) -> Path:
    if is_old:
        return shutil.copytree(OLD_PROJECT, path)
    path.mkdir()
    (path / "plants.toml").write_text(NEW_STUDY)
    return path


def outcome(project: Path) -> dict[str, Any]:
    """All that must not depend on the kills."""
    summary, arrays = json.loads(sweeps(project, *RUN)[1]), {}
    for path in (project / "studies/plants").glob("model*/*.npz"):
        with np.load(path) as model:
            arrays[path.name] = {name: model[name].tobytes() for name in model if name != "metadata"}
    with closing(sqlite3.connect(project / "mlruns/mlflow.db")) as store:
        tags = store.execute("SELECT value FROM tags WHERE key = 'trial'").fetchall()
        runs = store.execute("SELECT count(*), sum(status = 'RUNNING') FROM runs").fetchall()
    assert sorted(int(tag) for (tag,) in tags) == list(range(TRIALS)) and runs == [(TRIALS + 1, 0)]
    files = sorted(path.relative_to(project).as_posix() for path in (project / "studies").rglob("*"))
    return {"summary": summary, "models": arrays, "files": files}


def phase(project: Path, is_old: bool) -> str:
    """What a killed run was doing, as far as its files show."""
    folder = project / "studies/plants"
    if not (folder / "study.db").exists():
        return "start"
    copy = project / "inspected"  # reading the original would tidy up after the kill
    copy.mkdir(exist_ok=True)
    for name in ("study.db", "study.db-wal"):
        (copy / name).write_bytes((folder / name).read_bytes() if (folder / name).exists() else b"")
    with closing(sqlite3.connect(copy / "study.db")) as database:
        stored = {
            key: json.loads(value)
            for key, value in database.execute("SELECT key, value_json FROM study_user_attributes")
        }
        (trials,) = database.execute("SELECT count(*) FROM trials").fetchone()
    if stored["setup"]["format"] == 1 or not (folder / "nn-sweeps.json").exists():
        return "migration" if (folder / "models").exists() else "start"
    if len(stored.get("results", ())) > is_old:
        return "tracking"
    return "final write" if trials == TRIALS and len(list(folder.glob("models/*"))) > is_old else "search"


def run_until_killed(project: Path, delay: float, aimed: bool) -> bool:
    """Whether the kill came before the run ended."""
    models = project / "studies/plants/models"
    known = set(models.glob("*"))
    process = subprocess.Popen(
        [*SWEEPS, *RUN], cwd=project, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    while aimed and process.poll() is None and set(models.glob("*")) <= known:
        time.sleep(0.0005)
    try:
        _, errors = process.communicate(timeout=delay)
    except subprocess.TimeoutExpired:
        process.send_signal(signal.SIGSTOP)  # listing the children takes longer than a write
        if process.returncode == 0:  # it ended this very moment
            return False
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        process.communicate(timeout=30)  # workers hold its stderr open for as long as they live
        time.sleep(0.05)
        assert not any(map(is_alive, children)), "a worker outlived its coordinator"
        return True
    assert process.returncode == 0, errors.decode()
    return False


def is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.cmdline())  # empty once it has begun to exit
    except psutil.NoSuchProcess:
        return False


def soak(kills: int, seed: int) -> Counter[str]:
    """Returns how many kills fell in each phase of a run."""
    rng, phases = random.Random(seed), Counter[str]()
    with TemporaryDirectory() as scratch:

        @cache
        def unbroken(is_old: bool) -> tuple[dict[str, Any], float]:
            """The outcome, and the seconds that it took."""
            start, project = time.perf_counter(), new_project(Path(scratch, f"unbroken{is_old}"), is_old)
            return outcome(project), time.perf_counter() - start

        for number, is_old in enumerate(cycle((False, True))):
            if phases.total() == kills:
                return phases
            project, (expected, seconds) = new_project(Path(scratch, str(number)), is_old), unbroken(is_old)
            for _ in range(min(kills - phases.total(), 4)):
                aimed = rng.random() < 0.5
                delay = MAX_AIMED_DELAY * rng.random() ** 2 if aimed else rng.uniform(0.15, 1) * seconds
                if not run_until_killed(project, delay, aimed):
                    break
                phases[phase(project, is_old)] += 1
            assert outcome(project) == expected, f"study {number} differs from the unbroken one"
    return phases


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    print(f"Every study equals the unbroken one. Kills by phase: {dict(soak(args.kills, args.seed))}")
