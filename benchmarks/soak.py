"""Kills studies at random instants, and checks that each ends as an unbroken one does.

python -m benchmarks.soak --kills 200
"""

import argparse
import json
import random
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil

from benchmarks.common import SWEEPS, sweeps

TRIALS = 16
STUDY = f"""
[data]
path = "builtin:moons"
[search]
trials = {TRIALS}
workers = 2
parallel_trials = 3
[space]
width = {{ low = 8, high = 200, log = true }}
depth = {{ low = 1, high = 2 }}
epochs = 3
"""
RUN = ["run", "soak.toml", "--json"]


def outcome(folder: Path) -> dict[str, Any]:
    """All that must not depend on the kills."""
    summary = json.loads(sweeps(folder, *RUN)[1])
    with np.load(folder / "studies/soak/model.npz") as model:
        arrays = {name: model[name].tobytes() for name in model if name != "description"}
    with closing(sqlite3.connect(folder / "mlruns/mlflow.db")) as store:
        tags = store.execute("SELECT value FROM tags WHERE key = 'trial' ORDER BY 1").fetchall()
        runs = store.execute("SELECT count(*), sum(status = 'RUNNING') FROM runs").fetchall()
    assert sorted(int(tag) for (tag,) in tags) == list(range(TRIALS)) and runs == [(TRIALS + 1, 0)]
    files = sorted(path.relative_to(folder).as_posix() for path in (folder / "studies").rglob("*"))
    return {"summary": summary, "model": arrays, "files": files}


def killed_after(folder: Path, seconds: float) -> bool:
    process = subprocess.Popen([*SWEEPS, *RUN], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    try:
        _, errors = process.communicate(timeout=seconds)
    except subprocess.TimeoutExpired:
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


def soak(kills: int, seed: int) -> int:
    """Returns the number of studies that were killed and finished."""
    rng, studies = random.Random(seed), 0
    with TemporaryDirectory() as scratch:

        def new_folder(name: str) -> Path:
            Path(scratch, name).mkdir()
            Path(scratch, name, "soak.toml").write_text(STUDY)
            return Path(scratch, name)

        unbroken = outcome(new_folder("unbroken"))
        seconds, _ = sweeps(new_folder("timed"), *RUN)
        while kills > 0:
            folder = new_folder(str(studies := studies + 1))
            while kills > 0 and killed_after(folder, rng.uniform(0.15, 1) * seconds):
                kills -= 1
            assert outcome(folder) == unbroken, f"study {studies} differs from the unbroken one"
    return studies


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    print(f"{args.kills} kills over {soak(args.kills, args.seed)} studies: all equal the unbroken study.")
