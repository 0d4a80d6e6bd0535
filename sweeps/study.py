"""One run of a study, from what the user asked for to the shipped model."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from sweeps.config.files import read_study_file, rebase_paths, table_stem
from sweeps.config.spec import Spec, build_spec
from sweeps.data.dataset import Dataset
from sweeps.data.profile import profile
from sweeps.data.splits import split
from sweeps.data.table import Table, read_table
from sweeps.errors import SweepsError, option, suggest
from sweeps.evaluate.cross_validation import Job
from sweeps.evaluate.custom_metric import custom_name
from sweeps.files import write_text
from sweeps.model.build import select_members
from sweeps.model.versions import check_disk_limit, is_shipped, results_on_disk, ship, update_latest_copy
from sweeps.report.html.page import report_page
from sweeps.report.progress import Progress
from sweeps.search.budget import Budget
from sweeps.search.coordinator import Coordinator, Policy
from sweeps.search.costs import CostModel
from sweeps.search.final_training import train_final_model
from sweeps.search.importance import importance
from sweeps.search.proposals import Proposer
from sweeps.search.repair import repair_snapshot, repair_trials
from sweeps.search.setup import (
    check_same_study,
    is_read_differently,
    make_job,
    make_metric,
    new_setup,
    resumed_setup,
    splits_differently,
    with_default_folds,
    with_folds,
)
from sweeps.search.space import trial_limit
from sweeps.store.database import Database
from sweeps.store.folder import StudyFolder, study_folders
from sweeps.store.reading import read_record
from sweeps.store.record import Record, Setup
from sweeps.store.recorder import Recorder
from sweeps.store.snapshot import load_snapshot
from sweeps.store.studies import open_record, open_recorder
from sweeps.system import usable_cores
from sweeps.tracking.tracker import Tracker
from sweeps.workers.base import Workers
from sweeps.workers.cluster import ClusterWorkers
from sweeps.workers.local import LocalWorkers

MAX_TRACKING_SECONDS = 600  # for MLflow to catch up at the end


@dataclass(frozen=True)
class Request:
    source: Any  # a study file, a table's path, builtin:NAME, a study's name, or rows in memory
    options: dict[str, Any]  # keys of a study file, without their sections
    root: Path
    started: float  # a reading of time.monotonic
    test_rows: Any = None
    from_study: str | None = None
    storage: str | None = None
    tracking_uri: str | None = None
    scheduler: str | None = None
    track: bool = True
    policy: Policy = field(default_factory=Policy)

    @property
    def metric_function(self) -> Callable[..., float] | None:
        metric = self.options.get("metric")
        return metric if callable(metric) else None

    @property
    def rows(self) -> Any:
        return None if isinstance(self.source, str | Path) else self.source


def run_study(request: Request, progress: Progress) -> tuple[StudyFolder, Record]:
    """Runs, resumes or extends a study. All that can be refused is refused before anything is written."""
    spec, is_by_name = _resolve_source(request)
    budget = Budget(spec.search.time, request.started)
    with ExitStack() as stack:
        workers = stack.enter_context(closing(_start_workers(request, spec)))  # while the table is read
        stored = _stored_setup(request, spec.name) if spec.name else None
        has_table = not is_by_name or _table_exists(spec)  # or else the study's own copy of the rows is used
        table = _read_table(request, spec, stored, progress) if has_table else None
        if table and stored and is_read_differently(stored, spec, table):
            progress.warn(
                "This version reads the table differently, so the study keeps to its own copy of it."
            )
            table = None
        if table and not spec.name:
            name = f"{table.schema.target.strip()[:60]}-{table.fingerprint[:8]}"
            spec, stored = spec.model_copy(update={"name": name}), _stored_setup(request, name)
        folder, new = StudyFolder(request.root, str(spec.name)), None
        if stored:
            spec = with_folds(spec, spec.validation.folds or stored.spec.validation.folds)
            _check_resumable(stored, spec, table)
        elif table:
            spec = with_default_folds(spec, table, workers.slots)
            new = _plan_study(request, spec, table, workers, budget)
        if tracker := Tracker(folder, request.tracking_uri) if request.track else None:
            stack.callback(tracker.close)

        stack.enter_context(_disk_errors_explained())
        recorder = stack.enter_context(open_recorder(Database(folder, request.storage), new))
        del new  # from here on the rows are mapped from disk, and shared with the workers
        split_table = partial(split, table, spec.validation, spec.search.seed) if table else None
        repair_snapshot(recorder, split_table, progress.warn)
        del table, split_table
        data = load_snapshot(folder.data)
        workers.share(folder.data)
        costs, setup = CostModel(data, spec), recorder.record.setup
        job = make_job(setup, make_metric(spec, setup.table, data, request.metric_function))
        _apply_options(recorder, spec, costs, 1 if request.scheduler else workers.slots)
        repair_trials(recorder, job, workers, budget, progress.warn)
        recorder.listeners = [progress.update, *([tracker.update] if tracker else [])]
        budget.tracking_seconds = lambda: tracker.seconds_needed if tracker else 0
        if tracker and recorder.record.trials:
            tracker.update(recorder.record)
        limit = trial_limit(recorder.record.setup)
        with progress.training(recorder.record, workers.slots, limit, budget.share_used):
            Coordinator(recorder, data, job, workers, costs, budget, request.policy, progress.warn).run()
            _finish(recorder, data, job, workers, costs, budget)
        workers.close()
        timeout = min(budget.until_exit(), MAX_TRACKING_SECONDS)
        if tracker and (warning := tracker.finish(recorder.record, timeout)):
            progress.warn(warning)
        return folder, recorder.record


def _resolve_source(request: Request) -> tuple[Spec, bool]:
    """The spec, and whether the source was the name of an existing study."""
    options = {key: str(each) if isinstance(each, Path) else each for key, each in request.options.items()}
    if request.metric_function:
        options["metric"] = custom_name(request.metric_function)
    if request.rows is not None:
        return rebase_paths(build_spec({}, options), old=Path(), new=Path()), False
    text, path = str(request.source), Path(request.source)
    folder, is_by_name = StudyFolder(request.root, text), False
    is_table = os.path.exists(path) and (options.get("target") or not folder.exists())
    if path.suffix.lower() == ".toml" and not folder.exists():
        spec = read_study_file(path, options)
    elif text.startswith("builtin:") or is_table:
        spec = build_spec({"name": table_stem(text), "data": {"path": text}}, options)
    elif folder.exists() or (request.storage and not path.suffix):
        stored = _stored_setup(request, text) or open_record(folder, request.storage).setup
        spec = build_spec(stored.spec.model_dump() | {"name": text}, options)
        is_by_name = spec.name == text
    else:
        known = [each.name for each in study_folders(request.root)]
        known += [file.as_posix() for file in path.parent.glob("*.*")]
        remedy = suggest(text, known) if known else "Check the path, or try builtin:digits."
        raise SweepsError(f"There is no file or study named {text!r}. {remedy}")
    if spec.data.path is None and not is_by_name:
        raise SweepsError(f"{text} names no table. Set {option('path', 'table.csv')}.")
    return rebase_paths(spec, old=Path(), new=Path()), is_by_name  # relative paths let the project move


def _start_workers(request: Request, spec: Spec) -> Workers:
    if request.scheduler:
        return ClusterWorkers(request.scheduler)
    return LocalWorkers(spec.search.workers or usable_cores())


def _stored_setup(request: Request, name: str) -> Setup | None:
    """The setup of the study of this name. If there is none, its folder must be free to use."""
    database = Database(StudyFolder(request.root, name), request.storage)
    if record := read_record(database, with_trials=False):
        return record.setup
    database.folder.check_unused(database)
    return None


def _table_exists(spec: Spec) -> bool:
    paths = [spec.data.path, *filter(None, [spec.data.test])]
    return all(path and (path.startswith("builtin:") or Path(path).exists()) for path in paths)


def _read_table(request: Request, spec: Spec, stored: Setup | None, progress: Progress) -> Table:
    """A study's table is read as it was at first, even if this version would now decide otherwise."""
    files = {"path", "test"}
    is_same = stored and stored.spec.data.model_dump(exclude=files) == spec.data.model_dump(exclude=files)
    schema = stored.table if stored and is_same else None
    table = read_table(spec.data, request.rows, request.test_rows, like=schema)
    progress.show_table(profile(table))
    return table


