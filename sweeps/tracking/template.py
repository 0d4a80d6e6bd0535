"""An empty MLflow store. MLflow takes seconds to build one, so it is kept in the user's cache.

`python -m sweeps.tracking.template` builds it ahead of the first study.
"""

import sqlite3
from contextlib import ExitStack, closing, suppress
from functools import cache
from importlib.metadata import version

from platformdirs import user_cache_path

from sweeps.files import atomic_write
from sweeps.tracking.quiet import silence_mlflow


@cache
def empty_store() -> bytes:
    path = user_cache_path("nn-sweeps") / f"mlflow-{version('mlflow')}.db"
    with ExitStack() as stack:
        with suppress(OSError, sqlite3.Error):
            return _checked(path.read_bytes())
        with suppress(OSError, sqlite3.Error):
            from filelock import FileLock

            stack.enter_context(FileLock(path.with_suffix(".lock")))
            return _checked(path.read_bytes())  # whoever held the lock has built it
        store = _built_by_mlflow()
        with suppress(OSError), atomic_write(path) as written:
            written.write_bytes(store)
        return store


@cache
def known_revision() -> str | None:
    with closing(sqlite3.connect(":memory:")) as link:
        link.deserialize(empty_store())
        return revision(link)


def revision(link: sqlite3.Connection) -> str | None:
    """Which of MLflow's schemas a store has."""
    if not link.execute("SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'").fetchone():
        return None
    return str(link.execute("SELECT max(version_num) FROM alembic_version").fetchone()[0])


def _checked(store: bytes) -> bytes:
    with closing(sqlite3.connect(":memory:")) as link:
        if store:
            link.deserialize(store)
        if not revision(link) or link.execute("PRAGMA quick_check").fetchone() != ("ok",):
            raise sqlite3.DatabaseError("the cached store is damaged")
    return store


def _built_by_mlflow() -> bytes:
    """In memory, where its many migrations wait for no disk and a kill leaves nothing behind."""
    silence_mlflow()
    from mlflow.store.db.utils import _initialize_tables
    from sqlalchemy import StaticPool, create_engine

    with closing(sqlite3.connect(":memory:")) as link:
        engine = create_engine("sqlite://", creator=lambda: link, poolclass=StaticPool)
        _initialize_tables(engine)  # type: ignore[no-untyped-call]
        link.commit()
        link.execute("VACUUM")
        return link.serialize()


if __name__ == "__main__":
    empty_store()
