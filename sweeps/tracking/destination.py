"""Where a study is logged, the project's own store or a server, and how to get a client of it."""

import gc
import logging
import os
import sqlite3
import warnings
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit
from uuid import uuid4

lazy import mlflow
lazy import requests
lazy from filelock import FileLock
lazy from mlflow import MlflowClient

from sweeps.errors import SweepsError, option
from sweeps.files import atomic_write, remove_drafts

DATABASE = Path("mlruns/mlflow.db")  # from the project's folder
LOCAL_URI = f"sqlite:///{DATABASE.as_posix()}"
PING_SECONDS, REQUEST_SECONDS = 2, 10


@dataclass(frozen=True)
class Destination:
    root: Path  # the project
    url: str | None = None  # of a server, without the login, so that no message can quote that
    login: tuple[str, str] | None = field(default=None, repr=False)

    @classmethod
    def parse(cls, root: Path, uri: str | None) -> Destination:
        if uri is None:
            return cls(root.absolute())
        try:
            parts = urlsplit(uri)
            is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_web = False
        # A password with a bare / ? or # spills into the later parts.
        if not is_web or "@" in parts.path or parts.query or parts.fragment or len(uri.split()) > 1:
            raise SweepsError(
                f"{option('tracking_uri')} must look like http://HOST:PORT or https://USER:PASSWORD@HOST, "
                "with any / ? or # in the password percent-encoded."
            )
        url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        login = (unquote(parts.username), unquote(parts.password or "")) if parts.username else None
        return cls(root.absolute(), url, login)

    def __str__(self) -> str:
        return self.url or str(self.root / DATABASE)

    def prepare(self) -> str:
        """Sets this process up for MLflow, and returns the version of the MLflow that will show the runs.

        It writes nothing, as bad input must leave no folder behind.
        """
        self._set_up_process()
        if self.url:
            return _server_version(self.url)
        # Both are slow, so they are done while the command does its own work.
        import_module("mlflow.store.tracking.sqlalchemy_store")
        if not DATABASE.exists():
            _empty_store()
        return version("mlflow")

    def _set_up_process(self) -> None:
        """It changes the environment and the working directory, so it is only for processes that are ours."""
        gc.set_threshold(100_000)  # importing MLflow makes many objects and little garbage
        logging.disable()
        warnings.simplefilter("ignore")
        if not self.url:
            os.chdir(self.root)
            for name in [name for name in os.environ if name.lstrip("_").startswith("MLFLOW_")]:
                del os.environ[name]
        if self.login:
            os.environ["MLFLOW_TRACKING_USERNAME"], os.environ["MLFLOW_TRACKING_PASSWORD"] = self.login
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", str(REQUEST_SECONDS))
        os.environ.update(
            MLFLOW_HTTP_REQUEST_MAX_RETRIES="0",  # a repeated request could create a run twice
            MLFLOW_DISABLE_TELEMETRY="true",
            MLFLOW_DISABLE_AGENT_HINT="true",
            MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT="true",
            MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR="false",
        )

    def connect(self) -> MlflowClient:
        uri = self.url or _open_local_store()
        mlflow.set_tracking_uri(uri)  # uploads and the registry go by these, not by the client's
        mlflow.set_registry_uri(uri)
        return mlflow.MlflowClient(uri, uri)


def _server_version(url: str) -> str:
    """Also finds out that a server is down, sooner than importing MLflow would."""
    user, password, token = (os.getenv(f"MLFLOW_TRACKING_{key}") for key in ("USERNAME", "PASSWORD", "TOKEN"))
    login: dict[str, Any] = {"headers": {"Authorization": f"Bearer {token}"} if token else {}}
    login["auth"] = (user.encode(), (password or "").encode()) if user else None
    try:
        return requests.get(f"{url}/version", timeout=PING_SECONDS, **login).text
    except requests.exceptions.SSLError:
        return ""  # it is up, and MLflow has its own settings for certificates
    except requests.RequestException:
        raise SweepsError("it is unreachable") from None


def _open_local_store() -> str:
    """Creates the store, or checks that it has this MLflow's schema.

    Left to itself, MLflow creates and migrates a store in place, where a kill or a second process breaks it.
    """
    checked = DATABASE.with_name(".checked-by-mlflow")
    with FileLock(DATABASE.with_name(".lock")):
        if not DATABASE.exists() or not DATABASE.stat().st_size:
            Path(f"{DATABASE}-journal").unlink(missing_ok=True)  # SQLite would apply it to the new store
            remove_drafts(DATABASE.parent)
            with atomic_write(DATABASE) as draft:
                draft.write_bytes(_empty_store())
        elif not checked.exists() or checked.read_text() != version("mlflow"):
            _check_schema()
        checked.write_text(version("mlflow"))
    return LOCAL_URI


def _check_schema() -> None:
    try:
        if _open_in_memory(DATABASE) is None:
            return
    except sqlite3.DatabaseError as error:
        raise SweepsError(f"{error}. Restore it from a backup, or move it aside to start a new one") from None
    except Exception:  # MLflow does not know its schema
        pass
    raise SweepsError(
        "another version of MLflow made it. Install that version, or if it is an older one, "
        f"back the file up and run `mlflow db upgrade {LOCAL_URI}`"
    )


@cache
def _empty_store() -> bytes:
    return _open_in_memory(":memory:") or b""


def _open_in_memory(database: Path | str) -> bytes | None:
    """Lets MLflow open a copy of a database. Returns the copy's content if MLflow changed it."""
    uri = f"file:{uuid4().hex}?mode=memory&cache=shared"
    with closing(sqlite3.connect(database)) as original, closing(sqlite3.connect(uri, uri=True)) as copy:
        original.backup(copy)
        before = copy.serialize()
        MlflowClient(f"sqlite:///{uri}&uri=true").search_experiments(max_results=1)
        return after if (after := copy.serialize()) != before else None
