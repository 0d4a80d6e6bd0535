"""MLflow's pages on the local store, served by this process."""

import json
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sweeps.errors import SweepsError, option
from sweeps.store.folder import StudyFolder
from sweeps.store.record import Record
from sweeps.tracking.destination import DATABASE, LOCAL_URI, Destination
from sweeps.tracking.tracker import call_projection

HOST = "127.0.0.1"
USUAL_PORTS = range(5000, 5020)
# The browser's settings for MLflow's pages, unless the user has chosen others. By default a click would lead
# to the pages for language models, a chat panel would cover the leaderboard, and charts would get 100 runs.
SETTINGS = {
    "mlflow.workflowType_v1": "machine_learning",
    "mlflow.assistant.fab.autoOpenedOnFirstLoad_v1": True,
    "runs_page.page_size_v0": 500,
}


def sync_here(folder: StudyFolder, record: Record) -> str:
    """Brings the local store up to date from this process, and returns the study's link within the pages."""
    destination = Destination.parse(folder.root, None)
    try:
        call_projection(destination, folder, "begin", record, True)
        while call_projection(destination, folder, "step"):
            pass
    except SweepsError as error:
        raise SweepsError(f"Cannot use {destination}: {error}.") from None
    return str(call_projection(destination, folder, "link"))


def listen(port: int | None) -> socket.socket:
    """On the given port, or else on the first usual one that is free, or else on any."""
    for each in USUAL_PORTS if port is None else ():
        with suppress(OSError):
            return socket.create_server((HOST, each))
    try:
        return socket.create_server((HOST, port or 0))
    except OSError as error:
        raise SweepsError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. "
            f"Give another {option('port')}, or none."
        ) from None


def serve(listener: socket.socket, on_ready: Callable[[], None]) -> None:
    """Serves the store that `sync_here` opened, until a signal stops it.

    `mlflow server` would start further processes, which each import MLflow anew and can outlive a kill.
    """
    import uvicorn  # before MLflow's app, which turns on its checks of hosts and origins if it finds a server
    from mlflow.server import app
    from mlflow.server.handlers import initialize_backend_stores

    page = Path(str(app.static_folder), "index.html").read_bytes()
    script = "".join(f"localStorage[{key!r}] ??= {json.dumps(value)!r};" for key, value in SETTINGS.items())
    app.view_functions["serve"] = lambda: page.replace(
        b"</head>", f"<script>{script}</script></head>".encode(), 1
    )
    initialize_backend_stores(LOCAL_URI, LOCAL_URI, DATABASE.parent.absolute().as_uri())
    on_ready()  # the socket is listening, so an early request waits rather than fails
    config = uvicorn.Config(app, interface="wsgi", log_config=None, timeout_graceful_shutdown=1)
    uvicorn.Server(config).run([listener])
