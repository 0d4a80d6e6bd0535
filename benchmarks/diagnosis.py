"""Is the verdict right, and does its advice help? Measured on generated cases whose cause is built in.

    python benchmarks/diagnosis.py [--seeds 0 1] [--verbose]

Each case is a study of one trial, so the boosted trees are all that it is compared with.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from nncore import DivergedError
from nncore.arrays import Array
from sweeps.columns.schema import Column, Schema, Task
from sweeps.config.space import Params, make_recipe
from sweeps.config.spec import build_spec
from sweeps.data import table as tables
from sweeps.data.dataset import Dataset, Features, Fold
from sweeps.diagnosis.verdict import Diagnosis, Label, Verdict
from sweeps.evaluate.baseline import baseline_scores
from sweeps.evaluate.cross_validation import Job, evaluate_folds
from sweeps.evaluate.metrics import metric_for
from sweeps.search.setup import new_setup
from sweeps.store.record import Curves, Record, Reference, Trial

FOLDS, SIGNALS, TREE_SECONDS = 3, 3, 0.5
TEST_SEEDS = (300, 301, 302, 303, 304)  # the rule was tuned on other seeds
CLASSES: dict[Task, int] = {"binary": 2, "multiclass": 3, "regression": 0}
CLASS_METRICS, VALUE_METRICS = ("log_loss", "error_rate", "roc_auc", "balanced_error"), ("rmse", "mae")


def linear(x: Array) -> Array:
    return x


def curved(x: Array) -> Array:
    """Even in every feature, so that no linear model explains any of it."""
    return np.asarray((abs(x) - np.sqrt(2 / np.pi)) / np.sqrt(1 - 2 / np.pi))


class Table(NamedTuple):
    rows: int = 1800
    shape: Callable[[Array], Array] = curved
    useless: int = 0  # features that the target ignores
    noise: float = 0.4  # beside a signal of 1


class Cause(NamedTuple):
    name: str
    label: Label
    table: Table
    changes: Params  # to the base recipe


BASE = {"width": 32, "depth": 1, "learning_rate": 0.01, "lambda": 0.1, "epochs": 30, "batch_size": 128}
ANNEALED = {"schedule": "linear", "penalty": "decay", "learning_rate": 0.02, "lambda": 0.05}
UNREGULARISED = {"width": 64, "depth": 2, "lambda": 0.0, "epochs": 100}
DEEP_SIGMOID = {"width": 16, "depth": 6, "activation": "sigmoid", "optimizer": "sgd", "learning_rate": 0.1}
LINEAR = {"depth": 0, "learning_rate": 0.03}
CAUSES = (
    Cause("a sound network", "good_fit", Table(), {}),
    Cause("a sound, annealed network", "good_fit", Table(), ANNEALED),
    Cause("a linear model for a linear target", "good_fit", Table(shape=linear), LINEAR),
    Cause("a linear model for a curve", "high_bias", Table(), {"depth": 0}),
    Cause("one hidden unit", "high_bias", Table(), {"width": 1}),
    Cause("a huge L2 penalty", "high_bias", Table(), {"lambda": 1000.0}),
    Cause("a huge decay", "high_bias", Table(), ANNEALED | {"lambda": 30.0}),
    Cause("nearly all units dropped", "high_bias", Table(), {"width": 16, "depth": 2, "dropout": 0.9}),
    Cause("a tiny rate", "high_bias", Table(), {"learning_rate": 2e-5}),
    Cause("a rate that never settles", "high_bias", Table(), {"depth": 3, "learning_rate": 0.5}),
    Cause("one epoch", "high_bias", Table(), {"epochs": 1}),
    Cause("weights that start at zero", "high_bias", Table(), {"init": "zeros"}),
    Cause("six sigmoid layers", "high_bias", Table(), DEEP_SIGMOID),
    Cause("few noisy rows", "high_variance", Table(rows=240, useless=3, noise=0.8), UNREGULARISED),
    Cause("many useless features", "high_variance", Table(rows=450, shape=linear, useless=30), UNREGULARISED),
    Cause(
        "an unregularised, annealed network",
        "high_variance",
        Table(rows=300, shape=linear, useless=8, noise=0.8),
        UNREGULARISED | ANNEALED | {"lambda": 0.0},
    ),
    Cause(
        "a linear model for a curve, with useless features",
        "high_bias_and_variance",
        Table(rows=750, useless=60, noise=0.2),
        {"depth": 0, "lambda": 0.0},
    ),
    Cause("a huge rate", "diverged", Table(), {"depth": 2, "optimizer": "sgd", "learning_rate": 1000.0}),
)


class Outcome(NamedTuple):
    cause: Cause
    task: Task
    metric: str
    verdict: Verdict
    before: float  # dev error
    after: float | None  # and that of the advised recipe, if the case is faulty and a change was advised

    @property
    def right(self) -> bool:
        return self.verdict.label == self.cause.label

    @property
    def helped(self) -> bool:
        return self.after is not None and self.after < self.before


def generate(table: Table, task: Task, rng: np.random.Generator) -> Dataset:
    x, classes = rng.normal(size=(table.rows, SIGNALS + table.useless)), CLASSES[task]
    signal = table.shape(x[:, :SIGNALS])
    if task == "multiclass":
        y = (signal + rng.normal(0, table.noise, signal.shape)).argmax(axis=1)
    else:
        y = signal.sum(axis=1) / np.sqrt(SIGNALS) + rng.normal(0, table.noise, table.rows)
        y = (y > 0).astype(np.intp) if classes else y
    rows = np.arange(table.rows)
    folds = tuple(Fold(rows[rows % FOLDS != k], rows[k::FOLDS]) for k in range(FOLDS))
    features = Features(x, np.empty((table.rows, 0), np.int32), np.empty((table.rows, 0), object))
    return Dataset(features, y, classes, None, None, folds, rows[:0])


def run_trial(data: Dataset, metric: str, params: Params) -> Trial:
    try:
        folds = evaluate_folds(
            data, Job(make_recipe(params), metric_for(metric, data)), range(len(data.folds))
        )
    except DivergedError:
        return Trial(number=0, state="diverged", params=params)
    train, dev = np.mean([(fold.train_curve, fold.dev_curve) for fold in folds], axis=0).tolist()
    return Trial(
        number=0,
        state="complete",
        params=params,
        train_scores=tuple(fold.train_error for fold in folds),
        dev_scores=tuple(fold.dev_error for fold in folds),
        curves=Curves(epochs=folds[0].epochs, train=train, dev=dev),
        health=folds[0].health,
    )


def study(data: Dataset, task: Task, metric: str, trial: Trial) -> Record:
    columns = tuple(Column(name=f"x{k}", kind="number") for k in range(data.features.numbers.shape[1]))
    schema = Schema(target="y", task=task, classes=tuple(map(str, range(data.n_classes))), columns=columns)
    spec, scorer = build_spec({}, {"metric": metric, "preset": "plain"}), metric_for(metric, data)
    setup = new_setup(spec, tables.Table(schema, data.features, data.y), data, scorer, 1, None)
    reference = Reference(dev_scores=tuple(baseline_scores(data, scorer, TREE_SECONDS)), seconds=0)
    return Record(setup=setup, trials=(trial,), reference=reference)


def outcomes(seed: int) -> Iterator[Outcome]:
    for index, (task, cause) in enumerate(product(CLASSES, CAUSES)):
        metrics = CLASS_METRICS if CLASSES[task] else VALUE_METRICS
        metric = metrics[(seed + index) % len(metrics)]
        data = generate(cause.table, task, np.random.default_rng([seed, index]))
        trial = run_trial(data, metric, BASE | cause.changes | {"seed": seed})
        verdict = Diagnosis(study(data, task, metric, trial)).verdict(trial)
        follows = cause.label != "good_fit" and verdict.changes
        after = run_trial(data, metric, trial.params | verdict.changes).dev_error if follows else None
        yield Outcome(cause, task, metric, verdict, trial.dev_error, after)


def format_hits(hits: Sequence[bool]) -> str:
    return f"{sum(hits)}/{len(hits)} ({np.mean(hits):.0%})" if hits else "-"


def _row(name: str, cases: Sequence[Outcome]) -> str:
    helped = [case.helped for case in cases if case.cause.label != "good_fit"]
    return f"{name:<50}{format_hits([case.right for case in cases]):>16}{format_hits(helped):>16}"


def main() -> None:
    parser = argparse.ArgumentParser(description="Score the diagnosis on cases with a known cause.")
    parser.add_argument("--seeds", type=int, nargs="+", default=TEST_SEEDS)
    parser.add_argument("--verbose", action="store_true", help="print every case and its advice")
    options = parser.parse_args()
    with threadpool_limits(1):
        cases = [case for seed in options.seeds for case in outcomes(seed)]
    for case in cases if options.verbose else ():
        errors = f"{case.before:.3f}" + ("" if case.after is None else f" -> {case.after:.3f}")
        print(f"{'ok   ' if case.right else 'WRONG'} {case.cause.name}, {case.task}, {case.metric}: {errors}")
        print("     ", f"{case.verdict.label}.", case.verdict.advice, *case.verdict.symptoms)
    print(f"{'cause':<50}{'right verdict':>16}{'advice helps':>16}")
    for cause in CAUSES:
        print(_row(cause.name, [case for case in cases if case.cause is cause]))
    print(_row("all", cases))


if __name__ == "__main__":
    main()
