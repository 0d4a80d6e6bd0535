"""Finding a study in its database, and reading its record."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from optuna.storages import RDBStorage
from optuna.trial import FrozenTrial
from pydantic import ValidationError

from sweeps.errors import SweepsError, newer_format, option
from sweeps.store.database import Database
from sweeps.store.folder import FORMAT
from sweeps.store.migrations import upgrade_attributes, upgrade_trial
from sweeps.store.record import Record, Setup, Trial

TRIAL_KEY = "record"  # the user attribute that holds all of a trial


class Found(NamedTuple):
    """An Optuna study that nn-sweeps made."""

    name: str
    study_id: int
    record: Record  # without its trials


def read_record(database: Database, *, with_trials: bool = True) -> Record | None:
    """The record under the folder's name, in the current format. None if there is no such study."""
    if not database.server and not database.folder.database.exists():
        return None
    with database.connect() as connection:
        if database.server and not has_tables(connection):
            return None
        with database.storage(connection) as storage:
            found = find_study(database, storage)
            return found and (read_trials(database, storage, found) if with_trials else found.record)


def has_tables(server_connection: Any) -> bool:
    """Whether Optuna has set this server up. Its last step is to note the version of its tables."""
    return bool(server_connection.execute("SELECT to_regclass('alembic_version')").fetchone()[0])


def find_study(database: Database, storage: RDBStorage) -> Found | None:
    """The study that the folder belongs to. Raises SweepsError if another one has taken its name."""
    folder, manifest = database.folder, database.folder.read_manifest()
    name = manifest.name if manifest else folder.name
    if not database.server:  # the file goes with its folder, whatever that is called now
        ours = [each.study_name for each in storage.get_all_studies() if _is_ours(each.user_attrs)]
        name = ours[0] if len(ours) == 1 else name
    try:
        study_id = storage.get_study_id_from_name(name)
    except KeyError:
        if database.server:
            return None
        raise _name_taken(database) from None
    attributes = storage.get_study_user_attrs(study_id)
    if not _is_ours(attributes):
        if manifest and not attributes and not storage.get_n_trials(study_id):
            return None  # a run was killed while it created the study
        raise _name_taken(database)
    if (stored_format := attributes["setup"]["format"]) > FORMAT:
        raise newer_format(database, stored_format, FORMAT)
    with _damage_explained(database):
        attributes = upgrade_attributes(attributes)
        setup = Setup.model_validate(attributes["setup"] | {"name": folder.name})
        record = Record.model_validate(attributes | {"setup": setup, "trials": ()})
    if manifest and manifest.id not in (setup.id, setup.copied_from):
        raise _name_taken(database)
    return Found(name, study_id, record)


def read_trials(database: Database, storage: RDBStorage, found: Found) -> Record:
    """The record with its trials. Those that other programs added are passed over."""
    finished = (each for each in storage.get_all_trials(found.study_id, False) if each.state.is_finished())
    with _damage_explained(database):
        trials = sorted(filter(None, map(own_trial, finished)), key=lambda trial: trial.position)
    if [trial.position for trial in trials] != list(range(len(trials))):
        raise database.damaged("some trials are missing")
    return found.record.changed(trials=trials)


def own_trial(frozen: FrozenTrial) -> Trial | None:
    stored = frozen.user_attrs.get(TRIAL_KEY)
    if not (isinstance(stored, dict) and "dev_scores" in stored):
        return None
    return Trial.model_validate(upgrade_trial(stored) | {"number": frozen.number})


def _is_ours(attributes: dict[str, Any]) -> bool:
    return isinstance(setup := attributes.get("setup"), dict) and {"format", "id"} <= setup.keys()


def _name_taken(database: Database) -> SweepsError:
    return SweepsError(
        f"{database} holds someone else's study in place of {database.folder.name!r}: it was not made by "
        f"nn-sweeps in this folder. Nothing was changed. Give yours another name with {option('name')}."
    )


@contextmanager
def _damage_explained(database: Database) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValidationError) as error:
        raise database.damaged("its record cannot be read") from error
