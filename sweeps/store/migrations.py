"""Upgrading what earlier releases stored. No other module knows their formats.

A study's own attributes and files are migrated once. Finished trials and model files never change,
so they are upgraded as they are read.
"""

import json
import shutil
from collections.abc import Mapping
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np

from nncore.arrays import Array
from sweeps.errors import SweepsError
from sweeps.files import atomic_write
from sweeps.store.archive import as_bytes, read_archive
from sweeps.store.folder import ARRAYS, FORMAT, REQUIRED_ARRAYS, StudyFolder
from sweeps.store.record import Record, Setup
from sweeps.store.schema_migration import upgrade_schema
from sweeps.store.snapshot import SPLIT_ARRAYS, load_snapshot, stored_checksum
lazy from sweeps.data.table import Table

Json = dict[str, Any]

# Format 1 stored only the hyperparameters that differed from these.
FORMAT_1_RECIPE: Json = {
    "hidden": [64], "activation": "relu", "init": "auto", "scaling": "standard", "feature_scale": False,
    "dropout": 0.0, "input_dropout": 0.0, "dropout_fades": False, "scale_decay": 0.0,
    "embedding": "none", "embedding_size": 4, "embedding_decay": 0.0, "waves": 12, "frequency": 0.1,
    "bins": 32, "targeted_bins": 0.6, "sharp_bins": False, "category_size": 8,
    "lambda_": 0.0, "penalty": "l2", "penalty_per_weight": False,
    "loss": "squared", "log_target": False, "linear_trend": False,
    "optimizer": "adam", "learning_rate": 1e-3, "beta1": 0.9, "beta2": 0.999, "schedule": "constant",
    "epochs": 40, "batch_size": 128, "patience": 0, "seed": 0,
    "skip": False, "bandwidth": 1.0, "target_encoding": "none",
    "noise": 0.0, "mirror": False, "shift": 0.0, "zoom": 0.0, "rotation": 0.0,
}  # fmt: skip
FORMAT_1_CLIPS = {"standard": (1e3, np.inf), "robust": (1e3, 3.0), "none": (1e12, np.inf)}
FORMAT_1_MAX_ONE_HOT_LEVELS = 48
UNKNOWN_CHECKSUM = -1  # matches no array, so the next run rebuilds it from the table


def upgrade_attributes(attributes: Json) -> Json:
    """A study's user attributes. The setup keeps its format number until `migrate_files` has run."""
    setup, result = attributes["setup"], attributes.get("result")
    if setup["format"] == FORMAT:
        return attributes
    added = {"version": 1, "created": setup["created"], "confidence": 0.95}
    results = [result | added | {"networks": len(result["members"]) * setup["folds"]}] if result else []
    return attributes | {"setup": setup | {"table": upgrade_schema(setup["table"])}, "results": results}


def upgrade_trial(trial: Json) -> Json:
    if "recipe" in trial:
        return trial
    return trial | {
        "position": trial["number"],
        "recipe": _full_recipe(trial["params"]),
        "calibrated_scores": trial["promises"],
        "origin": "portfolio" if trial["origin"] == "opening" else trial["origin"],
        "state": "failed" if "workers kept dying" in (trial["failure"] or "") else trial["state"],
    }


def upgrade_model(archive: Mapping[str, Array]) -> Mapping[str, Array]:
    """The entries of a model file."""
    if archive["format"] == FORMAT:
        return archive
    old = json.loads(archive["description"].tobytes())
    members = [member | {"recipe": _full_recipe(member["params"])} for member in old["members"]]
    scalings, folds = {each["recipe"]["scaling"] for each in members}, range(len(old["fold_shares"]))
    arrays: dict[str, Array] = {}
    networks: list[Json] = []
    for index, (scaling, fold) in enumerate(product(sorted(scalings), folds)):
        for name, array in _preprocessor(archive, scaling, fold).items():
            arrays[f"preprocessors/{index}/{name}"] = array
        target = None if old["table"]["classes"] else archive[f"target/{scaling}/{fold}"].tolist()
        for member in (each for each in members if each["recipe"]["scaling"] == scaling):
            arrays[f"weights/{len(networks)}"] = archive[f"weights/{member['trial']}/{fold}"]
            factor = member["factor"] * old["fold_shares"][fold]
            networks.append(
                member | {"fold": fold, "factor": factor, "preprocessor": index, "target": target}
            )
    intercept = np.array(old["constant"]) * (1 - sum(member["factor"] for member in members))
    head = {
        "intercept": [*intercept],
        "decision_offsets": [*0 * intercept],
        "log_shift": None,
        "bounds": old["bounds"],
    }
    metadata = {"study": old["study"], "study_id": old["study_id"], "table": upgrade_schema(old["table"])}
    ensemble = {"networks": networks, "head": head, "n_classes": len(old["table"]["classes"])}
    unknown_ranges = np.full((2, len(arrays["preprocessors/0/center"])), np.nan)
    return arrays | {
        "metadata": as_bytes(json.dumps(metadata)),
        "ensemble": as_bytes(json.dumps(ensemble)),
        "ranges": unknown_ranges,
    }


