"""Creating a study. Optuna builds its own tables."""

import optuna
from optuna.storages import RDBStorage
from sqlalchemy import URL, text

from sweeps.files import atomic_write
from sweeps.store.database import Storage
from sweeps.store.locking import advisory_key
from sweeps.store.quiet import quiet_optuna
from sweeps.store.record import Setup


def create_study(storage: Storage, setup: Setup) -> None:
    with storage.explained(), quiet_optuna():
        (_on_server if storage.on_server else _in_file)(storage, setup)


def _in_file(storage: Storage, setup: Setup) -> None:
    """Built under another name, so that a kill leaves no half of it."""
    path = storage.folder.database
    for leftover in path.parent.glob(f"{path.name}-*"):  # the log of a database that was deleted
        leftover.unlink()
    draft = path.with_name(f".{path.name}.part")
    _build(storage.url.set(database=str(draft)), setup, "PRAGMA journal_mode = WAL")  # readers never wait
    with atomic_write(path) as written:
        written.write_bytes(draft.read_bytes())
    draft.unlink()


def _on_server(storage: Storage, setup: Setup) -> None:
    with storage.connect() as link:  # Optuna's tables must not be created by two runs at once
        link.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": advisory_key("tables")})
        _build(storage.url, setup)


def _build(url: URL, setup: Setup, *statements: str) -> None:
    database = RDBStorage(url.render_as_string(hide_password=False), skip_compatibility_check=True)
    try:
        study = optuna.create_study(study_name=setup.name, storage=database, load_if_exists=True)
        study.set_user_attr("setup", setup.model_dump(mode="json"))
        with database.engine.connect() as link:
            for statement in statements:
                link.exec_driver_sql(statement)
    finally:
        database.remove_session()
        database.engine.dispose()
