"""An MLflow plugin that finds a study's artifacts after its project was moved or copied.

MLflow stores absolute paths, and has no call to change them. It loads this module through the entry point
`mlflow.artifact_repository`, and then asks it to open every `file:` address.
"""

from pathlib import Path
from typing import Any

import mlflow
from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository
lazy from sqlalchemy import make_url  # which mlflow-skinny lacks, and needs only for a database

# Models that nn-sweeps 0.1 logged put their own copy of our packages first on the path. Importing this
# module has settled where `sweeps` comes from, so `nncore` must come from the same place.
import nncore  # noqa: F401

MARKER = ".nn-sweeps"  # in each folder of mlruns/ that holds a study's artifacts


def open_artifacts(uri: str, **options: Any) -> LocalArtifactRepository:
    uri = relocate(uri, options.get("tracking_uri") or mlflow.get_tracking_uri())
    return LocalArtifactRepository(uri, **options)


def relocate(uri: str, tracking_uri: str) -> str:
    """The address of a study's artifacts beside the store in use. Any other address is left as it is."""
    _, in_mlruns, rest = uri.rpartition("/mlruns/")
    if not in_mlruns or not tracking_uri.startswith("sqlite:///"):
        return uri
    mlruns = Path(make_url(tracking_uri).database or "").absolute().parent
    return f"{mlruns.as_uri()}/{rest}" if (mlruns / rest.partition("/")[0] / MARKER).exists() else uri
