"""Model versions as MLflow's logged models, and in its registry."""

import re
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow
from mlflow import MlflowClient
from mlflow.entities import LoggedModel, LoggedModelOutput, LoggedModelStatus, Run

from sweeps.model.model import load_model
from sweeps.store.record import Record, Result
from sweeps.tracking.pyfunc import save_pyfunc
from sweeps.tracking.runs import result_metrics, study_params
from sweeps.tracking.tags import OWNER_TAG, STUDY_TAG


def is_ready(model: LoggedModel | None) -> bool:
    return model is not None and model.status == LoggedModelStatus.READY


def log_model(
    client: MlflowClient, summary: Run, record: Record, result: Result, file: Path, begun: LoggedModel | None
) -> LoggedModel:
    """Logs a version, or completes the one that was `begun`. Once it is ready, nothing writes to it again."""
    setup, run_id = record.setup, summary.info.run_id
    sizes = {"version": result.version, "trials": result.trials, "members": len(result.members)}
    if refit := result.refit:
        sizes |= {"refit_of_version": refit.version, "rows": refit.rows}
    model = begun or client.create_logged_model(
        summary.info.experiment_id,
        name=re.sub("[/:.%\"']", "_", f"{setup.name}@{result.version}"),  # MLflow refuses these characters
        source_run_id=run_id,
        tags={OWNER_TAG: f"{setup.id}@{result.version}", STUDY_TAG: setup.id},
        params=study_params(setup) | {key: str(size) for key, size in sizes.items()},
    )
    with TemporaryDirectory() as scratch:
        table = load_model(file).metadata.table if result.refit else setup.table
        folder = save_pyfunc(Path(scratch), file, table, model.model_id, run_id)
        client.log_model_artifacts(model.model_id, str(folder))
    if not model.metrics:
        client.log_batch(run_id, result_metrics(record, result, model.model_id), synchronous=True)
    outputs = client.get_run(run_id).outputs
    if not outputs or all(output.model_id != model.model_id for output in outputs.model_outputs):
        client.log_outputs(run_id, [LoggedModelOutput(model.model_id, result.trials)])
    return client.finalize_logged_model(model.model_id, LoggedModelStatus.READY)


def register_model(client: MlflowClient, model: LoggedModel, name: str) -> int:
    """The registry's version of a logged model under `name`, which is added if there is none."""
    tags = {OWNER_TAG: model.tags[OWNER_TAG]}
    for known in client.search_model_versions(f"tags.`{OWNER_TAG}` = '{tags[OWNER_TAG]}'"):
        if known.name == name:
            return int(known.version)
    with redirect_stderr(StringIO()):  # unlike the client's call, this also links the model's page to it
        return int(mlflow.register_model(f"models:/{model.model_id}", name, tags=tags).version)
