"""The best trials' weights and out-of-fold outputs, from which the final model is built."""

from collections.abc import Iterable, Sequence
from itertools import accumulate

import numpy as np

from nncore.arrays import Array
from sweeps.errors import SweepsError
from sweeps.store.archive import read_archive, write_archive
from sweeps.store.folder import StudyFolder
from sweeps.store.record import Factors, Trial

MAX_CANDIDATES = 100
MAX_BYTES = 500_000_000
REMEDY = "Run the study again, and that trial is trained anew."


def candidates(leaders: Sequence[Trial], blends: Iterable[Factors] = ()) -> list[Trial]:
    """The trials whose files are kept: the best one, the first of `leaders` and the members of `blends`."""
    if not leaders:
        return []
    best = min(leaders, key=lambda trial: (trial.dev_error, trial.position))
    totals = accumulate(trial.bytes for trial in leaders[:MAX_CANDIDATES])
    fitting, members = sum(total <= MAX_BYTES for total in totals), set[int]().union(*blends)
    kept = (trial for rank, trial in enumerate(leaders) if rank < fitting or trial.position in members)
    return [best, *(trial for trial in kept if trial is not best)]


def save_candidate(
    folder: StudyFolder, trial: Trial, outputs: Sequence[Array], weights: Sequence[Array]
) -> None:
    arrays = {
        "started": np.array(trial.started),  # tells the file from that of another trial at this position
        "outputs": np.concatenate(outputs),
        "weights": np.concatenate(weights),
        "sizes": np.array([each.size for each in weights]),
    }
    write_archive(folder.trial(trial.position), arrays)


def load_outputs(folder: StudyFolder, trial: Trial) -> Array:
    """The dev outputs of all folds, one after another: (rows, outputs)."""
    return _load(folder, trial, "outputs")[0]


def load_weights(folder: StudyFolder, trial: Trial) -> list[Array]:
    """One flat array per fold."""
    weights, sizes = _load(folder, trial, "weights", "sizes")
    return np.split(weights, sizes.cumsum()[:-1])


def save_held_out(folder: StudyFolder, version: int, outputs: Array) -> None:
    """A model's own out-of-fold outputs. They outlast the trials that it was chosen from."""
    write_archive(folder.held_out(version), {"outputs": outputs})


def load_held_out(folder: StudyFolder, version: int) -> Array:
    with read_archive(folder.held_out(version), "Restore it, or delete it to have it made anew.") as archive:
        return archive["outputs"]


def is_intact(folder: StudyFolder, trial: Trial) -> bool:
    try:
        _load(folder, trial, "outputs", "weights", "sizes")
    except SweepsError:
        return False
    return True


def _load(folder: StudyFolder, trial: Trial, *names: str) -> list[Array]:
    with read_archive(folder.trial(trial.position), REMEDY) as archive:
        if archive.get("started", trial.started) != trial.started:
            raise SweepsError(f"{folder.trial(trial.position)} belongs to another trial. {REMEDY}")
        return [archive[name] for name in names]
