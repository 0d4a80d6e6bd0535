"""One call of `run`, from the spec to the final model."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from sweeps.columns.schema import Schema
from sweeps.config.spec import Spec
from sweeps.data.dataset import Dataset
from sweeps.errors import SweepsError
from sweeps.finishing import finish
from sweeps.report.progress import Progress
from sweeps.search.budget import Budget, too_little_time
from sweeps.search.coordinator import Coordinator
from sweeps.search.costs import CostModel
from sweeps.search.proposals import Proposer
from sweeps.search.setup import new_setup, resumed_setup
from sweeps.store.database import Storage
from sweeps.store.folder import StudyFolder
from sweeps.store.locking import sole_writer
from sweeps.store.record import Record, Setup
from sweeps.store.recorder import Recorder
from sweeps.store.snapshot import has_snapshot, load_snapshot, save_snapshot
from sweeps.system import usable_cores
from sweeps.tracking.tracker import Tracker
from sweeps.workers.local import LocalWorkers, Workers

if TYPE_CHECKING:
    from pandas import DataFrame

TRACKING_PATIENCE = 600  # seconds for MLflow to catch up at the end


@dataclass(frozen=True)
class Request:
    """A spec, and what is said about one run alone and never stored."""

    spec: Spec
    root: Path
    started: float  # on time.monotonic's scale
    rows: "DataFrame | None" = None
    test_rows: "DataFrame | None" = None
    stored: Record | None = None  # a study whose own copy of the rows stands in for its table
    inherit_from: Record | None = None
    storage: str | None = None
    tracking_uri: str | None = None
    scheduler: str | None = None
    track: bool = True


def run_study(request: Request, progress: Progress) -> tuple[StudyFolder, Record]:
    spec, clock = request.spec, Budget(request.spec.search.time, request.started)
    with ExitStack() as stack:
        workers = stack.enter_context(closing(_workers(request)))  # they start while the table is read

        # All that can be refused is refused before anything is written.
        table, fingerprint, data = _read(request, progress)
        folder = StudyFolder(request.root, spec.name or f"{table.target.strip()[:60]}-{fingerprint[:8]}")
        storage = Storage(folder, request.storage)
        sizing = CostModel(data, spec.data.image_shape, prune=spec.search.prune)
        old = request.inherit_from
        setup = new_setup(folder.name, spec, table, fingerprint, data, sizing, workers.slots, old)
        sizing.check_fits(setup.space, 1 if request.scheduler else workers.slots)
        if spec.search.time and not folder.exists():
            _check_time(Proposer(setup, sizing), clock, workers.slots)
        tracker = None
        if request.track:
            tracker = stack.enter_context(closing(Tracker(folder, request.tracking_uri)))

        stack.enter_context(_disk_trouble_explained())
        stack.enter_context(sole_writer(storage))
        ledger = stack.enter_context(closing(_open_ledger(storage, setup, data)))
        data = load_snapshot(folder.data)  # mapped, so that the coordinator holds no copy of its own
        workers.share(folder)

        ledger.listeners.append(progress.update)
        if tracker:
            ledger.listeners.append(tracker.update)
            if ledger.trials:
                tracker.update(ledger.record)
        with progress.training(ledger.record, workers.slots, clock):
            Coordinator(ledger, workers, sizing, clock).run()
        workers.close()
        finish(ledger, data, folder)
        if tracker and (trouble := tracker.finish(ledger.record, min(clock.until_exit(), TRACKING_PATIENCE))):
            progress.warn(trouble)
        return folder, ledger.record


def _open_ledger(storage: Storage, asked: Setup, data: Dataset) -> Recorder:
    folder, stored = storage.folder, storage.read()
    if stored is None:
        folder.model.unlink(missing_ok=True)  # of an earlier study by this name
        save_snapshot(folder.data, data)
        return Recorder(storage, Record(setup=asked), is_new=True)
    setup = resumed_setup(stored.setup, asked)
    if not has_snapshot(folder.data):
        save_snapshot(folder.data, data)
    ledger = Recorder(storage, stored.changed(setup=setup), is_new=False)
    if setup != stored.setup:
        ledger.open().set("setup", setup)
    return ledger


def _check_time(proposer: Proposer, clock: Budget, slots: int) -> None:
    left = clock.cost_left(slots)
    if proposer.first_cost(left) > left:
        raise too_little_time(clock.seconds)


def _workers(request: Request) -> Workers:
    if request.scheduler:
        from sweeps.workers.cluster import ClusterWorkers

        return ClusterWorkers(request.scheduler)
    return LocalWorkers(request.spec.search.workers or usable_cores())


def _read(request: Request, progress: Progress) -> tuple[Schema, str, Dataset]:
    if request.stored:
        setup = request.stored.setup
        return setup.table, setup.fingerprint, load_snapshot(StudyFolder(request.root, setup.name).data)
    from sweeps.data.profile import profile
    from sweeps.data.splits import split
    from sweeps.data.table import read_table

    spec = request.spec
    table = read_table(spec.data, request.rows, request.test_rows)
    data = split(table, spec.validation, spec.search.seed)
    progress.table(profile(table))
    return table.schema, table.fingerprint, data


@contextmanager
def _disk_trouble_explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        place = f" {error.filename}" if error.filename else " the study"
        raise SweepsError(
            f"Cannot write{place}: {error.strerror or error}. "
            "Free some disk space or make the folder writable, then run the same command again."
        ) from error
