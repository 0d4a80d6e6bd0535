"""Connecting to a study's database: its own SQLite file, or a PostgreSQL server."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from optuna.storages import RDBStorage
from sqlalchemy import URL, StaticPool, make_url
from sqlalchemy.exc import ArgumentError

from sweeps.errors import SweepsError, option
from sweeps.files import atomic_write
from sweeps.store.folder import StudyFolder

SQLITE_BUSY_SECONDS, CONNECT_SECONDS = 30, 10
SIGNS_OF_DAMAGE = ("malformed", "not a database", "no such")  # in SQLite's messages


class Database:
    def __init__(self, folder: StudyFolder, address: str | None = None) -> None:
        if address is None and folder.exists() and folder.storage_address.exists():
            address = folder.storage_address.read_text().strip()
        self.folder, self.server = folder, None if address is None else _server_url(address)
        if self.server and folder.database.exists():
            raise SweepsError(
                f"Study {folder.name!r} is kept in {folder.database}. "
                f"Leave out {option('storage')}, or start a new study with {option('name')}."
            )

    def __str__(self) -> str:
        """The file or the address, without the password, so that it is safe to show and to store."""
        if not self.server:
            return str(self.folder.database)
        return str(self.server._replace(password=None).difference_update_query(["password", "sslpassword"]))

    @contextmanager
    def connect(self) -> Iterator[Any]:
        """A connection of the database's own driver. Its failures inside the block become messages."""
        try:
            with closing(self._connect_to_server(self.server) if self.server else self._open_file()) as link:
                yield link
        except SweepsError:
            raise
        except Exception as error:
            if explained := self._explain(error):
                raise explained from None
            raise

    @contextmanager
    def storage(self, connection: Any, *, create_tables: bool = False) -> Iterator[RDBStorage]:
        """Optuna's storage on that one connection.

        It never reconnects: a run's lock on a server belongs to its connection, and is lost with it.
        """
        unused = [connection]

        def first_connection() -> Any:
            if not unused:
                raise SweepsError(f"The connection to {self} was lost. Run the same command again to resume.")
            return unused.pop()

        storage = RDBStorage(
            "postgresql+psycopg://" if self.server else "sqlite://",
            {"creator": first_connection, "poolclass": StaticPool},
            skip_compatibility_check=True,
            skip_table_creation=not create_tables,
        )
        try:
            yield storage
        finally:
            storage.remove_session()

    @contextmanager
    def new_file(self) -> Iterator[RDBStorage]:
        """An empty SQLite storage, whose contents become the study's in one step when the block ends."""
        with closing(sqlite3.connect(":memory:")) as memory:
            with self.storage(memory, create_tables=True) as storage:
                yield storage
            if self.folder.database.exists():
                with self.connect() as connection:
                    memory.backup(connection)
                return
            for log in self.folder.database_logs:  # of a database that was deleted
                log.unlink(missing_ok=True)
            with atomic_write(self.folder.database) as draft:
                draft.write_bytes(memory.serialize())

    def damaged(self, cause: str) -> SweepsError:
        return SweepsError(f"{self} is damaged ({cause}). Restore it, or start afresh with {option('name')}.")

    def _open_file(self) -> sqlite3.Connection:
        path, log = self.folder.database, self.folder.database_logs[0]
        # Reading a write-ahead log needs an index file beside it, which a read-only disk cannot make.
        mode = "mode=rw" if _is_writable(path) else "mode=ro" if log.exists() else "immutable=1"
        return sqlite3.connect(f"{path.as_uri()}?{mode}", timeout=SQLITE_BUSY_SECONDS, uri=True)

    def _connect_to_server(self, url: URL) -> Any:
        try:
            import psycopg
        except ImportError:
            remedy = 'In the clone, run: pip install ".[postgres]"'
            raise SweepsError(f"{option('storage')} needs psycopg. {remedy}") from None
        login = url.translate_connect_args(username="user", database="dbname")
        settings: dict[str, Any] = {"connect_timeout": CONNECT_SECONDS, **login, **url.query}
        return psycopg.connect(**settings)

    def _explain(self, error: BaseException | None) -> SweepsError | None:
        """SQLAlchemy and Optuna each wrap the driver's error in one of their own."""
        while error and not type(error).__module__.startswith(("sqlite3", "psycopg")):
            error = error.__cause__
        if not error:
            return None
        cause = str(error).partition("\n")[0]
        if self.server:
            remedy = f"Check the server, and give its password in {option('storage')} or in PGPASSWORD."
        elif any(sign in cause for sign in SIGNS_OF_DAMAGE):
            return self.damaged(cause)
        else:
            remedy = "Free some disk space or make the folder writable, then run the same command again."
        return SweepsError(f"Cannot use {self}: {cause}. {remedy}")


def _is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)


def _server_url(address: str) -> URL:
    try:
        url = make_url(address)
    except ArgumentError, ValueError:
        url = None
    if url is None or url.get_backend_name() != "postgresql":
        form = "postgresql+psycopg://USER:PASSWORD@HOST/DATABASE"
        raise SweepsError(f"{option('storage')} must look like {form}.")
    return url.set(drivername="postgresql+psycopg")