def _check_resumable(stored: Setup, spec: Spec, table: Table | None) -> None:
    resplit = splits_differently(stored.spec, spec)
    if table:
        data = split(table, spec.validation, spec.search.seed) if resplit else None
        check_same_study(stored, spec, table.schema, table.fingerprint, data)
    elif resplit or spec.data != stored.spec.data:
        raise SweepsError(f"The table of study {stored.name!r} is gone, so it cannot be read or split anew.")
    else:
        check_same_study(stored, spec, stored.table, stored.fingerprint, None)


def _plan_study(
    request: Request, spec: Spec, table: Table, workers: Workers, budget: Budget
) -> tuple[Setup, Dataset]:
    parent = None
    if request.from_study:
        folder = StudyFolder(request.root, request.from_study)
        parent = open_record(folder, None if folder.database.exists() else request.storage)
    data = split(table, spec.validation, spec.search.seed)
    metric = make_metric(spec, table.schema, data, request.metric_function)
    setup = new_setup(spec, table, data, metric, workers.slots, parent)
    costs = CostModel(data, spec)
    costs.check_fits(setup.space, 1 if request.scheduler else workers.slots)
    cost_left = budget.cost_left(workers.slots)
    if spec.search.time and Proposer(setup, costs).min_first_cost(cost_left) > cost_left:
        raise budget.too_short()
    return setup, data


