"""The blend of a search's trials so far, which tells the sampler and the pruner what the ensemble lacks."""

from collections.abc import Sequence

import numpy as np
from cachetools import LRUCache
from threadpoolctl import ThreadpoolController

from nncore.arrays import Array
from sweeps.data.dataset import Dataset
from sweeps.evaluate.metrics import Metric
from sweeps.model.stacking import MAX_MEMBERS, DevRows, choose_blend
from sweeps.store.candidates import load_outputs
from sweeps.store.folder import StudyFolder
from sweeps.store.record import Factors, Trial

MAX_VALUES = 30_000  # rows × outputs


class RunningBlend:
    """It depends on the stored trials alone, so a resumed study finds the same one."""

    def __init__(self, data: Dataset, metric: Metric, folder: StudyFolder) -> None:
        self._dev, self._folder, self._blas = (
            DevRows(data, metric, MAX_VALUES),
            folder,
            ThreadpoolController(),
        )
        self._centered: LRUCache[int, Array] = LRUCache(2 * MAX_MEMBERS)  # by a trial's position

    def extended(self, earlier: Sequence[Trial], trial: Trial, outputs: Sequence[Array]) -> Factors:
        """The best blend of the earlier trials' members and a new trial, given its folds' dev outputs."""
        blend = earlier[-1].blend if earlier else {}
        if trial.state != "complete":
            return blend
        self._centered[trial.position] = new = self._dev.center(np.concatenate(outputs))
        factors = self._factors([*(self._load(earlier[position]) for position in blend), new])
        pairs = zip([*blend, trial.position], factors.round(4).tolist(), strict=True)
        return {position: factor for position, factor in pairs if factor}

    def share(self, earlier: Sequence[Trial], outputs: Array) -> float | None:
        """The share that a trial would get beside the earlier trials' blend, judged on its first folds."""
        if not earlier or not (blend := earlier[-1].blend):
            return None
        new = self._dev.center(outputs)
        parts = [factor * self._load(earlier[position])[: len(new)] for position, factor in blend.items()]
        factors = self._factors([np.sum(parts, axis=0), new])
        return float(factors[1] / (factors.sum() or 1))

    def _factors(self, centered: Sequence[Array]) -> Array:
        with self._blas.limit(limits=1):  # the cores are the workers'
            return choose_blend(self._dev.out_of_fold(centered)).factors

    def _load(self, trial: Trial) -> Array:
        if trial.position not in self._centered:
            self._centered[trial.position] = self._dev.center(load_outputs(self._folder, trial))
        return self._centered[trial.position]
