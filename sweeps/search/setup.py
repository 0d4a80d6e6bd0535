"""A new study's setup, and the check that a resumed study is still the same study."""

import platform
import time
from collections.abc import Callable
from importlib.metadata import version
from math import ceil
from pathlib import Path
from typing import Any
from uuid import uuid4

from nncore.recipe import Recipe
from sweeps.columns.schema import Schema
from sweeps.config.presets import PRESETS, Preset, one_of
from sweeps.config.space import Space
from sweeps.config.spec import SearchSpec, Spec
from sweeps.data.dataset import Dataset
from sweeps.data.new_rows import label_values
from sweeps.data.splits import SINGLE_SPLIT_ROWS, default_repeats
from sweeps.data.table import Table
from sweeps.errors import SweepsError, option
from sweeps.evaluate.cross_validation import Job, constant_error
from sweeps.evaluate.custom_metric import custom_metric
from sweeps.evaluate.metrics import CUSTOM, METRICS, Metric, metric_for
from sweeps.search.costs import CostModel
from sweeps.search.space import fill_space, grid_points_among
from sweeps.store.optuna_trials import is_compatible
from sweeps.store.record import Record, Setup
from sweeps.store.snapshot import checksums_of

TRIALS_PER_WORKER, INDEPENDENT_TRIALS_PER_WORKER = 3, 12
MAX_PARALLEL_TRIALS = 13  # or a third of the study, so that most of its trials have results to learn from
INHERITED_TRIALS = 5
HURRIED_FOLDS, MIN_HURRIED_ROWS = 3, 6000
MAX_ROWS_PER_SECOND = 120  # of one worker, up to which a run has time for the usual folds
MAX_REPEATS, MAX_REPEATED_ROWS = 3, 5000
REPEATED_ROWS_PER_SECOND, USUAL_COLUMNS = 75, 100  # rows × repeats for each second of one worker
START_SECONDS = 5  # of a run, which go to other things than trials
MIN_POISSON_VARIATION = 0.3  # the target's standard deviation over its mean
SPLIT_KEYS = {"folds", "repeats", "test_fraction"}


def new_setup(
    spec: Spec, table: Table, data: Dataset, metric: Metric, slots: int, parent: Record | None
) -> Setup:
    """The setup of a study that does not exist yet. It first tries the best recipes of `parent`."""
    search, costs = spec.search, CostModel(data, spec)
    libraries = {package: version(package) for package in ("nn-sweeps", "numpy", "optuna", "mlflow")}
    return Setup(
        id=uuid4().hex,
        name=str(spec.name),
        created=time.time(),
        spec=spec,
        space=_whole_space(spec, costs, metric, data),
        metric=metric_name(spec, table.schema),
        table=table.schema,
        fingerprint=table.fingerprint,
        checksums=checksums_of(data),
        folds=costs.folds,
        train_rows=costs.train_rows,
        dev_rows=costs.dev_rows,
        test_rows=costs.test_rows,
        has_test_table=table.test_rows > 0,
        constant_scores=tuple(constant_error(data, metric, *fold) for fold in data.folds),
        parallel_trials=search.parallel_trials
        or default_parallel_trials(search, search.workers or slots, costs.folds),
        inherited=tuple(trial.params for trial in parent.ranking[:INHERITED_TRIALS]) if parent else (),
        versions={"python": platform.python_version()} | libraries,
    )


