"""Reading the record from Optuna's tables.

It is plain SQL, because building Optuna's own trial objects would take most of the time of
`sweeps show` and of resuming a large study.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError
from sqlalchemy import URL, Connection, NullPool, create_engine, inspect, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError

from sweeps.errors import SweepsError, newer_format, suggest
from sweeps.store.folder import StudyFolder, study_folders
from sweeps.store.record import FORMAT, Record

TRIAL_KEY = "record"

STUDY_ATTRIBUTES = text("""
    SELECT key, value_json FROM study_user_attributes JOIN studies USING (study_id) WHERE study_name = :name
""")
TRIALS = text("""
    SELECT value_json FROM trials JOIN studies USING (study_id)
    LEFT JOIN trial_user_attributes AS attribute ON attribute.trial_id = trials.trial_id AND key = :key
    WHERE study_name = :name ORDER BY number
""")


class Storage:
    """The database of one study: its own SQLite file, or a PostgreSQL server."""

    def __init__(self, folder: StudyFolder, address: str | None = None) -> None:
        self.folder = folder
        if address is None and folder.storage_address.exists():
            address = folder.storage_address.read_text().strip()
        self.on_server = address is not None
        self.url = _server_url(address) if address else URL.create("sqlite", database=str(folder.database))
        if self.on_server and folder.database.exists():
            raise SweepsError(
                f"Study {folder.name!r} is kept in {folder.database}. Drop --storage, or use --name."
            )

    def __str__(self) -> str:
        """Safe to show and to store."""
        if not self.on_server:
            return str(self.folder.database)
        return str(self.url._replace(password=None).difference_update_query(["password", "sslpassword"]))

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turns a database's failure into a message."""
        try:
            yield
        except ImportError as error:
            raise SweepsError(
                '--storage needs psycopg. In the clone, run: pip install ".[postgres]"'
            ) from error
        except Exception as error:
            failure = error if isinstance(error, DBAPIError) else error.__cause__  # Optuna wraps some
            if not isinstance(failure, DBAPIError):
                raise
            cause = str(failure.orig).splitlines()[0]
            if self.on_server:
                remedy = "Check the server, and give its password in --storage or in PGPASSWORD."
            elif any(sign in cause for sign in ("malformed", "not a database", "no such")):
                raise self.damaged(cause) from None
            else:
                remedy = "Free some disk space or make the folder writable, then run the same command again."
            raise SweepsError(f"Cannot use {self}: {cause}. {remedy}") from None

    def damaged(self, cause: str) -> SweepsError:
        return SweepsError(f"{self} is damaged ({cause}). Restore it, or start afresh under another --name.")

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        options = {"connect_timeout": 10} if self.on_server else {"timeout": 30}
        with (
            self.explained(),
            create_engine(self.url, poolclass=NullPool, connect_args=options).connect() as link,
        ):
            yield link

    def read(self) -> Record | None:
        """None if the study has not been created."""
        if not self.on_server and not self.folder.database.exists():
            return None
        with self.connect() as link:
            if self.on_server and not inspect(link).has_table("trial_user_attributes"):
                return None
            attributes = link.execute(STUDY_ATTRIBUTES, {"name": self.folder.name}).all()
            trials = link.execute(TRIALS, {"name": self.folder.name, "key": TRIAL_KEY}).scalars().all()
        if self.on_server and not attributes and not trials:
            return None
        if None in trials:
            raise self.damaged("it holds a trial that nn-sweeps did not write")
        try:
            stored: dict[str, Any] = {key: json.loads(value) for key, value in attributes}
            if (found := stored["setup"]["format"]) > FORMAT:
                raise newer_format(self, found, FORMAT)
            record = Record.model_validate(stored | {"trials": [json.loads(trial) for trial in trials]})
        except (KeyError, TypeError, json.JSONDecodeError, ValidationError) as error:
            raise self.damaged(f"it holds no readable study named {self.folder.name!r}") from error
        if any(trial.number != place for place, trial in enumerate(record.trials)):
            raise self.damaged("some trials are missing")
        return record


def read_study(folder: StudyFolder, address: str | None = None) -> Record:
    if record := Storage(folder, address).read() if folder.exists() or address else None:
        return record
    known = [each.name for each in study_folders(folder.root)]
    hint = (
        suggest(folder.name, known)
        if known
        else "Start one with `sweeps run`, or go to the folder that holds studies/."
    )
    raise SweepsError(f"There is no study named {folder.name!r} here. {hint}")


def _server_url(address: str) -> URL:
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() != "postgresql":
        raise SweepsError("--storage must look like postgresql+psycopg://USER:PASSWORD@HOST/DATABASE.")
    return url.set(drivername="postgresql+psycopg")
