"""Does taking the advice lower the dev error? Measured on real tables, from poor recipes and from good ones.

    python -m benchmarks.advice TABLES [--half tuning] [--cache FOLDER] [--verbose]

Each table is a folder with train.csv.gz and about.json, which names its "target" and "task". Every other
table, by name, is held out: develop rules on the tuning half alone. Each start is a study of one trial with
its reference trees, except for the winner of a default study. The advised recipe meets the same folds and
seed, as it does after `sweeps export`.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from hashlib import sha256
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pandas as pd
from threadpoolctl import threadpool_limits

import sweeps
from benchmarks.diagnosis import format_hits, run_trial
from sweeps.config.presets import PRESETS
from sweeps.config.space import Params
from sweeps.config.spec import build_spec
from sweeps.data.splits import split
from sweeps.data.table import read_table
from sweeps.diagnosis.verdict import Diagnosis, Verdict
from sweeps.evaluate.baseline import baseline_scores
from sweeps.evaluate.metrics import training_loss
from sweeps.search.coordinator import MIN_TREES_SECONDS
from sweeps.search.costs import CostModel
from sweeps.search.setup import new_setup
from sweeps.store.record import Record, Reference, Trial

MAX_ROWS, FOLDS = 1200, 3
POOR_RATIO = 1.05  # a start is truly poor if its error is this many times that of the table's best start
UNREGULARISED = {"lambda": 0.0, "dropout": 0.0, "scale_decay": 0.0, "embedding_decay": 0.0}
# Changes to the typical recipe of the plain preset, and to that of the tuned one.
FAULTS: dict[str, tuple[Params, Params]] = {
    "rate far too low": ({"learning_rate": 1e-5}, {"learning_rate": 5e-5}),
    "rate too high": ({"learning_rate": 0.3}, {"learning_rate": 0.6}),
    "too few epochs": ({"epochs": 2}, {"epochs": 1}),
    "far too small": ({"width": 2}, {"width": 1, "depth": 1}),
    "huge and unregularised": ({"width": 192, "depth": 3, "epochs": 60}, UNREGULARISED | {"depth": 3}),
    "crushing penalty": ({"lambda": 1000.0}, {"lambda": 20.0}),
    "crushing dropout": ({"dropout": 0.9, "depth": 2}, {"dropout": 0.9, "input_dropout": 0.7}),
    "bad init": ({"init": "large", "depth": 2}, {"init": "zeros"}),
    "no scaling": ({"scaling": "none"}, {"scaling": "none"}),
}
TYPICAL, WINNER = "the typical tuned recipe", "a default study's winner"


class Outcome(NamedTuple):
    table: str
    start: str
    preset: str
    verdict: Verdict
    before: float  # dev error
    after: float | None  # that of the advised recipe, if a change was advised
    is_poor: bool


class Studies:
    """Studies of one table's rows, on the same folds. What they train is kept in `cache`."""

    def __init__(self, table: Path, cache: Path) -> None:
        about = json.loads((table / "about.json").read_text())
        rows = pd.read_csv(table / "train.csv.gz", dtype=str, keep_default_na=False)
        self.cache = cache / table.name
        self.cache.mkdir(parents=True, exist_ok=True)
        self.path = self.cache / "rows.csv"
        rows.sample(min(len(rows), MAX_ROWS), random_state=0).to_csv(self.path, index=False)
        task = "regression" if about["task"] == "regression" else "classification"
        self.options = {"target": about["target"], "task": task, "folds": FOLDS, "repeats": 1}
        self.options["test_fraction"] = 0
        spec = build_spec({}, self.options | {"path": str(self.path)})
        read = read_table(spec.data)
        self.data = split(read, spec.validation, spec.search.seed)
        self.shape = CostModel(self.data, spec).shape
        metric = training_loss(task == "classification")
        self.setup = new_setup(spec, read, self.data, metric, 1, None)
        trees = baseline_scores(self.data, metric, MIN_TREES_SECONDS)
        self.trees = Reference(dev_scores=tuple(trees), seconds=0)

    def trial(self, params: Params) -> Trial:
        file = self.cache / f"{sha256(json.dumps(params, sort_keys=True).encode()).hexdigest()[:16]}.json"
        if not file.exists():
            file.write_text(run_trial(self.data, self.setup.metric, params).model_dump_json())
        return Trial.model_validate_json(file.read_text())

    def of_one_trial(self, preset: str, changes: Params) -> Record:
        trial = self.trial(PRESETS[preset](self.shape).typical | changes)
        return Record(setup=self.setup, trials=(trial,), reference=self.trees)

    def default(self) -> Record:
        file = self.cache / "default.json"
        if not file.exists():
            with TemporaryDirectory() as folder:
                study = sweeps.run(self.path, **self.options, workers=1, track=False, directory=folder)
                file.write_text(study.record.model_dump_json())
        return Record.model_validate_json(file.read_text())


