"""The rows and folds that a model was trained and validated on."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nncore.arrays import Array
from sweeps.data.copies import hash_rows
from sweeps.data.dataset import Dataset, Features, Rows
from sweeps.evaluate.metrics import metric_for
from sweeps.model.build import Selection, select_members
from sweeps.model.ensemble import Head
from sweeps.model.members import Members
from sweeps.model.model import Model
from sweeps.store.candidates import load_held_out
from sweeps.store.folder import StudyFolder
from sweeps.store.record import Record
from sweeps.store.snapshot import load_snapshot
from sweeps.store.studies import open_record

MIN_SEEN_ROWS, MIN_SEEN_SHARE = 5, 0.1  # beyond the share that the table's own repeats explain


class Training:
    """Of a record's latest model or, if it has none, of its trials so far. A refit has rows of its own."""

    def __init__(self, folder: StudyFolder, record: Record, data: Dataset | None = None) -> None:
        """`data` are the study's rows, if they are loaded already."""
        if record.result and record.result.refit:
            folder = folder.refit(record.result.refit.folder)
            record, data = open_record(folder), None
        self.folder, self.setup, self._data = folder, record.setup, data
        self._record = record.as_of(record.result.version) if record.result else record

    @cached_property
    def data(self) -> Dataset:
        return self._data or load_snapshot(self.folder.data, self.setup.checksums)

    @cached_property
    def held_out(self) -> Array:
        """Each row's outputs from networks that did not learn from it, or NaN if all of them did."""
        result, data = self._record.result, self.data
        if result and self.folder.held_out(result.version).exists():
            return load_held_out(self.folder, result.version)
        outputs = self._selection.held_out()
        if len(data.test) and not self.setup.has_test_table:
            outputs[data.test] = self._selection.ensemble().outputs(data.features.take(data.test))
        return outputs

    @cached_property
    def dev_rows(self) -> Rows:
        return np.unique(np.concatenate([fold.dev for fold in self.data.folds]))

    def members(self, head: Head) -> Members:
        if not (result := self._record.result):
            return self._selection
        members = [(self._record.trial(number), factor) for number, factor in result.members.items()]
        return Members(
            self.setup, self.data, self.folder, metric_for(self.setup.metric, self.data), members, head
        )

    def model_so_far(self) -> Model:
        return self._selection.model(self._selection.ensemble())

    def with_statistics(self, model: Model) -> Model:
        """For a model that was not shipped with them."""
        members = self.members(model.ensemble.head)
        whole = members.model(model.ensemble, members.statistics(self.dev_rows, self.held_out[self.dev_rows]))
        return replace(whole, metadata=whole.metadata.model_copy(update={"result": self._record.result}))

    def find_seen(self, features: Features, y: Array) -> Array:
        """Which labelled rows the model learned from. None, if no more match than new rows would."""
        own = slice(len(self.held_out))
        known, counts = np.unique(_hashes(self.data.features.take(own), self.data.y[own]), return_counts=True)
        is_seen, by_chance = np.isin(_hashes(features, y), known), 1 - np.sum(counts == 1) / counts.sum()
        margin = MIN_SEEN_SHARE + 3 * np.sqrt(by_chance * (1 - by_chance) / len(y))
        return np.asarray(is_seen & (is_seen.sum() >= MIN_SEEN_ROWS and is_seen.mean() > by_chance + margin))

    @cached_property
    def _selection(self) -> Selection:
        """Later runs may have deleted the files of trials that were no members."""
        kept = set(self.folder.trial_positions())
        record = self._record.changed(
            trials=[trial for trial in self._record.trials if trial.position in kept]
        )
        return select_members(record, self.data, self.folder)


def _hashes(features: Features, y: Array) -> Any:
    hashes = sum(map(pd.util.hash_array, features.texts.T), pd.util.hash_array(y.astype(float)))
    has_others = features.numbers.size + features.codes.size
    return hashes + hash_rows(features._replace(texts=features.texts[:, :0])) if has_others else hashes
