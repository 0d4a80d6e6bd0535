"""A new study's setup, and the check that a resumed study is still the same study."""

import platform
import time
from importlib.metadata import version
from typing import Any
from uuid import uuid4

from sweeps.columns.schema import Schema
from sweeps.config.presets import PRESETS
from sweeps.config.spec import Spec
from sweeps.data.dataset import Dataset
from sweeps.errors import SweepsError
from sweeps.evaluate.cross_validation import constant_error
from sweeps.evaluate.metrics import METRICS
from sweeps.search.costs import CostModel
from sweeps.search.plan import fill_space
from sweeps.store.record import Record, Setup

TRIALS_PER_WORKER = 3
INHERITED_TRIALS = 5


def new_setup(
    name: str,
    spec: Spec,
    table: Schema,
    fingerprint: str,
    data: Dataset,
    sizing: CostModel,
    slots: int,
    old: Record | None,
) -> Setup:
    metric, search = _metric(spec, data), spec.search
    # Trials that look at no others gain nothing from waiting for them.
    independent = search.sampler != "tpe" and not search.prune
    return Setup(
        id=uuid4().hex,
        name=name,
        created=time.time(),
        spec=spec,
        space=fill_space(spec, PRESETS[search.preset](sizing.size)),
        metric=metric,
        table=table,
        fingerprint=fingerprint,
        folds=sizing.folds,
        train_rows=sizing.train_rows,
        dev_rows=sizing.dev_rows,
        test_rows=sizing.test_rows,
        constant_scores=tuple(constant_error(data, metric, *fold) for fold in data.folds),
        parallel_trials=search.parallel_trials
        or TRIALS_PER_WORKER * (search.workers or slots) * (1 + 3 * independent),
        inherited=tuple(trial.params for trial in old.ranking[:INHERITED_TRIALS]) if old else (),
        versions={"python": platform.python_version()}
        | {package: version(package) for package in ("nn-sweeps", "numpy", "optuna", "mlflow")},
    )


def resumed_setup(stored: Setup, asked: Setup) -> Setup:
    """The stored setup with this run's budget and options. Refuses a change that would alter any score."""
    before, now = _identity(stored), _identity(asked)
    changes = [
        f"{key} was {before.get(key, 'unset')} and is now {now.get(key, 'unset')}"
        for key in before | now
        if before.get(key) != now.get(key)
    ]
    if not changes and stored.fingerprint != asked.fingerprint:
        changes = ["the data has other values"]
    if changes:
        raise SweepsError(
            f"Study {stored.name!r} exists with other settings, so nothing was changed: "
            f"{'; '.join(changes)}. Restore them, or start a new study from its best recipes "
            f"with --name NEW --from {stored.name!r}."
        )
    parallel_trials = asked.spec.search.parallel_trials or stored.parallel_trials
    return stored.model_copy(update={"spec": asked.spec, "parallel_trials": parallel_trials})


def _identity(setup: Setup) -> dict[str, Any]:
    spec = setup.spec
    settings = {
        "target": setup.table.target,
        "task": setup.table.task,
        "metric": setup.metric,
        "folds": setup.folds,
        "the data's number of test rows": setup.test_rows,
        "the data's number of training rows per fold": setup.train_rows,
        "the data's number of features": len(setup.table.number_names) + len(setup.table.category_names),
        **spec.data.model_dump(include={"group", "order_by", "weight", "class_weight", "image_shape"}),
        **spec.search.model_dump(include={"seed", "preset", "sampler", "prune"}),
        **{f"[space] {key}": dimension.to_toml() for key, dimension in spec.space.items()},
    }
    return {key: value for key, value in settings.items() if value is not None}


def _metric(spec: Spec, data: Dataset) -> str:
    suitable = [name for name, metric in METRICS.items() if metric.for_classes == bool(data.n_classes)]
    metric = spec.validation.metric or suitable[0]
    if metric not in suitable:
        task = "classification" if data.n_classes else "regression"
        raise SweepsError(
            f"The metric {metric} does not suit {task}. Choose from {', '.join(suitable)}, or set --task."
        )
    return metric
