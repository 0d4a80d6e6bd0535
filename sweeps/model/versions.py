"""Shipped models. Each is a numbered file that never changes, and is deleted only on request."""

import filecmp
import shutil
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sweeps.errors import SweepsError, option
from sweeps.evaluate.metrics import rarest_class
from sweeps.files import atomic_write
from sweeps.formatting import format_command
from sweeps.model.build import Selection
from sweeps.model.estimate import CONFIDENCE
from sweeps.model.model import Model, load_model
from sweeps.store.folder import StudyFolder
from sweeps.store.record import Record, Result


def results_on_disk(folder: StudyFolder, record: Record) -> list[Result]:
    """The record's results, and those of models that a run shipped but was killed before it recorded.

    If the latest model's file is lost, this restores it from its copy.
    """
    results, recorded = list(record.results), record.result.version if record.result else 0
    for version in folder.model_versions():
        if version > recorded and (result := _stored_result(folder.model_version(version), record)):
            results.append(result)
    lost = results and not results[-1].deleted and results[-1].version not in folder.model_versions()
    if lost and _stored_result(folder.model, record) == results[-1]:
        _copy(folder.model, folder.model_version(results[-1].version))
    return results


def is_shipped(folder: StudyFolder, record: Record) -> bool:
    """Whether the model that the study's trials and options give is its latest version, and is here."""
    result, ensemble = record.current_result, record.setup.spec.search.ensemble
    return result is not None and result.ensemble == ensemble and result.version in folder.model_versions()


def next_version(folder: StudyFolder, record: Record) -> int:
    return 1 + max([record.result.version if record.result else 0, *folder.model_versions()])


def new_result(
    record: Record, selection: Selection, model: Model, test_error: float | None, importance: dict[str, float]
) -> Result:
    last, classes, networks = record.result, record.setup.table.classes, model.ensemble.networks
    (expected, interval), (metrics, constant_metrics) = (
        selection.estimate(test_error),
        selection.usual_metrics(),
    )
    return Result(
        version=next_version(selection.folder, record),
        created=time.time(),
        trials=len(record.trials),
        ensemble=record.setup.spec.search.ensemble,
        members={trial.number: factor for trial, factor in selection.members},
        networks=len(networks),
        final_networks=sum(network.fold is None for network in networks),
        expected_error=expected,
        interval=interval,
        confidence=CONFIDENCE,
        test_error=test_error,
        test_looks=(last.test_looks if last else 0) + (test_error is not None),
        importance=importance,
        metrics=metrics,
        constant_metrics=constant_metrics,
        positive=classes[rarest_class(selection.data)] if len(classes) == 2 else None,
    )


def ship(folder: StudyFolder, model: Model, result: Result) -> None:
    """Writes the model as the version that its result names."""
    shipped = replace(model, metadata=model.metadata.model_copy(update={"result": result}))
    shipped.save(folder.model_version(result.version))


def update_latest_copy(folder: StudyFolder, version: int) -> None:
    path = folder.model_version(version)
    load_model(path)  # a damaged version must not replace a sound copy
    if not (folder.model.exists() and filecmp.cmp(path, folder.model, shallow=False)):
        _copy(path, folder.model)


def check_disk_limit(folder: StudyFolder, limit_gb: float) -> None:
    versions = folder.model_versions()
    used_gb = sum(folder.model_version(version).stat().st_size for version in versions) / 1e9
    if used_gb > limit_gb:
        delete = format_command("delete", f"{folder.name}@{versions[0]}")
        raise SweepsError(
            f"The models of study {folder.name!r} take {used_gb:.2g} GB, and the limit is {limit_gb:g} GB. "
            f"Delete those that you do not need, as with `{delete}`, or raise {option('model_disk_gb')}."
        )


def _stored_result(path: Path, record: Record) -> Result | None:
    with suppress(SweepsError):
        metadata = load_model(path).metadata
        if metadata.study_id in (record.setup.id, record.setup.copied_from):
            return metadata.result
    return None


def _copy(source: Path, target: Path) -> None:
    with atomic_write(target) as draft:
        shutil.copyfile(source, draft)
