"""Opening, creating, renaming and deleting studies."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from uuid import uuid4

import optuna
from optuna.storages import RDBStorage

from sweeps.data.dataset import Dataset
from sweeps.errors import SweepsError, option
from sweeps.files import write_text
from sweeps.store.database import Database
from sweeps.store.folder import FORMAT, REFITS, StudyFolder, unknown_study
from sweeps.store.locking import lock_folder, lock_on_server, lock_table_creation
from sweeps.store.migrations import migrate_files
from sweeps.store.optuna_trials import quiet_optuna
from sweeps.store.reading import Found, find_study, read_record, read_trials
from sweeps.store.record import Record, Setup
from sweeps.store.recorder import Recorder, manifest_of
from sweeps.store.snapshot import save_snapshot


def open_record(folder: StudyFolder, address: str | None = None) -> Record:
    """A study's record. One of an earlier format is migrated, on disk too if that can be written now."""
    database = Database(folder, address)
    record = read_record(database) if folder.exists() or address else None
    if not record:
        if folder.exists():
            folder.check_unused(database)
        raise unknown_study(folder)
    if record.setup.format < FORMAT:
        with suppress(SweepsError, OSError), open_recorder(database) as recorder:
            return recorder.record
    return record


@contextmanager
def open_recorder(database: Database, new: tuple[Setup, Dataset] | None = None) -> Iterator[Recorder]:
    """Locks a study for writing. With `new`, it creates the study first."""
    folder = database.folder
    with ExitStack() as stack:
        if database.server:
            connection = stack.enter_context(database.connect())
            storage = stack.enter_context(_locked_server(database, connection))
            if not folder.exists() and find_study(database, storage):
                raise SweepsError(
                    f"Study {folder.name!r} on {database} was run in another folder, which holds its "
                    f"weights. Nothing was changed. Copy that folder to {folder.path}, or start a new study "
                    f"with {option('name', 'NEW')} and {option('from_study', folder.name)}."
                )
        stack.enter_context(lock_folder(folder))
        if new:
            _create(database, storage if database.server else None, *new)
        del new  # or this generator would keep the rows in memory for the whole run
        if not database.server:
            connection = stack.enter_context(database.connect())
            connection.execute("PRAGMA journal_mode = WAL")  # so that readers never wait for the run
            storage = stack.enter_context(database.storage(connection))
        if not (found := find_study(database, storage)):
            raise unknown_study(folder)
        if database.server:
            write_text(folder.storage_address, f"{database}\n")
        if found.name != folder.name:
            found = _follow_folder_name(database, storage, found)
        recorder = Recorder(folder, storage, found.name, read_trials(database, storage, found))
        if found.record.setup.format < FORMAT:
            migrated = migrate_files(folder, recorder.record)
            recorder.set_results(migrated.results)
            recorder.set_setup(migrated.setup)  # until this is stored, the study is still in the old format
        recorder.set_setup(recorder.record.setup)
        recorder.recover()
        yield recorder


def rename_study(old: StudyFolder, new: StudyFolder, address: str | None = None) -> Record:
    open_record(old, address)
    database = Database(old, address)
    if new.path.exists() or (database.server and read_record(_same_server(database, new), with_trials=False)):
        raise SweepsError(f"The name {new.name!r} is taken. Choose another.")
    with open_recorder(database):
        pass  # refuses a study that is running
    old.path.rename(new.path)
    with open_recorder(Database(new, address)) as recorder:
        return recorder.record


def delete_study(folder: StudyFolder, address: str | None = None) -> None:
    """Deletes a study's record and its own files. Anything else in its folder or its database stays."""
    database = Database(folder, address)
    if not folder.read_manifest():
        open_record(folder, address)  # raises unless the folder is a study's
    with lock_folder(folder):
        for refit in folder.refits():
            delete_study(refit)
        is_shared = _delete_from_shared_database(database)
        for path in (folder.report, *folder.stored_files(), *folder.database_logs):
            if not (is_shared and path in (folder.database, *folder.database_logs)):
                path.unlink(missing_ok=True)
    folder.lock.unlink(missing_ok=True)
    examples = folder.trial(0), folder.model_version(1), folder.held_out(1), folder.analysis(1, "", "")
    for path in (folder.data, *(each.parent for each in examples), folder.path / REFITS, folder.path):
        with suppress(OSError):  # it is gone already, or holds files of the user's
            path.rmdir()


