"""Times each way into the product, on generated tables of awkward sizes.

python -m benchmarks.latency [start-up] [commands] [shapes] [million] [text] [peak]
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median
from string import ascii_lowercase
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil

import sweeps as api
from benchmarks.common import SWEEPS, sweeps, timed
from nncore import Examples, Layout, train
from nncore.architecture import Architecture
from sweeps.config.presets import TableShape, tuned
from sweeps.config.space import make_recipe, nearest_point
from sweeps.data.new_rows import read_new_rows


def table(rows: int, columns: int, classes: int = 2, levels: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    x = rng.standard_normal((rows, columns), np.float32).round(3)
    logits = np.tanh(x[:, :8] @ rng.normal(size=(min(columns, 8), 16))) @ rng.normal(size=(16, classes))
    frame = pd.DataFrame(x).add_prefix("x")
    if levels:
        codes = rng.integers(levels, size=rows)
        frame["shop"] = [f"s{code}" for code in codes]
        logits += rng.normal(0, 2, (levels, classes))[codes]
    return frame.assign(y=[f"c{label}" for label in (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)])


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def matrix_peak() -> float:
    """One core's float32 operations per second."""
    a = np.random.default_rng(0).random((1024, 1024), np.float32)
    return 2 * 1024**3 / min(seconds_of(lambda: a @ a) for _ in range(20))


def until_first_trial() -> float:
    with TemporaryDirectory() as folder:
        start = time.perf_counter()
        with subprocess.Popen(
            [*SWEEPS, "run", "builtin:digits"], cwd=folder, stderr=subprocess.PIPE
        ) as process:
            next(line for line in process.stderr if line.startswith(b"trial 0"))
            process.terminate()
            return time.perf_counter() - start


def start_up(folder: Path) -> None:
    table(5000, 20).to_csv(folder / "t.csv", index=False)
    table(1000, 20).to_csv(folder / "new.csv", index=False)
    sweeps(folder, "run", "t.csv", "--target", "y", "--trials", 20)
    commands = {
        "import mlflow": lambda: timed([sys.executable, "-c", "import mlflow"], folder)[0],
        "--help": lambda: sweeps(folder, "--help")[0],
        "show, 20 trials": lambda: sweeps(folder, "show", "t")[0],
        "predict, 1,000 rows": lambda: sweeps(folder, "predict", "t", "new.csv", "--out", "out.csv")[0],
        "first trial on digits": until_first_trial,
    }
    times = {name: median(command() for _ in range(3)) for name, command in commands.items()}
    for name, seconds in times.items():
        print(f"{name}: {seconds:.2f} s, {seconds / times['import mlflow']:.2f} of import mlflow")
    print(f"make sweep: {sweeps(folder, 'run', Path('studies/digits.toml').resolve())[0]:.1f} s")


def commands(folder: Path) -> None:
    """Each command as a whole process, and then the same call from Python."""
    times = {}
    for rows, columns in (1000, 10), (10_000, 50), (200_000, 30):
        (here := folder / str(rows)).mkdir()
        frame = table(2 * rows, columns, levels=30)
        old, new = frame[:rows], frame[rows:]
        old.to_csv(here / "t.csv", index=False)
        new.to_csv(here / "new.csv", index=False)
        sweeps(here, "run", "t.csv", "--target", "y", "--time", 20)
        sweeps(here, "run", "--from", "t", "--name", "u", "--ignore", "x0", "--time", 10)
        study, other = (api.load(name, directory=here) for name in "tu")
        first, second = (trial.number for trial in study.record.ranking[:2])
        calls = {
            "inspect t.csv --target y": None,
            "init t.csv --target y --out v.toml": None,
            "list": None,
            "show t": study.summary,
            "show t --trial {first}": partial(study.trial, first),
            "compare t {first} {second}": partial(study.compare_trials, first, second),
            "compare t u": partial(study.compare, other),
            "predict t new.csv --out out.csv": partial(study.predict, new),
            "predict t new.csv --cost 5:1 --out out.csv": partial(study.predict, new, cost=(5, 1)),
            "predict t new.csv --reasons 3 --out out.csv": partial(study.predict, new, reasons=3),
            "export t --predictions --out out.csv": study.out_of_fold,
            "explain t": None,  # a second call would find the stored result
            "explain t new.csv": partial(study.explain, new),
            "evaluate t new.csv": partial(study.evaluate, new),
            "report t": None,
            "register t model": partial(other.register, "model"),
            "sync t": study.sync,
            "diagnose t": None,
            "try t --set dropout=0.25": None,
            "refit t new.csv": None,
            "rename t w": None,
            "delete w --yes": None,
        }
        for command, call in calls.items():
            found = times.setdefault(command, {})
            found[f"{rows:,} × {columns}", "command"] = sweeps(
                here, *command.format(first=first, second=second).split()
            )[0]
            found[f"{rows:,} × {columns}", "Python"] = seconds_of(call) if call else np.nan
    print(pd.DataFrame(times).T.round(2).to_string(na_rep=""))


