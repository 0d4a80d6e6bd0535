"""The command that retrains a study's best recipe on fewer rows."""

from collections.abc import Sequence
from contextlib import closing

import click
lazy from rich.progress import track

from sweeps.cli import common
from sweeps.errors import SweepsError
from sweeps.formatting import format_command
from sweeps.store.folder import StudyFolder
lazy from sweeps.diagnosis.resampling import Fit, Refit, refit, retrain
lazy from sweeps.evaluate.cross_validation import Job
lazy from sweeps.evaluate.metrics import metric_for
lazy from sweeps.report.console import console
lazy from sweeps.report.learning_curve import data_size_summary, print_data_size
lazy from sweeps.store.snapshot import load_snapshot
lazy from sweeps.system import usable_cores
lazy from sweeps.workers.local import LocalWorkers
lazy from sweeps.workers.pool import WorkerDiedError


@click.command()
@click.argument("name")
@click.option("--workers", type=click.IntRange(1), help="Worker processes.  [default: all cores]")
@common.storage
@common.as_json
def diagnose(name: str, workers: int | None, storage: str | None, as_json: bool) -> None:
    """Say whether more data would help.

    Retrains the best recipe on growing shares of the rows, and splits its error into bias and variance.
    The study is not changed, and its test rows are not used.
    """
    folder, record = common.open_study(name, storage)
    if not record.best:
        raise SweepsError(
            f"Study {name!r} has no complete trial. Run more: {format_command('run', name, '--time 60s')}"
        )
    data = load_snapshot(folder.data, record.setup.checksums)
    job = Job(record.best.recipe, metric_for(record.setup.metric, data), record.setup.spec.data.image_shape)
    rounds = retrain(data, job, lambda tasks: _train(tasks, folder, workers))
    summary = data_size_summary(record, data, rounds)
    (common.print_json if as_json else print_data_size)(summary)


def _train(tasks: Sequence[Refit], folder: StudyFolder, slots: int | None) -> list[Fit | None]:
    stderr = console(stderr=True)
    stderr.print(f"Retraining the best recipe {len(tasks)} times.")
    with closing(LocalWorkers(min(slots or usable_cores(), len(tasks)))) as workers:
        workers.share(folder.data)
        futures = [workers.submit(0, refit, task) for task in tasks]
        try:
            waited = track(futures, "", console=stderr, transient=True, disable=not stderr.is_terminal)
            return [future.result()[0] for future in waited]
        except WorkerDiedError, MemoryError:
            raise SweepsError("A worker died, perhaps for lack of memory. Use fewer --workers.") from None


COMMANDS = (diagnose,)