def _apply_options(recorder: Recorder, spec: Spec, costs: CostModel, local_workers: int) -> None:
    """Stores this run's options. If it has work to do, that must fit on the disk and in memory."""
    record = recorder.record.changed(setup=resumed_setup(recorder.record.setup, spec))
    limit = trial_limit(record.setup)
    will_train = limit is None or len(record.trials) < limit or recorder.enqueued()
    if will_train or not is_shipped(recorder.folder, record):
        check_disk_limit(recorder.folder, spec.search.model_disk_gb)
        costs.check_fits(record.setup.space, local_workers)
    recorder.set_setup(record.setup)


def _finish(
    recorder: Recorder, data: Dataset, job: Job, workers: Workers, costs: CostModel, budget: Budget
) -> None:
    """Ships the model and writes the report. The files come first, then the record of them."""
    folder = recorder.folder
    if not recorder.record.trials:
        raise budget.too_short()
    record = recorder.record.changed(results=results_on_disk(folder, recorder.record))
    if not is_shipped(folder, record) or record != recorder.record or not folder.report.exists():
        selection = select_members(record, data, folder, job.metric) if record.best else None
        if selection and not is_shipped(folder, record):
            shares = importance(record)
            model, test_error = train_final_model(selection, job, workers, costs, budget)
            recorder.check_connection()
            result = ship(record, selection, model, test_error, shares)
            record = record.changed(results=(*record.results, result))
        write_text(folder.report, report_page(record, selection))
    if record.current_result:
        update_latest_copy(folder, record.current_result.version)
    if record.results != recorder.record.results:
        recorder.set_results(record.results)


@contextmanager
def _disk_errors_explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SweepsError(
            f"Cannot write {error.filename or 'the study'}: {error.strerror or error}. "
            "Free some disk space or make the folder writable, then run the same command again."
        ) from error
