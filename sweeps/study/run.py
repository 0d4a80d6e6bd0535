"""A run: reading the table, searching, and shipping the model."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from sweeps.config.space import fixed_space, make_recipe
from sweeps.config.spec import Spec
from sweeps.data.dataset import Dataset, Fold
from sweeps.data.profile import profile
from sweeps.data.splits import given_folds, split
from sweeps.data.table import Table, read_table
from sweeps.errors import SweepsError, option
from sweeps.evaluate.cross_validation import Job
from sweeps.formatting import format_command
from sweeps.model.build import select_members
from sweeps.model.versions import (
    check_disk_limit,
    is_shipped,
    new_result,
    results_on_disk,
    ship,
    update_latest_copy,
)
from sweeps.report.html.page import write_report
from sweeps.report.progress import Progress
from sweeps.search.budget import Budget
from sweeps.search.coordinator import Coordinator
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
    with_validation,
)
from sweeps.search.space import trial_limit
from sweeps.store.candidates import save_held_out
from sweeps.store.database import Database
from sweeps.store.folder import StudyFolder
from sweeps.store.record import Record, Setup
from sweeps.store.recorder import Recorder
from sweeps.store.snapshot import load_snapshot
from sweeps.store.studies import open_recorder
from sweeps.study.request import Request, resolve_source
from sweeps.system import usable_cores
from sweeps.tracking.tracker import MAX_SECONDS, Tracker
from sweeps.workers.base import Workers
from sweeps.workers.cluster import ClusterWorkers
from sweeps.workers.local import LocalWorkers


def run_study(request: Request, progress: Progress) -> tuple[StudyFolder, Record]:
    """Runs, resumes or extends a study. All that can be refused is refused before anything is written."""
    earlier, recipes = request.earlier_study(), request.policy.recipes
    spec, is_by_name = resolve_source(request, earlier)
    budget = Budget(None if recipes else spec.search.time, request.started)
    with ExitStack() as stack:
        workers = stack.enter_context(closing(_start_workers(request, spec)))  # while the table is read
        stored = request.stored_setup(spec.name) if spec.name else None
        uses_own_copy = is_by_name and (recipes or not _table_exists(spec))
        table = None if uses_own_copy else _read_table(request, spec, stored, progress)
        if table and stored and is_read_differently(stored, spec, table):
            progress.warn(
                "This version reads the table differently, so the study keeps to its own copy of it."
            )
            table = None
        if table and not spec.name:
            name = f"{request.stem or table.schema.target.strip()[:60]}-{table.fingerprint[:8]}"
            spec, stored = spec.model_copy(update={"name": name}), request.stored_setup(name)
        folder, new, folds = request.folder(str(spec.name)), None, _given_folds(request, table)
        spec = with_validation(spec, folds=len(folds)) if folds else spec
        if stored:
            asked, kept = spec.validation, stored.spec.validation
            spec = with_validation(
                spec, folds=asked.folds or kept.folds, repeats=asked.repeats or kept.repeats
            )
            _check_resumable(stored, spec, table, folds)
        elif table:
            spec = with_default_folds(spec, table, workers.slots)
            new = _plan_study(request, spec, table, folds, earlier, workers, budget)
        if (
            tracker := Tracker(folder, request.tracking_uri, pool=request.mlflow_pool)
            if request.track
            else None
        ):
            stack.callback(tracker.close)

        stack.enter_context(disk_errors_explained())
        recorder = stack.enter_context(open_recorder(Database(folder, request.storage), new))
        del new  # from here on the rows are mapped from disk, and shared with the workers
        split_table = partial(split, table, spec.validation, spec.search.seed, folds) if table else None
        repair_snapshot(recorder, split_table, progress.warn)
        del table, split_table
        data = load_snapshot(folder.data)
        workers.share(folder.data)
        costs, record = CostModel(data, spec), recorder.record
        job = make_job(record.setup, make_metric(spec, record.setup.table, data, request.metric_function))
        setup = resumed_setup(record, spec, costs, job.metric, data)
        _apply_setup(recorder, setup, request, costs, 1 if request.scheduler else workers.slots, progress)
        repair_trials(recorder, job, workers, budget, progress.warn)
        recorder.listeners = [progress.update, *([tracker.update] if tracker else [])]
        budget.tracking_seconds = lambda: tracker.seconds_needed if tracker else 0
        if tracker and recorder.record.trials:
            tracker.update(recorder.record)
        limit = len(record.trials) + len(recorder.enqueued()) if recipes else trial_limit(setup)
        with progress.training(
            recorder.record, workers.slots, limit, budget.share_used, searches=not recipes
        ):
            Coordinator(recorder, data, job, workers, costs, budget, request.policy, progress.warn).run()
            is_changed = len(recorder.record.trials) > len(record.trials)
            _finish(recorder, is_changed, data, job, workers, costs, budget, progress)
        workers.close()
        timeout = min(budget.until_exit(), MAX_SECONDS)
        if tracker and (warning := tracker.finish(recorder.record, timeout)):
            progress.warn(warning)
        return folder, recorder.record


def _start_workers(request: Request, spec: Spec) -> Workers:
    if request.scheduler:
        return ClusterWorkers(request.scheduler)
    return LocalWorkers(spec.search.workers or usable_cores())


def _given_folds(request: Request, table: Table | None) -> tuple[Fold, ...]:
    if request.folds is None:
        return ()
    if not table:
        raise SweepsError(f"Folds of your own need the rows too. Pass them, or leave out {option('folds')}.")
    return given_folds(table, request.folds, request.splitter_rows)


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


def _check_resumable(stored: Setup, spec: Spec, table: Table | None, folds: tuple[Fold, ...]) -> None:
    resplit = bool(folds) or splits_differently(stored.spec, spec)
    if table:
        data = split(table, spec.validation, spec.search.seed, folds) if resplit else None
        check_same_study(stored, spec, table.schema, table.fingerprint, data, bool(folds))
    elif resplit or spec.data != stored.spec.data:
        raise SweepsError(f"The table of study {stored.name!r} is gone, so it cannot be read or split anew.")
    else:
        check_same_study(stored, spec, stored.table, stored.fingerprint, None)


def _plan_study(
    request: Request,
    spec: Spec,
    table: Table,
    folds: tuple[Fold, ...],
    earlier: Record | None,
    workers: Workers,
    budget: Budget,
) -> tuple[Setup, Dataset]:
    data = split(table, spec.validation, spec.search.seed, folds)
    metric = make_metric(spec, table.schema, data, request.metric_function)
    setup = new_setup(spec, table, data, metric, workers.slots, earlier)
    setup, costs = setup.model_copy(update={"has_given_folds": bool(folds)}), CostModel(data, spec)
    costs.check_fits(setup.space, 1 if request.scheduler else workers.slots)
    cost_left = budget.cost_left(workers.slots)
    if spec.search.time and Proposer(setup, costs).min_first_cost(cost_left) > cost_left:
        raise budget.too_short()
    return setup, data


def _apply_setup(
    recorder: Recorder,
    setup: Setup,
    request: Request,
    costs: CostModel,
    local_workers: int,
    progress: Progress,
) -> None:
    """Stores this run's options and recipes. Its work must fit on the disk and in memory."""
    record, limit = recorder.record.changed(setup=setup), trial_limit(setup)
    ran = {trial.recipe for trial in record.trials if trial.state in ("complete", "diverged")}
    recipes = [each for each in request.policy.recipes if make_recipe(each) not in ran]
    will_train = limit is None or len(record.trials) < limit or recipes or recorder.enqueued()
    if will_train or not is_shipped(recorder.folder, record):
        check_disk_limit(recorder.folder, setup.spec.search.model_disk_gb)
        for space in (setup.space, *map(fixed_space, recipes)):
            costs.check_fits(space, local_workers)
    if setup.space != recorder.record.setup.space:
        more = (
            ""
            if will_train
            else f" To search the new one, raise {option('trials')} or give {option('time')}."
        )
        progress.say(f"The space has changed, and the trials so far are kept.{more}")
    recorder.set_setup(setup)
    for params in recipes:
        recorder.enqueue(params)


