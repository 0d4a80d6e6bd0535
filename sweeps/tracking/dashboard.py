"""MLflow's UI on the local store."""

import os
import socket
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files

from sweeps.errors import SweepsError
from sweeps.store.folder import StudyFolder
from sweeps.store.record import Record
from sweeps.tracking.local import LocalStore
from sweeps.tracking.projection import Projection
from sweeps.tracking.quiet import silence_mlflow
from sweeps.tracking.values import TrackingError
from sweeps.tracking.views import view_link

HOST = "127.0.0.1"
USUAL_PORTS = range(5000, 5020)
# On a first visit, MLflow's chat panel would open by itself and cover a quarter of the leaderboard.
KEEP_CHAT_SHUT = '<script>localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] = true</script>'


def catch_up(folder: StudyFolder, record: Record) -> str:
    """Brings a study's runs up to date, and returns the link to its leaderboard within the UI."""
    store = LocalStore.of(folder.root)
    try:
        projection = Projection(store, folder, record)
        projection.show(record, final=record.current_result is not None or not record.best)
    except TrackingError as error:
        raise SweepsError(f"Cannot use {store}: {error}.") from None
    return view_link(projection.experiment_id)


def listen(port: int | None) -> socket.socket:
    """On the given port, or else on the first usual one that is free, or else on any."""
    for each in USUAL_PORTS if port is None else ():
        with suppress(OSError):
            return socket.create_server((HOST, each))
    try:
        return socket.create_server((HOST, port or 0))
    except OSError as error:
        raise SweepsError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Give another --port, or none."
        ) from None


def serve(store: LocalStore, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    """Until a signal stops it.

    `mlflow server` would start further processes, which each import MLflow anew and can outlive a kill.
    So this process is the server, and gives up its own MLflow settings to be that.
    """
    for name in [name for name in os.environ if name.lstrip("_").startswith("MLFLOW_")]:
        del os.environ[name]
    os.environ.update(
        _MLFLOW_SERVER_FILE_STORE=store.uri,
        _MLFLOW_SERVER_ARTIFACT_ROOT=store.folder.as_uri(),
        _MLFLOW_SGI_NAME="uvicorn",
        MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
    )
    silence_mlflow()
    import uvicorn
    from mlflow.server import app as pages
    from mlflow.server.asgi import app
    from mlflow.server.handlers import initialize_backend_stores

    pages.view_functions["serve"] = _front_page
    initialize_backend_stores(store.uri, store.uri, store.folder.as_uri())
    on_ready()  # the socket is listening, so an early request waits rather than fails
    uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1)).run([listener])


def _front_page() -> str:
    page = files("mlflow.server").joinpath("js/build/index.html").read_text(encoding="utf-8")
    return page.replace("</head>", f"{KEEP_CHAT_SHUT}</head>", 1)
