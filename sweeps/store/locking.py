"""One writer per study. The system releases these locks when their holder dies."""

import os
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256
from typing import Any

from filelock import FileLock, Timeout

from sweeps.errors import SweepsError, option
from sweeps.files import remove_drafts
from sweeps.store.folder import StudyFolder

LOCK_HOLDER = """
    SELECT application_name FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND ((classid::bigint << 32) | objid::bigint) = %s
"""


@contextmanager
def lock_folder(folder: StudyFolder) -> Iterator[None]:
    folder.path.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        try:
            held.enter_context(FileLock(folder.lock, timeout=0.3))
        except Timeout:
            holder = None
            with suppress(OSError):
                holder = folder.lock_holder.read_text()
            raise _busy(folder.name, holder) from None
        held.callback(folder.lock_holder.unlink, missing_ok=True)
        folder.lock_holder.write_text(f"{_this_process()}, since {time.strftime('%H:%M:%S')}")
        remove_drafts(folder.path)
        yield


def lock_on_server(connection: Any, name: str) -> None:
    """Keeps out runs on other machines, for as long as this PostgreSQL connection lasts."""
    key = [_advisory_key(f"study {name}")]
    connection.execute("SELECT set_config('application_name', %s, false)", [_this_process()])
    if not connection.execute("SELECT pg_try_advisory_lock(%s)", key).fetchone()[0]:
        holder = connection.execute(LOCK_HOLDER, key).fetchone()
        raise _busy(name, holder and holder[0])
    connection.commit()


@contextmanager
def lock_table_creation(connection: Any) -> Iterator[None]:
    """Two runs that create Optuna's tables on one server at once would both fail."""
    key = [_advisory_key("tables")]
    connection.execute("SELECT pg_advisory_lock(%s)", key)
    yield
    connection.execute("SELECT pg_advisory_unlock(%s)", key)
    connection.commit()


def _advisory_key(name: str) -> int:
    return int.from_bytes(sha256(f"nn-sweeps {name}".encode()).digest()[:7])


def _this_process() -> str:
    return f"process {os.getpid()} on {socket.gethostname()}"


def _busy(name: str, holder: str | None) -> SweepsError:
    return SweepsError(
        f"Study {name!r} is being run by {holder or 'another process'}. "
        f"Wait for it, stop it, or start another study with {option('name')}."
    )
