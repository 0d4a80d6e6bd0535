"""A new study's setup, and the check that a resumed study is still the same study."""

import platform
import time
from importlib.metadata import version
from typing import Any
from uuid import uuid4

from nncore.recipe import Recipe
from sweeps.columns.schema import Schema
from sweeps.config.presets import PRESETS
from sweeps.config.space import dump_space
from sweeps.config.spec import Spec
from sweeps.data.dataset import Dataset
from sweeps.errors import SweepsError, option
from sweeps.evaluate.cross_validation import Job, constant_error
from sweeps.evaluate.metrics import METRICS
from sweeps.search.costs import CostModel
from sweeps.search.space import fill_space
from sweeps.store.record import Record, Setup
from sweeps.store.snapshot import checksums_of

TRIALS_PER_WORKER = 3
INHERITED_TRIALS = 5
SPLIT_KEYS = {"folds", "repeats", "test_fraction"}


def new_setup(
    name: str, spec: Spec, table: Schema, fingerprint: str, data: Dataset, slots: int, parent: Record | None
) -> Setup:
    """The setup of a study that does not exist yet. It first tries the best recipes of `parent`."""
    metric, search, costs = _metric(spec, table), spec.search, CostModel(data, spec)
    # Trials that look at no others gain nothing from waiting for them.
    per_worker = TRIALS_PER_WORKER * (1 if search.sampler == "tpe" or search.prune else 4)
    libraries = {package: version(package) for package in ("nn-sweeps", "numpy", "optuna", "mlflow")}
    return Setup(
        id=uuid4().hex,
        name=name,
        created=time.time(),
        spec=spec,
        space=fill_space(spec, PRESETS[search.preset](costs.shape)),
        metric=metric,
        table=table,
        fingerprint=fingerprint,
        checksums=checksums_of(data),
        folds=costs.folds,
        train_rows=costs.train_rows,
        dev_rows=costs.dev_rows,
        test_rows=costs.test_rows,
        constant_scores=tuple(constant_error(data, metric, *fold) for fold in data.folds),
        parallel_trials=search.parallel_trials or per_worker * (search.workers or slots),
        inherited=tuple(trial.params for trial in parent.ranking[:INHERITED_TRIALS]) if parent else (),
        versions={"python": platform.python_version()} | libraries,
    )


def splits_differently(stored: Spec, asked: Spec) -> bool:
    return stored.validation.model_dump(include=SPLIT_KEYS) != asked.validation.model_dump(include=SPLIT_KEYS)


def check_same_study(
    stored: Setup, spec: Spec, table: Schema, fingerprint: str, data: Dataset | None
) -> None:
    """Refuses a change that would make new scores incomparable with the stored ones.

    `data` is the table split anew, which is needed only if the options for splitting it have changed.
    """
    before = _identity(stored.spec, stored.table) | {"metric": stored.metric}
    now = _identity(spec, table) | {"metric": _metric(spec, table)}
    if data:
        costs = CostModel(data, spec)
        for identity, sizes in ((before, stored), (now, costs)):
            identity["folds"], identity["the number of test rows"] = sizes.folds, sizes.test_rows
            identity["training rows per dev row"] = round(sizes.train_rows / sizes.dev_rows)
    changes = [
        f"{key} was {before.get(key, 'unset')} and is now {now.get(key, 'unset')}"
        for key in before | now
        if before.get(key) != now.get(key)
    ]
    if changes or stored.fingerprint != fingerprint:
        raise SweepsError(
            f"Study {stored.name!r} exists with other settings, so nothing was changed: "
            f"{'; '.join(changes) or 'the data has other values'}. Restore them, or start a new study "
            f"from its best recipes with {option('name', 'NEW')} and {option('from_study', stored.name)}."
        )


def resumed_setup(stored: Setup, spec: Spec) -> Setup:
    """The stored setup, with this run's budget and options."""
    parallel_trials = spec.search.parallel_trials or stored.parallel_trials
    return stored.model_copy(update={"spec": spec, "parallel_trials": parallel_trials})


def make_job(setup: Setup, recipe: Recipe) -> Job:
    spec = setup.spec
    return Job(recipe, setup.metric, spec.data.image_shape, calibrated=spec.search.preset == "tuned")


def _identity(spec: Spec, table: Schema) -> dict[str, Any]:
    settings = {
        "target": table.target,
        "task": table.task,
        "the number of features": len(table.used_columns),
        **spec.data.model_dump(include={"group", "order_by", "weight", "class_weight", "image_shape"}),
        **spec.search.model_dump(include={"seed", "preset", "sampler", "prune"}),
        **{f"[space] {key}": written for key, written in dump_space(spec.space).items()},
    }
    return {key: value for key, value in settings.items() if value is not None}


def _metric(spec: Spec, table: Schema) -> str:
    suitable = [name for name, metric in METRICS.items() if metric.for_classes == bool(table.classes)]
    metric = spec.validation.metric or suitable[0]
    if metric not in suitable:
        task = "classification" if table.classes else "regression"
        fault = f"does not suit {task}" if metric in METRICS else "is unknown"
        other_task = f", or set {option('task')}" if metric in METRICS else ""
        raise SweepsError(f"The metric {metric!r} {fault}. Choose from {', '.join(suitable)}{other_task}.")
    return metric