def default_parallel_trials(search: SearchSpec, workers: int, folds: int) -> int:
    """Enough for two folds per worker, and a few more, as the oldest trial holds up those after it."""
    if search.sampler != "tpe" and not search.prune:  # such trials gain nothing from waiting for others
        return INDEPENDENT_TRIALS_PER_WORKER * workers
    limit = max(MAX_PARALLEL_TRIALS, (search.trials or 0) // 3)
    return min(TRIALS_PER_WORKER * workers, 4 + ceil(2 * workers / folds), limit)


def with_default_folds(spec: Spec, table: Table, slots: int) -> Spec:
    """Fits the folds of a timed run to its time.

    A large table with little time gets fewer, which leaves more time for the final networks. A small one with
    time to spare gets repeats, as a search of hundreds of trials would mostly find those with lucky seeds.
    """
    seconds, rows = spec.search.time, table.own_rows
    if not seconds or spec.search.trials or spec.validation.folds or table.order is not None:
        return spec
    has_few_groups = table.groups is not None and table.groups.max() < MIN_HURRIED_ROWS // 100
    if max(MIN_HURRIED_ROWS, MAX_ROWS_PER_SECOND * seconds * slots) <= rows < SINGLE_SPLIT_ROWS:
        return spec if has_few_groups else with_validation(spec, folds=HURRIED_FOLDS)
    numbers, categories, texts = (part.shape[1] for part in table.features.parts)
    size = rows * max(1, (numbers + categories) / USUAL_COLUMNS + texts)
    repeats = min(MAX_REPEATS, int(REPEATED_ROWS_PER_SECOND * (seconds - START_SECONDS) * slots / size))
    is_repeated = (
        not spec.validation.repeats and rows <= MAX_REPEATED_ROWS and repeats > default_repeats(rows)
    )
    return with_validation(spec, repeats=repeats) if is_repeated else spec


def with_validation(spec: Spec, **changes: int | None) -> Spec:
    return spec.model_copy(update={"validation": spec.validation.model_copy(update=changes)})


def splits_differently(stored: Spec, asked: Spec) -> bool:
    return stored.validation.model_dump(include=SPLIT_KEYS) != asked.validation.model_dump(include=SPLIT_KEYS)


def check_same_study(
    stored: Setup,
    spec: Spec,
    table: Schema,
    fingerprint: str,
    data: Dataset | None,
    has_given_folds: bool = False,
) -> None:
    """Refuses a change that would make new scores incomparable with the stored ones.

    `data` is the table split anew, which is needed only if the options for splitting it have changed.
    """
    before = _identity(stored.spec, stored.table) | {"metric": stored.metric}
    now = _identity(spec, table) | {"metric": metric_name(spec, table)}
    if data:
        costs = CostModel(data, spec)
        for identity, sizes in ((before, stored), (now, costs)):
            identity["folds"], identity["the number of test rows"] = sizes.folds, sizes.test_rows
            identity["training rows per dev row"] = round(sizes.train_rows / sizes.dev_rows)
        if has_given_folds or stored.has_given_folds:
            folds = checksums_of(data)["fold_rows"]
            before["the folds' checksum"], now["the folds' checksum"] = stored.checksums["fold_rows"], folds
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


def resumed_setup(record: Record, spec: Spec, costs: CostModel, metric: Metric, data: Dataset) -> Setup:
    """The stored setup, with this run's budget, options and space."""
    stored = record.setup
    changes = {"spec": spec, "parallel_trials": spec.search.parallel_trials or stored.parallel_trials}
    if spec.space == stored.spec.space or (space := _whole_space(spec, costs, metric, data)) == stored.space:
        return stored.model_copy(update=changes)
    first = {key: stored.space[key] for key in stored.searched} | stored.earlier_space
    changes |= {
        "space": space,
        "earlier_space": {
            key: old for key, old in first.items() if key not in space or not is_compatible(old, space[key])
        },
        "earlier_trials": sum(trial.origin != "enqueued" for trial in record.trials),
        "earlier_grid_points": grid_points_among(space, record.trials)
        if spec.search.sampler == "grid"
        else (),
    }
    return stored.model_copy(update=changes)


def is_read_differently(stored: Setup, spec: Spec, table: Table) -> bool:
    """Whether the rows differ only because another release read the files, which have not changed since."""
    if table.fingerprint == stored.fingerprint or spec.data != stored.spec.data or not spec.data.path:
        return False
    files = [Path(path) for path in (spec.data.path, spec.data.test) if path]
    are_unchanged = all(file.is_file() and file.stat().st_mtime < stored.created for file in files)
    return are_unchanged and stored.versions.get("nn-sweeps") != version("nn-sweeps")


def make_job(setup: Setup, metric: Metric) -> Job:
    """What all of a study's tasks have in common. Each puts its own recipe in."""
    spec = setup.spec
    return Job(Recipe(), metric, spec.data.image_shape, calibrated=spec.search.preset == "tuned")


def _identity(spec: Spec, table: Schema) -> dict[str, Any]:
    settings = {
        "target": table.target,
        "task": table.task,
        "the number of features": len(table.used_columns),
        **spec.data.model_dump(include={"group", "order_by", "weight", "class_weight", "image_shape"}),
        **spec.search.model_dump(include={"seed", "preset", "sampler", "prune"}),
    }
    return {key: value for key, value in settings.items() if value is not None}


def metric_name(spec: Spec, table: Schema) -> str:
    suitable = [name for name, metric in METRICS.items() if metric.for_classes == bool(table.classes)]
    metric = spec.validation.metric or suitable[0]
    if metric not in suitable and not metric.startswith(CUSTOM):
        task = "classification" if table.classes else "regression"
        fault = f"does not suit {task}" if metric in METRICS else "is unknown"
        other_task = f", or set {option('task')}" if metric in METRICS else ""
        raise SweepsError(f"The metric {metric!r} {fault}. Choose from {', '.join(suitable)}{other_task}.")
    return metric


def make_metric(spec: Spec, table: Schema, data: Dataset, function: Callable[..., float] | None) -> Metric:
    """The study's metric on its rows. `function` is the user's own, if the spec names one."""
    name = metric_name(spec, table)
    if function:
        return custom_metric(function, label_values(table), is_weighted=data.weights is not None)
    if name.startswith(CUSTOM):
        raise SweepsError(
            f"The study's metric is the function {name.removeprefix(CUSTOM)}. Pass it to sweeps.run."
        )
    metric = metric_for(name, data)
    metric.check_targets(name, data.y)
    return metric


def _whole_space(spec: Spec, costs: CostModel, metric: Metric, data: Dataset) -> Space:
    return fill_space(spec, _with_loss(PRESETS[spec.search.preset](costs.shape), metric, data))


def _with_loss(preset: Preset, metric: Metric, data: Dataset) -> Preset:
    """The preset with the training loss that suits the metric."""
    params, y = metric.objective.params, data.y[data.folds[-1].train]
    if params.get("loss") == "poisson" and y.std() < MIN_POISSON_VARIATION * y.mean():
        return preset  # the Poisson loss is then nearly the squared one, which trains faster
    hyperparameters = preset.hyperparameters | {key: one_of(value) for key, value in params.items()}
    if params.get("loss") == "poisson":
        hyperparameters.pop("log_target", None)  # it has a log link of its own
    return preset._replace(hyperparameters=hyperparameters)