def _finish(
    recorder: Recorder,
    has_new_trials: bool,
    data: Dataset,
    job: Job,
    workers: Workers,
    costs: CostModel,
    budget: Budget,
    progress: Progress,
) -> None:
    """Ships the model and writes the report. The files come first, then the record of them."""
    folder = recorder.folder
    if not recorder.record.trials:
        raise budget.too_short()
    record = recorder.record.changed(results=results_on_disk(folder, recorder.record))
    if (
        has_new_trials
        or not is_shipped(folder, record)
        or record != recorder.record
        or not folder.report.exists()
    ):
        model = None
        if record.best and not is_shipped(folder, record):
            if record.result and record.result.refit:
                again = format_command("refit", folder.name, "TABLE")
                progress.warn(
                    f"The new model learns from the study's own table. For a newer one, run `{again}`."
                )
            selection, shares = select_members(record, data, folder, job.metric), importance(record)
            model, test_error, held_out, explanation = train_final_model(
                selection, job, workers, costs, budget
            )
            recorder.check_connection()
            result = new_result(record, selection, model, test_error, shares).model_copy(
                update={"explanation": explanation}
            )
            save_held_out(folder, result.version, held_out)
            ship(folder, model, result)
            record = record.changed(results=(*record.results, result))
        write_report(folder, record, folder.report, model, data)
    record_results(recorder, record)


def record_results(recorder: Recorder, record: Record) -> None:
    if record.current_result:
        update_latest_copy(recorder.folder, record.current_result.version)
    if record.results != recorder.record.results:
        recorder.set_results(record.results)


@contextmanager
def disk_errors_explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SweepsError(
            f"Cannot write {error.filename or 'the study'}: {error.strerror or error}. "
            "Free some disk space or make the folder writable, then run the same command again."
        ) from error
