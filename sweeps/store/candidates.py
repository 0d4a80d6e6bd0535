"""The best trials' weights and out-of-fold outputs, from which the final model is put together."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from nncore.arrays import Array
from sweeps.evaluate.cross_validation import FoldResult
from sweeps.store.archive import read_archive, write_archive
from sweeps.store.folder import StudyFolder
from sweeps.store.record import Trial

MOST_CANDIDATES = 100
MOST_BYTES = 500_000_000
REMEDY = "Restore it, or delete it to go on without that trial's weights."


def candidates(promising: Sequence[Trial]) -> list[Trial]:
    """The best trial, then the most promising that fit the disk. One that drops out never returns."""
    if not promising:
        return []
    best, head = (
        min(promising, key=lambda trial: (trial.dev_error, trial.number)),
        promising[:MOST_CANDIDATES],
    )
    totals = accumulate(trial.bytes for trial in head)
    return [
        best,
        *(
            trial
            for trial, total in zip(head, totals, strict=True)
            if total <= MOST_BYTES and trial is not best
        ),
    ]


def save_candidate(folder: StudyFolder, number: int, folds: Sequence[FoldResult]) -> None:
    arrays = {
        "outputs": np.concatenate([fold.dev_outputs for fold in folds]),
        "weights": np.concatenate([fold.weights for fold in folds]),
        "sizes": np.array([fold.weights.size for fold in folds]),
    }
    write_archive(folder.trial(number), arrays)


def load_outputs(folder: StudyFolder, number: int) -> Array:
    """(dev rows of all folds, outputs)"""
    with read_archive(folder.trial(number), REMEDY) as archive:
        return archive["outputs"]


def load_weights(folder: StudyFolder, number: int) -> list[Array]:
    """One flat array per fold."""
    with read_archive(folder.trial(number), REMEDY) as archive:
        return np.split(archive["weights"], archive["sizes"].cumsum()[:-1])
