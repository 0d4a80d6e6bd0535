"""Opening, renaming and deleting studies."""

from contextlib import suppress
from pathlib import Path

from sweeps.api.study import Study
from sweeps.api.version import ModelVersion
from sweeps.errors import SweepsError
from sweeps.store.folder import StudyFolder, split_version
lazy from sweeps.config.spec import build_spec
lazy from sweeps.store.studies import delete_model, delete_study, rename_study


def load(name: str | Path, *, directory: str | Path = ".", storage: str | None = None) -> Study:
    """Opens a stored study or a model file.

    Parameters
    ----------
    name : str or path
        A study's name for its latest model, `NAME@N` for its Nth, or the path of a model file.
    directory : str or path
        The folder that holds studies/.
    storage : str
        The address of the PostgreSQL database that keeps the study's trials, if it needs a password.

    Examples
    --------
    >>> sweeps.load("wine@1").predict("new.csv")
    """
    return Study(ModelVersion.named(str(name), Path(directory), storage))


def rename(old: str, new: str, *, directory: str | Path = ".", storage: str | None = None) -> Study:
    """Renames a study and its experiment in MLflow, and returns it.

    Parameters
    ----------
    old, new : str
        Its name, and the name that it gets.
    directory, storage
        As for `load`.

    Examples
    --------
    >>> sweeps.rename("train", "churn")
    """
    root = Path(directory).resolve()
    folder = StudyFolder(root, str(build_spec({"name": new}, {}).name))
    rename_study(StudyFolder(root, old), folder, storage)
    study = Study(ModelVersion(folder, None, storage))
    if folder.tracking_state.exists():
        with suppress(SweepsError):  # the next run or `sync` renames its experiment instead
            study.sync()
    return study


def delete(name: str, *, directory: str | Path = ".", storage: str | None = None) -> None:
    """Deletes a study or one of its earlier models, without asking. What MLflow holds of it stays.

    Parameters
    ----------
    name : str
        A study's name, or `NAME@N` for one model.
    directory, storage
        As for `load`.

    Examples
    --------
    >>> sweeps.delete("churn@1")
    """
    folder, version = split_version(Path(directory).resolve(), name)
    if version is None:
        delete_study(folder, storage)
    else:
        delete_model(folder, version, storage)
