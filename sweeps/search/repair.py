"""Rebuilding a study's files that are missing or damaged."""

from collections.abc import Callable

from sweeps.data.dataset import Dataset
from sweeps.errors import SweepsError, option
from sweeps.evaluate.cross_validation import Job, evaluate_folds
from sweeps.formatting import pluralize
from sweeps.search.budget import Budget
from sweeps.store.candidates import is_intact, save_candidate
from sweeps.store.recorder import Recorder
from sweeps.store.snapshot import SPLIT_ARRAYS, checksums_of, damaged_arrays, save_snapshot
from sweeps.workers.base import Workers
from sweeps.workers.pool import WorkerDiedError


def repair_snapshot(
    recorder: Recorder, split_table: Callable[[], Dataset] | None, warn: Callable[[str], None]
) -> None:
    """Rebuilds the study's copy of its rows where it is damaged. `split_table` is None without the table."""
    setup, path = recorder.record.setup, recorder.folder.data
    if not (damaged := damaged_arrays(path, setup.checksums)):
        return
    fault = f"{path / damaged[0]}.npy is missing or damaged"
    if not split_table:
        raise SweepsError(f"{fault}. Restore it, or run the study on its table to rebuild it.")
    data = split_table()
    checksums = {name: checksum for name, checksum in checksums_of(data).items() if name in damaged}
    if any(checksums[name] != setup.checksums[name] for name in checksums.keys() & SPLIT_ARRAYS):
        raise SweepsError(
            f"{fault}, and this version would draw other folds. Restore it, or start a new study "
            f"from its best recipes with {option('name', 'NEW')} and {option('from_study', setup.name)}."
        )
    save_snapshot(path, data, only=damaged)
    recorder.set_setup(setup.model_copy(update={"checksums": setup.checksums | checksums}))
    warn(f"{fault}, so it was rebuilt from the table.")


def repair_trials(
    recorder: Recorder, job: Job, workers: Workers, budget: Budget, warn: Callable[[str], None]
) -> None:
    """Trains again the trials whose weights are lost. The same recipe and seed give the same weights."""
    setup, folder = recorder.record.setup, recorder.folder
    if not (lost := [trial for trial in recorder.candidates if not is_intact(folder, trial)]):
        return
    example = folder.trial(lost[0].position)
    fault = f"The weights of {pluralize(len(lost), 'trial')} are missing or damaged ({example})"
    if sum(trial.cost for trial in lost) > budget.cost_left(workers.slots):
        raise SweepsError(f"{fault}. Restore them, or give more {option('time')} to train them again.")
    warn(f"{fault}, so they are trained again.")
    jobs, folds = [job._replace(recipe=trial.recipe) for trial in lost], range(setup.folds)
    futures = [[workers.submit(0, evaluate_folds, job, [fold]) for fold in folds] for job in jobs]
    for trial in lost:
        try:
            results = [future.result()[0][0] for future in futures.pop(0)]
        except WorkerDiedError, MemoryError:
            raise SweepsError(f"A worker died. If memory is short, use fewer {option('workers')}.") from None
        save_candidate(
            folder, trial, [each.dev_outputs for each in results], [each.weights for each in results]
        )
