"""The sink for an MLflow server, through MLflow's own client."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from sweeps.errors import SweepsError
from sweeps.tracking.artifacts import write_files
from sweeps.tracking.quiet import silence_mlflow
from sweeps.tracking.values import (
    STAMP_TAG,
    STUDY_TAG,
    Experiment,
    Files,
    Held,
    Run,
    Tags,
    TrackingError,
    run_key,
)

if TYPE_CHECKING:
    from mlflow import MlflowClient, entities

KNOCK_SECONDS, REQUEST_SECONDS = 2, 10
PAGE_RUNS = 250  # few enough for a slow server to answer in time


@dataclass(frozen=True)
class Server:
    url: str  # without the credentials, so that no message can quote them
    user: str = field(default="", repr=False)
    password: str = field(default="", repr=False)

    @classmethod
    def at(cls, uri: str) -> "Server":
        try:
            parts = urlsplit(uri)
            is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_web = False
        # A password with a bare / ? or # spills into the later parts.
        if not is_web or "@" in parts.path or parts.query or parts.fragment or len(uri.split()) > 1:
            raise SweepsError(
                "--tracking-uri must look like http://HOST:PORT or https://USER:PASSWORD@HOST, "
                "with any / ? or # in the password percent-encoded. Leave it out to log to mlruns/."
            )
        url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        return cls(url, unquote(parts.username or ""), unquote(parts.password or ""))

    def __str__(self) -> str:
        return self.url

    def warm_up(self) -> None:
        self._knock()
        _client(self)

    def survey(self, experiment: Experiment) -> tuple[str, dict[str, Held]]:
        """Runs of other studies of this name stay, as they may be a colleague's."""
        self.warm_up()
        client = _client(self)
        found = client.get_experiment_by_name(experiment.name)
        if found and found.lifecycle_stage != "active":
            client.restore_experiment(found.experiment_id)
        experiment_id = found.experiment_id if found else client.create_experiment(experiment.name)
        held: dict[str, Held] = {}
        runs = self._runs(experiment_id, experiment.study_id)
        for run in sorted(runs, key=lambda run: STAMP_TAG not in run.data.tags):
            key, is_active = run_key(run.data.tags), run.info.lifecycle_stage == "active"
            if key not in held:
                held[key] = Held(run.info.run_id, run.data.tags.get(STAMP_TAG))
                if not is_active:
                    client.restore_run(run.info.run_id)
            elif is_active:  # a request that timed out was carried out after all
                client.delete_run(run.info.run_id)
        return experiment_id, held

    def write(self, experiment_id: str, runs: Sequence[Run]) -> list[str]:
        return [self._write(experiment_id, run) for run in runs]

    def retag(self, runs: dict[str, Tags]) -> None:
        client = _client(self)
        from mlflow.entities import RunTag

        for run_id, tags in runs.items():
            client.log_batch(run_id, tags=[RunTag(*pair) for pair in tags.items()], synchronous=True)

    def annotate(self, experiment_id: str, tags: Tags) -> None:
        for key, value in tags.items():
            _client(self).set_experiment_tag(experiment_id, key, value)

    def _write(self, experiment_id: str, run: Run) -> str:
        """The run is created with the tags that identify it, and stamped only once it is whole."""
        client = _client(self)
        from mlflow.entities import Metric, Param

        unstamped = {key: value for key, value in run.tags.items() if key != STAMP_TAG}
        run_id = run.id or client.create_run(experiment_id, run.started, unstamped, run.name).info.run_id
        metrics = [Metric(key, value, run.ended, step) for key, value, step in run.points]
        client.log_batch(run_id, metrics, [Param(*pair) for pair in run.params.items()], synchronous=True)
        if run.files:
            self._upload(run_id, run.files)
        if run.status == "RUNNING":
            client.update_run(run_id, run.status)
        else:
            client.set_terminated(run_id, run.status, run.ended)
        self.retag({run_id: run.tags})
        return run_id

    def _upload(self, run_id: str, files: Files) -> None:
        with TemporaryDirectory() as folder:
            write_files(Path(folder), files)
            _client(self).log_artifacts(run_id, folder)

    def _runs(self, experiment_id: str, study_id: str) -> Iterator["entities.Run"]:
        from mlflow.entities import ViewType

        wanted, token = f"tags.{STUDY_TAG} = '{study_id}'", None
        while True:
            page = _client(self).search_runs(
                [experiment_id], wanted, ViewType.ALL, PAGE_RUNS, page_token=token
            )
            yield from page
            if not (token := page.token):
                return

    def _knock(self) -> None:
        """Finds out that nobody is there without the seconds that importing MLflow takes."""
        from ssl import SSLError
        from urllib.error import HTTPError
        from urllib.request import urlopen

        try:
            urlopen(f"{self.url}/health", timeout=KNOCK_SECONDS).close()
        except OSError as error:
            reason = getattr(error, "reason", error)
            # Either of these is an answer, and MLflow has its own settings for logins and certificates.
            if not isinstance(error, HTTPError) and not isinstance(reason, SSLError):
                raise TrackingError(f"it is unreachable ({reason}). Check the server") from None


@cache
def _client(server: Server) -> "MlflowClient":
    silence_mlflow()
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", str(REQUEST_SECONDS))
    os.environ["MLFLOW_HTTP_REQUEST_MAX_RETRIES"] = "0"  # a repeated request could create a run twice
    if server.user:
        os.environ.update(MLFLOW_TRACKING_USERNAME=server.user, MLFLOW_TRACKING_PASSWORD=server.password)
    from mlflow import MlflowClient, set_tracking_uri

    set_tracking_uri(server.url)  # uploads go by this, not by the client's
    return MlflowClient(server.url)
