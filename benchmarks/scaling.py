"""What the coordinator costs, and what a second worker gives.

python -m benchmarks.scaling [coordinator] [workers] [many-workers]
"""

import sys
import time
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

import sweeps as api
from benchmarks.common import sweeps
from benchmarks.latency import table
from sweeps.search import coordinator as loop

TINY = {"width": {"low": 2, "high": 8}, "depth": 1, "epochs": 1}


def coordinator(folder: Path) -> None:
    """All that the coordinator does between two waits counts as holding the workers up."""
    busy: dict[int, float] = defaultdict(float)
    woke, stored, wait, add = [time.perf_counter()], [0], loop.wait, loop.Recorder.add

    def timed_wait(*args: object) -> object:
        busy[stored[0]] += time.perf_counter() - woke[0]
        done = wait(*args)
        woke[0] = time.perf_counter()
        return done

    def counted_add(*args: object) -> None:
        add(*args)
        stored[0] += 1

    with patch.object(loop, "wait", timed_wait), patch.object(loop.Recorder, "add", counted_add):
        api.run("builtin:moons", directory=folder, preset="plain", space=TINY, trials=2000, workers=1)
    for first, last in ((50, 150), (1850, 2000)):
        each = sum(busy[trial] for trial in range(first, last)) / (last - first)
        print(f"coordinator, trials {first} to {last}: {1000 * each:.1f} ms a trial")
    print(f"2,000 trials, resumed with nothing to do: {sweeps(folder, 'run', 'moons')[0]:.1f} s")
    print(
        f"2,000 trials, one more and a new model: {sweeps(folder, 'run', 'moons', '--trials', 2001)[0]:.1f} s"
    )
    print(f"2,000 trials, show: {sweeps(folder, 'show', 'moons')[0]:.1f} s")
    seconds, _ = sweeps(folder, "report", "moons")
    size = (folder / "studies/moons/report.html").stat().st_size
    print(f"2,000 trials, report: {seconds:.1f} s, {size / 1e6:.1f} MB")


def workers(folder: Path) -> None:
    table(10_000, 12).to_csv(folder / "t.csv", index=False)
    (folder / "t.toml").write_text(
        '[data]\npath = "t.csv"\ntarget = "y"\n[search]\ntrials = 30\nparallel_trials = 6\n'
    )
    one, two = (
        sweeps(folder, "run", "t.toml", "--name", f"w{count}", "--workers", count)[0] for count in (1, 2)
    )
    print(f"the same TPE study: one worker {one:.1f} s, two {two:.1f} s, {one / two:.2f}x")


def many_workers(folder: Path, count: int = 16) -> None:
    """A default study. With fewer cores than workers, tasks are slower but keep their order."""
    table(5000, 12).to_csv(folder / "t.csv", index=False)
    tasks: list[tuple[float, int]] = []  # at each wait, the time and the number of tasks handed out
    wait = loop.wait

    def counted_wait(futures: list[object], *args: object) -> object:
        tasks.append((time.perf_counter(), len(futures)))
        return wait(futures, *args)

    with patch.object(loop, "wait", counted_wait):
        record = api.run(folder / "t.csv", target="y", directory=folder, workers=count).record
    times, counts = np.array(tasks).T
    busy = np.average(counts[:-1].clip(0, count), weights=np.diff(times)) / count
    informed = [
        each
        for each in record.trials
        if each.origin == "sampled" and each.number >= record.setup.parallel_trials
    ]
    print(
        f"{count} workers: {busy:.0%} busy; {len(informed)} of {len(record.trials)} recipes depend on results"
    )


PARTS = {"coordinator": coordinator, "workers": workers, "many-workers": many_workers}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        with TemporaryDirectory() as scratch:
            PARTS[part](Path(scratch))
