"""One coordinator per study. The system releases these locks when their holder dies."""

import os
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256

from filelock import FileLock, Timeout
from sqlalchemy import text

from sweeps.errors import SweepsError
from sweeps.files import remove_drafts
from sweeps.store.database import Storage

ADVICE = "Wait for it, stop it, or use another --name."


def advisory_key(name: str) -> int:
    return int.from_bytes(sha256(f"nn-sweeps {name}".encode()).digest()[:7])


@contextmanager
def sole_writer(storage: Storage) -> Iterator[None]:
    folder, holder = storage.folder, f"process {os.getpid()} on {socket.gethostname()}"
    note = folder.path / "holder.txt"
    with ExitStack() as held:
        if storage.on_server:  # the folder's lock cannot see other machines
            link = held.enter_context(storage.connect()).execution_options(isolation_level="AUTOCOMMIT")
            key = {"key": advisory_key(f"study {folder.name}"), "holder": holder}
            link.execute(text("SELECT set_config('application_name', :holder, false)"), key)
            if not link.execute(text("SELECT pg_try_advisory_lock(:key)"), key).scalar():
                other = link.execute(text(_ADVISORY_HOLDER), key).scalar() or "another process"
                raise SweepsError(f"Study {folder.name!r} is being run by {other}. {ADVICE}")
        folder.path.mkdir(parents=True, exist_ok=True)
        try:
            held.enter_context(FileLock(folder.path / "run.lock", timeout=0.3))
        except Timeout:
            other = "another process"
            with suppress(OSError):
                other = note.read_text() or other
            raise SweepsError(f"Study {folder.name!r} is being run by {other}. {ADVICE}") from None
        held.callback(note.unlink, missing_ok=True)
        note.write_text(f"{holder}, since {time.strftime('%H:%M:%S')}")
        for draft in folder.path.rglob(".*.part*"):  # of a run that was killed
            draft.unlink()
        remove_drafts(folder.path)
        yield


_ADVISORY_HOLDER = """
    SELECT application_name FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND ((classid::bigint << 32) | objid::bigint) = :key
"""