def delete_model(folder: StudyFolder, version: int, address: str | None = None) -> None:
    open_record(folder, address).as_of(version)  # raises if there is no such version
    if version == max(folder.model_versions(), default=None):
        raise SweepsError(f"{folder.name}@{version} is the latest model. Delete the whole study instead.")
    with open_recorder(Database(folder, address)) as recorder:
        for path in (folder.model_version(version), folder.held_out(version)):
            path.unlink(missing_ok=True)
        results = {result.version: result for result in recorder.record.results}
        results[version] = results[version].model_copy(update={"deleted": True})
        recorder.set_results(list(results.values()))
        needed = {result.refit.folder for result in results.values() if result.refit and not result.deleted}
        if (
            (refit := results[version].refit)
            and refit.folder not in needed
            and folder.refit(refit.folder).exists()
        ):
            delete_study(folder.refit(refit.folder))


def _delete_from_shared_database(database: Database) -> bool:
    """Deletes the study from a server, or from a file with other studies too. Returns whether it did."""
    if not database.server and not database.folder.database.exists():
        return False
    with database.connect() as connection, database.storage(connection) as storage:
        found = find_study(database, storage)
        if not database.server and len(storage.get_all_studies()) == 1:
            return False
        if found and database.server:
            lock_on_server(connection, found.name)
        if found and not (database.server and _is_copy(database.folder, found)):
            storage.delete_study(found.study_id)
    return True


@contextmanager
def _locked_server(database: Database, connection: Any) -> Iterator[RDBStorage]:
    manifest = database.folder.read_manifest()
    for name in {database.folder.name, manifest.name if manifest else database.folder.name}:
        lock_on_server(connection, name)
    with ExitStack() as stack:
        with lock_table_creation(connection):
            storage = stack.enter_context(database.storage(connection, create_tables=True))
        yield storage


def _create(database: Database, server: RDBStorage | None, setup: Setup, data: Dataset) -> None:
    folder = database.folder
    if find_study(database, server) if server else folder.database.exists():
        raise SweepsError(f"Another run has just created study {folder.name!r}. Run the command again.")
    folder.check_unused(database)
    folder.write_manifest(manifest_of(setup, folder.name))
    save_snapshot(folder.data, data)
    if server:
        write_text(folder.storage_address, f"{database}\n")
    with ExitStack() as stack, quiet_optuna():
        storage = server or stack.enter_context(database.new_file())
        study = optuna.create_study(study_name=folder.name, storage=storage, load_if_exists=True)
        study.set_user_attr("setup", setup.model_dump(mode="json"))


def _follow_folder_name(database: Database, storage: RDBStorage, found: Found) -> Found:
    """Gives the Optuna study the name of its renamed or copied folder. Optuna can do so only by copying."""
    folder, is_copy = database.folder, _is_copy(database.folder, found)
    stored = storage.get_study_user_attrs(found.study_id)["setup"]
    changes = {"name": folder.name} | ({"id": uuid4().hex, "copied_from": stored["id"]} if is_copy else {})

    def copy(name: str, target: RDBStorage) -> None:
        new_name = folder.name if name == found.name else name
        optuna.copy_study(
            from_study_name=name, from_storage=storage, to_storage=target, to_study_name=new_name
        )
        if name == found.name:
            target.set_study_user_attr(target.get_study_id_from_name(new_name), "setup", stored | changes)

    with quiet_optuna():
        if database.server:
            _delete_unfinished_copy(database, storage, stored["id"])
            copy(found.name, storage)
        else:
            with database.new_file() as target:
                for study in storage.get_all_studies():
                    copy(study.study_name, target)
    setup = found.record.setup.model_copy(update=changes)
    folder.write_manifest(manifest_of(setup, folder.name))
    if database.server and not is_copy:
        storage.delete_study(found.study_id)
    return Found(folder.name, storage.get_study_id_from_name(folder.name), found.record.changed(setup=setup))


def _delete_unfinished_copy(database: Database, storage: RDBStorage, source_id: str) -> None:
    with suppress(KeyError):
        study_id = storage.get_study_id_from_name(database.folder.name)
        attributes = storage.get_study_user_attrs(study_id)
        if not isinstance(setup := attributes.get("setup"), dict) or setup.get("id") != source_id:
            raise SweepsError(f"{database} has a study named {database.folder.name!r}. Rename the folder.")
        storage.delete_study(study_id)


def _is_copy(folder: StudyFolder, found: Found) -> bool:
    """Whether the study still has its first folder beside this one."""
    original = StudyFolder(folder.root, found.name)
    if not original.exists() or original.path.samefile(folder.path):
        return False
    return not (manifest := original.read_manifest()) or manifest.id == found.record.setup.id


def _same_server(database: Database, folder: StudyFolder) -> Database:
    return Database(folder, database.server and database.server.render_as_string(hide_password=False))