def migrate_files(folder: StudyFolder, record: Record) -> Record:
    """Adds the files that the current format needs, and returns the record to store. Deletes nothing."""
    results = [
        result.model_copy(update={"deleted": not _keep_as_first_version(folder, record)})
        for result in record.results
    ]
    update = {"format": FORMAT, "checksums": _checksums(folder, record.setup)}
    update["has_test_table"] = _has_test_table(folder, record.setup)
    return record.changed(setup=record.setup.model_copy(update=update), results=results)


def _full_recipe(params: Json) -> Json:
    recipe = FORMAT_1_RECIPE | {"lambda_" if key == "lambda" else key: each for key, each in params.items()}
    if "width" in recipe:
        recipe["hidden"] = [recipe.pop("width")] * recipe.pop("depth")
    return recipe


def _preprocessor(archive: Mapping[str, Array], scaling: str, fold: int) -> dict[str, Array]:
    center, spread, holed, slots = (
        archive[f"{part}/{scaling}/{fold}"] for part in ("center", "spread", "holed", "slots")
    )
    return {
        "fill": center,
        "center": center * (scaling != "none"),
        "scale": spread,
        "clips": np.array(FORMAT_1_CLIPS[scaling]),
        "has_missing": holed,
        "level_index": slots,
        "quantiles": np.zeros((0, 2, 1)),
        "is_embedded": slots.max(axis=1, initial=0) > FORMAT_1_MAX_ONE_HOT_LEVELS,
    }


def _has_test_table(folder: StudyFolder, setup: Setup) -> bool:
    """Rows that were passed from Python left no trace but that they come last."""
    with suppress(SweepsError):
        data = load_snapshot(folder.data)
        if not setup.spec.data.order_by and len(data.test) and data.test[0] == len(data.y) - len(data.test):
            return True
    return setup.spec.data.test is not None


def _keep_as_first_version(folder: StudyFolder, record: Record) -> bool:
    """Copies the study's one model file, unless it is gone or is not the model that the result describes."""
    with suppress(SweepsError):
        with read_archive(folder.model, "") as archive:
            model = json.loads(archive["description"].tobytes())
        if (model["study_id"], model["trials"]) == (record.setup.id, record.results[0].trials):
            with atomic_write(folder.model_version(1)) as draft:
                shutil.copyfile(folder.model, draft)
    return folder.model_version(1).exists()


def _checksums(folder: StudyFolder, setup: Setup) -> dict[str, int]:
    names = [name for name in ARRAYS if name in REQUIRED_ARRAYS or (folder.data / f"{name}.npy").exists()]
    checksums = {name: stored_checksum(folder.data, name) for name in names}
    if None not in checksums.values() and not _may_match_fingerprint(folder, setup):
        checksums |= dict.fromkeys(checksums.keys() - SPLIT_ARRAYS)
    return {name: UNKNOWN_CHECKSUM if each is None else each for name, each in checksums.items()}


def _may_match_fingerprint(folder: StudyFolder, setup: Setup) -> bool:
    """Format 1 had no checksums, but the table's fingerprint usually shows whether its rows are intact."""
    if setup.spec.data.order_by or setup.spec.data.class_weight == "balanced":
        return True  # the fingerprint covers values that the snapshot does not hold
    data = load_snapshot(folder.data)
    tables = (
        Table(setup.table, data.features, data.y, data.weights, data.groups, test_rows=supplied)
        for supplied in (0, setup.test_rows)
    )
    return any(table.fingerprint == setup.fingerprint for table in tables)
