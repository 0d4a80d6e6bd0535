"""Finds or creates a study's experiment. A tag says whose it is, as names can change and collide."""

from mlflow import MlflowClient
from mlflow.entities import Experiment, ViewType

from sweeps.store.record import Setup
from sweeps.tracking.destination import DATABASE, Destination
from sweeps.tracking.plugin import MARKER
from sweeps.tracking.tags import CHECKSUMS_TAG, OWNER_TAG, PENDING_TAG, STUDY_TAG, Tags, tag_updates

NAME_TAG = "mlflow.sweeps.name"  # the study's name when we last named the experiment


def open_experiment(client: MlflowClient, destination: Destination, setup: Setup) -> Experiment:
    """The study's experiment, restored if it was deleted, and renamed if the study was."""
    owned = _search(client, f"tags.`{OWNER_TAG}` = '{setup.id}'")
    experiment = owned[0] if owned else _adopt(client, setup) or _create(client, destination, setup)
    experiment_id = experiment.experiment_id
    old_name = experiment.tags.get(NAME_TAG) or setup.spec.name or setup.name
    if experiment.lifecycle_stage != "active":
        client.restore_experiment(experiment_id)
    if old_name != setup.name and experiment.name in _names(old_name, setup.id):
        client.rename_experiment(experiment_id, _free_name(client, setup))
    for key, value in sorted({NAME_TAG: setup.name, OWNER_TAG: setup.id}.items() - experiment.tags.items()):
        client.set_experiment_tag(experiment_id, key, value)
    _, in_mlruns, folder_name = experiment.artifact_location.rpartition("/mlruns/")
    if in_mlruns and not destination.url:
        (DATABASE.parent / folder_name).mkdir(parents=True, exist_ok=True)
        (DATABASE.parent / folder_name / MARKER).touch()
    return experiment


def update_experiment(client: MlflowClient, experiment_id: str, wanted: Tags) -> None:
    if updates := tag_updates(client.get_experiment(experiment_id).tags, wanted):
        # Tags are set one by one. The checksums also go first, so that after a kill either text is ours.
        for key, value in ({PENDING_TAG: updates[CHECKSUMS_TAG]} | updates).items():
            client.set_experiment_tag(experiment_id, key, value)


def _adopt(client: MlflowClient, setup: Setup) -> Experiment | None:
    """The experiment that nn-sweeps 0.1 filled with this study's runs, and gave no owner."""
    viewed = _search(client, f"tags.`mlflow.sharedViewState.leaderboard` LIKE '%{setup.id}%'")
    for experiment in filter(None, [client.get_experiment_by_name(setup.name), *viewed]):
        runs = [experiment.experiment_id], f"tags.{STUDY_TAG} = '{setup.id}'"
        if OWNER_TAG not in experiment.tags and client.search_runs(*runs, ViewType.ALL, max_results=1):
            return experiment
    return None


def _create(client: MlflowClient, destination: Destination, setup: Setup) -> Experiment:
    # By default MLflow would take mlruns/1, where an earlier store may have left its files.
    location = None if destination.url else (DATABASE.parent / setup.id).absolute().as_uri()
    tags = {OWNER_TAG: setup.id, NAME_TAG: setup.name}
    return client.get_experiment(client.create_experiment(_free_name(client, setup), location, tags))


def _names(study_name: str, study_id: str) -> list[str]:
    return [study_name, f"{study_name} ({study_id[:8]})", f"{study_name} ({study_id})"]


def _free_name(client: MlflowClient, setup: Setup) -> str:
    *names, last = _names(setup.name, setup.id)
    return next((name for name in names if not client.get_experiment_by_name(name)), last)


def _search(client: MlflowClient, condition: str) -> list[Experiment]:
    return client.search_experiments(ViewType.ALL, filter_string=condition, order_by=["creation_time ASC"])
