"""Training a model's recipes on another table, as the study's next model.

The recipes run as a small study of their own, in refits/. So they are cross-validated on the new rows, which
gives the new model its factors and errors, and a refit that is killed goes on where it stopped.
"""

import time
from dataclasses import replace
from typing import Any

from sweeps.columns.schema import ISO
from sweeps.config.space import DOMAINS
from sweeps.data.new_rows import open_like, training_names
from sweeps.errors import SweepsError
from sweeps.io.names import NameFinder
from sweeps.io.readers import file_name
from sweeps.io.source import Source
from sweeps.model.model import load_model
from sweeps.model.versions import check_disk_limit, next_version, results_on_disk, ship
from sweeps.report.html.page import write_report
from sweeps.report.progress import Progress
from sweeps.search.coordinator import Policy
from sweeps.store.candidates import load_held_out
from sweeps.store.database import Database
from sweeps.store.folder import REFITS, StudyFolder
from sweeps.store.record import Record, Refit, Result, Setup
from sweeps.store.studies import open_recorder
from sweeps.study.request import Request
from sweeps.study.run import disk_errors_explained, record_results, run_study

INHERITED_DATA = {"order_by", "weight", "class_weight", "image_shape", "utc", "target_missing"}


def refit(request: Request, folder: StudyFolder, base: Result, progress: Progress) -> Record:
    """`request.source` holds the new rows, and `base` is the result of the model whose recipes they train."""
    with disk_errors_explained(), open_recorder(Database(folder, request.storage)) as recorder:
        record = recorder.record.changed(results=results_on_disk(folder, recorder.record))
        check_disk_limit(folder, record.setup.spec.search.model_disk_gb)
        while base.refit:  # a refit may have left out some of the recipes that the search chose
            base = record.as_of(base.refit.version).results[-1]
        own_folder, own_record = _run_recipes(request, folder, record, base, progress)
        if not own_record.result:
            raise SweepsError(
                "None of the model's recipes could be trained on these rows. Run a study of them."
            )
        latest = record.results[-1]
        if latest.refit and latest.refit.folder == own_folder.name and not latest.deleted:
            progress.say(f"{folder.name}@{latest.version} was trained on these very rows, so it stays.")
        else:
            origin = {"version": base.version, "table": file_name(request.source), "folder": own_folder.name}
            result = _ship(folder, record, base, own_folder, own_record, origin)
            record = record.changed(results=(*record.results, result))
            write_report(folder, record, folder.report)
        record_results(recorder, record)
        return recorder.record


def _run_recipes(
    request: Request, folder: StudyFolder, record: Record, base: Result, progress: Progress
) -> tuple[StudyFolder, Record]:
    source = open_like(request.source, record.setup.table)
    NameFinder(source.names).require(record.setup.table.target, "to learn from")
    # Arrays match by position, so every version must have its columns in the same order.
    wanted, present = [*training_names(record.setup.table), *source.index_names], set(source.names)
    source = source.select([name for name in dict.fromkeys(wanted) if name in present])
    recipes = [record.trial(number).settings(DOMAINS) for number in base.members]
    given = {key: value for key, value in request.options.items() if value is not None}
    options = _inherited_options(record.setup, source) | {"trials": len(recipes)} | given
    where: dict[str, Any] = {
        "root": folder.path,
        "parent": REFITS,
        "stem": str(base.version),
        "storage": None,
        "track": False,
    }
    return run_study(
        replace(request, source=source, options=options, policy=Policy(recipes=recipes), **where), progress
    )


def _inherited_options(setup: Setup, source: Source) -> dict[str, Any]:
    """The columns keep their kinds and their reading, while levels and classes may be new."""
    spec, schema = setup.spec, setup.table
    kinds = {column.name: column.kind for column in schema.used_columns}
    dates = [each for each in (*schema.columns, schema.order_column) if each and each.kind == "date"]
    spelled = next((each for each in dates if each.date_format != ISO), None)
    roles = {schema.target, spec.data.weight}
    return {
        **spec.data.model_dump(include=INHERITED_DATA),
        **spec.search.model_dump(include={"preset", "ensemble", "seed"}),
        **({"date_format": spelled.date_format, "first_year": spelled.first_year} if spelled else {}),
        "target": schema.target,
        "task": "classification" if schema.classes else "regression",
        "group": schema.found_group if schema.found_group in source.names else spec.data.group,
        "kinds": kinds,
        "ignore": [name for name in source.names if name not in kinds and name not in roles],
        "case_sensitive": [each.name for each in schema.used_columns if each.case_sensitive],
        "metric": setup.metric,
        "test_fraction": 0,
    }


def _ship(
    folder: StudyFolder,
    record: Record,
    base: Result,
    own_folder: StudyFolder,
    own_record: Record,
    origin: dict[str, Any],
) -> Result:
    """Writes the refit's model as the study's next one, with the study's numbers for its trials."""
    own = own_record.results[-1]
    model, by_recipe = (
        load_model(own_folder.model_version(own.version)),
        {record.trial(each).recipe: each for each in base.members},
    )
    numbers = {trial.number: by_recipe[trial.recipe] for trial in own_record.trials}
    networks = tuple(
        each.model_copy(update={"trial": numbers[each.trial]}) for each in model.ensemble.networks
    )
    metadata = model.metadata.model_copy(update={"study": record.setup.name, "study_id": record.setup.id})
    latest, rows = record.results[-1], len(load_held_out(own_folder, own.version))
    changes = {
        "version": next_version(folder, record),
        "created": time.time(),
        "members": {numbers[number]: factor for number, factor in own.members.items()},
        "refit": Refit(rows=rows, **origin),
        **latest.model_dump(include={"trials", "ensemble", "test_looks", "importance"}),
    }
    result = own.model_copy(update=changes)
    ship(
        folder, replace(model, metadata=metadata, ensemble=replace(model.ensemble, networks=networks)), result
    )
    return result