def shapes(folder: Path) -> None:
    tables = {
        "200 rows": table(200, 10),
        "2,000 columns": table(5000, 2000),
        "100 classes": table(30_000, 20, classes=100),
        "50,000 categories": table(300_000, 10, levels=50_000),
    }
    for name, frame in tables.items():
        frame.to_csv(folder / f"{name}.csv", index=False)
        read = sweeps(folder, "inspect", f"{name}.csv", "--target", "y")[0]
        run = sweeps(folder, "run", f"{name}.csv", "--target", "y", "--time", 30)[0]
        predict = sweeps(folder, "predict", name, f"{name}.csv", "--out", "out.csv")[0]
        study = api.load(name, directory=folder).summary()
        errors = f"test {study['test_error']:.3f}, constant {study['constant_error']:.3f}"
        times = f"inspect {read:.1f} s, run --time 30 {run:.1f} s, predict all {predict:.1f} s"
        print(f"{name}: {times}; {study['trial_count']} trials, {errors}")


def compare_with_a_tenth(frame: pd.DataFrame, folder: Path) -> None:
    """The time to train for a fixed number of epochs, and to predict all rows."""
    times = {}
    for name, rows in ("tenth", frame[: len(frame) // 10]), ("large", frame):
        rows.to_csv(folder / f"{name}.csv", index=False)
        study = f'[data]\npath = "{name}.csv"\ntarget = "y"\n[validation]\nfolds = 1\n[space]\nepochs = 2\n'
        (folder / f"{name}.toml").write_text(study)
        times["run", name] = sweeps(folder, "run", f"{name}.toml", "--trials", 2)[0]
        times["predict", name] = sweeps(folder, "predict", name, f"{name}.csv", "--out", "out.csv")[0]
    for command in "run", "predict":
        large, tenth = times[command, "large"], times[command, "tenth"]
        print(f"{command}, ten times the rows: {large:.1f} s against {tenth:.1f} s, {large / tenth:.1f}x")


def million(folder: Path) -> None:
    compare_with_a_tenth(table(1_000_000, 50), folder)
    command = [*SWEEPS, "run", "large.csv", "--target", "y", "--time", "60", "--name", "minute"]
    start, most = time.perf_counter(), 0
    process = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):  # shared pages count once, in the proportional set size
            most = max(most, sum(each.memory_full_info().pss for each in (process, *process.children(True))))
        time.sleep(0.2)
    print(f"run --time 60: {time.perf_counter() - start:.1f} s, {most / 1e9:.2f} GB over all processes")

    model = api.load("minute", directory=folder).model
    chunks = [features for features, _ in read_new_rows(folder / "large.csv", model.metadata.table)]
    seconds = seconds_of(lambda: [model.ensemble.outputs(chunk) for chunk in chunks])
    share = (
        2e6
        * sum(weights.size for weights in model.ensemble.weights)
        / seconds
        / (os.cpu_count() * matrix_peak())
    )
    whole = sweeps(folder, "predict", "minute", "large.csv", "--out", "out.csv")[0]
    print(
        f"predict: {whole:.1f} s in all, {seconds:.1f} s after reading, {share:.0%} of all cores' matrix peak"
    )


def text(folder: Path) -> None:
    """Reviews of 40 words, drawn by Zipf's law from 50,000."""
    rng, rows = np.random.default_rng(0), 100_000
    vocabulary = np.array(
        ["".join(rng.choice(list(ascii_lowercase), rng.integers(3, 10))) for _ in range(50_000)]
    )
    words = (rng.zipf(1.2, (rows, 40)) - 1) % len(vocabulary)
    scores = rng.normal(size=len(vocabulary))[words].mean(axis=1)
    frame = pd.DataFrame({"review": map(" ".join, vocabulary[words]), "y": scores + rng.normal(0, 0.1, rows)})
    compare_with_a_tenth(frame, folder)


def peak(folder: Path) -> None:
    """Counts the forward and backward products alone as work, and not the optimizer's own."""
    rng, size = np.random.default_rng(0), TableShape(rows=50_000, numbers=16, is_image=False)
    preset, layout = tuned(size), Layout(size.numbers)
    x = rng.standard_normal((size.rows, size.numbers), np.float32)
    recipe = make_recipe(
        nearest_point(preset.space, preset.typical) | {"width": 256, "depth": 3, "epochs": 4}
    )
    examples = Examples(x, x[:, 0] * x[:, 1], layout)
    work = 6 * Architecture(recipe, layout).size * size.rows * recipe.epochs
    share = median(work / seconds_of(lambda: train(recipe, [examples])) / matrix_peak() for _ in range(3))
    print(f"training 3×256 with the tuned preset: {share:.0%} of the matrix peak")


PARTS = {part.__name__.replace("_", "-"): part for part in (start_up, commands, shapes, million, text, peak)}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        with TemporaryDirectory() as scratch:
            PARTS[part](Path(scratch))
