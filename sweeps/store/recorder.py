"""The one writer of a study's record. It also holds the record in memory."""

from bisect import insort
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import optuna
from optuna.storages import RDBStorage
from optuna.trial import FrozenTrial, TrialState

from nncore.arrays import Array
from sweeps.store.candidates import candidates, save_candidate
from sweeps.store.folder import Manifest, StudyFolder
from sweeps.store.optuna_trials import stored_trial
from sweeps.store.reading import TRIAL_KEY, own_trial
from sweeps.store.record import Factors, Record, Reference, Result, Setup, Trial, rank_by_calibrated_error


class Recorder:
    """Each change is one transaction, made after the files that it refers to were written."""

    def __init__(self, folder: StudyFolder, storage: RDBStorage, name: str, record: Record) -> None:
        self.folder, self.record = folder, record
        self.leaders = rank_by_calibrated_error(record.trials)
        self.listeners: list[Callable[[Record], None]] = []  # each is called after every trial
        self._storage, self._study_id = storage, storage.get_study_id_from_name(name)
        self._study = optuna.load_study(study_name=name, storage=storage)
        self._next_number = 1 + max((trial.number for trial in record.trials), default=-1)

    @property
    def candidates(self) -> list[Trial]:
        return candidates(self.leaders, self._needed_blends)

    @property
    def _needed_blends(self) -> list[Factors]:
        """Those that a trial which is still to run may be judged against, and the models' own."""
        record = self.record
        shipped = {number for each in record.results if not each.deleted for number in each.members}
        members = {trial.position: 1.0 for trial in record.trials if trial.number in shipped}
        return [members, *(trial.blend for trial in record.trials[-record.setup.parallel_trials :])]

    def add(self, trial: Trial, outputs: Sequence[Array], weights: Sequence[Array]) -> None:
        """Stores a trial with each fold's dev outputs and weights. Optuna gives it its number."""
        leaders = list(self.leaders)
        if trial.state == "complete":
            insort(leaders, trial, key=lambda each: each.calibrated_error)
        kept = {each.position for each in candidates(leaders, [*self._needed_blends, trial.blend])}
        if trial.position in kept:
            save_candidate(self.folder, trial, outputs, weights)
        is_awaited = trial.origin == "enqueued" and trial.number in self.enqueued()
        number = self._finish(trial) if is_awaited else self._append(trial)
        stored = trial.model_copy(update={"number": number})
        self.leaders = [stored if each is trial else each for each in leaders]
        self.record = self.record.changed(trials=(*self.record.trials, stored))
        self._delete_weights_except(kept)
        for listener in self.listeners:
            listener(self.record)

    def enqueue(self, params: dict[str, Any]) -> None:
        if params not in self.enqueued().values():
            self._study.enqueue_trial(params)

    def enqueued(self) -> dict[int, dict[str, Any]]:
        """The params that users have asked for with `enqueue_trial`, by their trial's number."""
        waiting = self._trials(TrialState.WAITING)
        return {each.number: each.system_attrs.get("fixed_params", {}) for each in waiting}

    def reject(self, number: int, reason: str) -> None:
        """Fails an enqueued trial that cannot be run."""
        self._storage.set_trial_user_attr(self._trial_id(number), "failure", reason)
        self._storage.set_trial_state_values(self._trial_id(number), TrialState.FAIL)

    def set_setup(self, setup: Setup) -> None:
        if setup != self.record.setup:
            self._study.set_user_attr("setup", setup.model_dump(mode="json"))
            self.record = self.record.changed(setup=setup)
        self.folder.write_manifest(manifest_of(setup, self._study.study_name))

    def set_reference(self, reference: Reference) -> None:
        self._study.set_user_attr("reference", reference.model_dump(mode="json"))
        self.record = self.record.changed(reference=reference)

    def set_results(self, results: Sequence[Result]) -> None:
        self._study.set_user_attr("results", [result.model_dump(mode="json") for result in results])
        self.record = self.record.changed(results=results)

    def check_connection(self) -> None:
        """Raises if the connection, and with it the lock on a server, was lost."""
        self._storage.get_study_name_from_id(self._study_id)

    def recover(self) -> None:
        """Completes what a killed run left half done."""
        for frozen in self._trials(TrialState.WAITING, TrialState.RUNNING):
            if trial := own_trial(frozen):
                self._finish(trial)
                self.record = self.record.changed(trials=(*self.record.trials, trial))
        self.leaders = rank_by_calibrated_error(self.record.trials)
        self._delete_weights_except({each.position for each in self.candidates})

    def _append(self, trial: Trial) -> int:
        frozen = stored_trial(self.record.setup, trial)
        frozen.user_attrs = {TRIAL_KEY: _to_json(trial)}
        self._study.add_trial(frozen)
        for number in count(self._next_number):  # other programs may have added trials before this one
            stored = self._storage.get_trial_user_attrs(self._trial_id(number)).get(TRIAL_KEY)
            if stored == frozen.user_attrs[TRIAL_KEY]:
                break
        self._next_number = number + 1
        return number

    def _finish(self, trial: Trial) -> int:
        """Fills in a waiting trial. That takes several transactions, so the first holds all of the trial."""
        storage, trial_id = self._storage, self._trial_id(trial.number)
        frozen = stored_trial(self.record.setup, trial)
        storage.set_trial_user_attr(trial_id, TRIAL_KEY, _to_json(trial))
        storage.set_trial_state_values(trial_id, TrialState.RUNNING)
        for key in frozen.params.keys() - storage.get_trial_params(trial_id).keys():
            distribution = frozen.distributions[key]
            value = distribution.to_internal_repr(frozen.params[key])
            storage.set_trial_param(trial_id, key, value, distribution)
        for fold, score in frozen.intermediate_values.items():
            storage.set_trial_intermediate_value(trial_id, fold, score)
        storage.set_trial_state_values(trial_id, frozen.state, frozen.values)
        return trial.number

    def _trials(self, *states: TrialState) -> list[FrozenTrial]:
        return self._storage.get_all_trials(self._study_id, deepcopy=False, states=states)

    def _trial_id(self, number: int) -> int:
        return self._storage.get_trial_id_from_study_id_trial_number(self._study_id, number)

    def _delete_weights_except(self, positions: set[int]) -> None:
        for position in set(self.folder.trial_positions()) - positions:
            self.folder.trial(position).unlink(missing_ok=True)


def manifest_of(setup: Setup, name: str) -> Manifest:
    return Manifest(setup.id, name, tuple(filter(None, (setup.spec.data.path, setup.spec.data.test))))


def _to_json(trial: Trial) -> dict[str, Any]:
    return trial.model_dump(mode="json", exclude={"number"})
