"""Writing the record, through Optuna, one transaction at a time."""

from typing import Any

import optuna
from optuna.storages import RDBStorage
from optuna.study import StudyDirection
from sqlalchemy import URL, text

from sweeps.evaluate.record import Setup, Stored, Trial
from sweeps.folder import replacing
from sweeps.search.frozen import distributions, frozen, widened
from sweeps.search.locking import advisory_key
from sweeps.search.quiet import quiet_optuna
from sweeps.search.storage import TRIAL_KEY, Storage


class Writer:
    def __init__(self, storage: Storage, setup: Setup) -> None:
        self._storage, self._setup, self._searched = storage, setup, distributions(setup)
        with storage.explained(), quiet_optuna():
            self._optuna = self._open_server() if storage.on_server else self._open_file()
            self._study = self._optuna.get_study_id_from_name(setup.name)

    def add(self, trial: Trial) -> None:
        attributes = {TRIAL_KEY: trial.model_dump(mode="json")}
        with self._storage.explained():
            self._optuna.create_new_trial(
                self._study, frozen(trial, widened(self._searched, trial), **attributes)
            )

    def set(self, key: str, value: Stored) -> None:
        """Stores one of the record's other parts: setup, reference or result."""
        with self._storage.explained():
            self._optuna.set_study_user_attr(self._study, key, value.model_dump(mode="json"))

    def close(self) -> None:
        _close(self._optuna)

    def _create_study(self, database: RDBStorage) -> None:
        if self._setup.name not in optuna.get_all_study_names(database):
            database.create_new_study([StudyDirection.MINIMIZE], self._setup.name)
        study = database.get_study_id_from_name(self._setup.name)
        database.set_study_user_attr(study, "setup", self._setup.model_dump(mode="json"))

    def _open_file(self) -> RDBStorage:
        path = self._storage.folder.database
        if not path.exists():  # built under another name, so that a kill leaves no half of it
            for leftover in path.parent.glob(f"{path.name}-*"):
                leftover.unlink()
            draft = path.with_name(f".{path.name}.part")
            database = _database(self._storage.url.set(database=str(draft)), "synchronous = OFF")
            self._create_study(database)
            with database.engine.connect() as link:
                link.exec_driver_sql("PRAGMA journal_mode = WAL")  # readers and the writer never wait
            _close(database)
            with replacing(path) as file:
                file.write(draft.read_bytes())
            draft.unlink()
        return _database(self._storage.url, "synchronous = FULL", skip_table_creation=True)

    def _open_server(self) -> RDBStorage:
        with self._storage.connect() as link:  # Optuna's tables must not be created by two runs at once
            link.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": advisory_key("tables")})
            database = _database(self._storage.url)
            self._create_study(database)
        with replacing(self._storage.folder.storage_address) as file:
            file.write(f"{self._storage}\n".encode())
        return database


def _database(url: URL, pragma: str | None = None, *, skip_table_creation: bool = False) -> RDBStorage:
    def configure(connection: Any, _: Any) -> None:
        connection.execute(f"PRAGMA {pragma}")

    options: dict[str, Any] = {"pool_pre_ping": True}
    if pragma:
        options = {"pool_events": [(configure, "connect")], "connect_args": {"timeout": 30}}
    return RDBStorage(
        url.render_as_string(hide_password=False), options, skip_table_creation=skip_table_creation
    )


def _close(database: RDBStorage) -> None:
    database.remove_session()
    database.engine.dispose()