def outcomes(table: Path, cache: Path, with_winner: bool) -> Iterator[Outcome]:
    studies = Studies(table, cache)
    records = {(TYPICAL, "tuned"): studies.of_one_trial("tuned", {})}
    for fault, (plain, tuned) in FAULTS.items():
        records[fault, "plain"] = studies.of_one_trial("plain", plain)
        records[fault, "tuned"] = studies.of_one_trial("tuned", tuned)
    least_error = min(record.trials[0].dev_error for record in records.values())
    if with_winner:
        records[WINNER, "tuned"] = studies.default()
    for (start, preset), record in records.items():
        trial = record.best or record.trials[0]
        verdict = Diagnosis(record).verdict(trial)
        after = studies.trial(trial.params | verdict.changes).dev_error if verdict.changes else None
        is_poor = trial.dev_error > POOR_RATIO * least_error
        yield Outcome(table.name, start, preset, verdict, trial.dev_error, after, is_poor)


def _row(name: str, cases: Sequence[Outcome]) -> str:
    advised = [(case.before, case.after) for case in cases if case.after is not None]
    gains = [1 - after / before if after != before else 0 for before, after in advised]
    cells = (
        format_hits([case.after is not None for case in cases]),
        format_hits([case.after is not None for case in cases if case.is_poor]),
        format_hits([gain > 0 for gain in gains]),
        f"{median(gains):.1%}" if gains else "-",
    )
    return f"{name:<28}" + "".join(f"{cell:>18}" for cell in cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", type=Path)
    parser.add_argument("--half", choices=("tuning", "held-out"), default="held-out")
    parser.add_argument("--cache", type=Path, help="keep trials here; empty it when training changes")
    parser.add_argument("--no-winners", action="store_true", help="skip the default studies, which are slow")
    parser.add_argument("--verbose", action="store_true", help="print every case and its advice")
    args = parser.parse_args()

    tables = [about.parent for about in sorted(args.tables.glob("*/about.json"))]
    cases = []
    with threadpool_limits(1), TemporaryDirectory() as scratch:
        for table in tables[args.half == "held-out" :: 2]:
            for case in outcomes(table, args.cache or Path(scratch), not args.no_winners):
                cases.append(case)
                if args.verbose:
                    errors = f"{case.before:.4g}" + ("" if case.after is None else f" -> {case.after:.4g}")
                    words = case.verdict.label, case.verdict.advice, *case.verdict.symptoms
                    print(f"{case.table}, {case.start}, {case.preset}: {errors}.", *words, flush=True)
    headers = "advised", "of the truly poor", "dev error falls", "median gain"
    print(f"{'start':<28}" + "".join(f"{header:>18}" for header in headers))
    faulty = [case for case in cases if case.start in FAULTS]
    for fault in FAULTS:
        print(_row(fault, [case for case in faulty if case.start == fault]))
    for preset in PRESETS:
        print(_row(f"all under {preset}", [case for case in faulty if case.preset == preset]))
    print(_row("all poor starts", faulty))
    for start in (TYPICAL, WINNER):
        print(_row(start, [case for case in cases if case.start == start]))


if __name__ == "__main__":
    main()
