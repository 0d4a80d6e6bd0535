"""Running the installed command and timing it."""

import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

SWEEPS = [sys.executable, "-m", "sweeps"]


def timed(command: Sequence[object], folder: str | Path) -> tuple[float, str]:
    """Wall seconds of a whole process, and its stdout."""
    start = time.perf_counter()
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return time.perf_counter() - start, done.stdout


def sweeps(folder: str | Path, *args: object) -> tuple[float, str]:
    return timed([*SWEEPS, *args], folder)
