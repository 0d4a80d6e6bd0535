"""What a user asks of a run, and the spec that follows from it."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sweeps.config.files import read_study_file, rebase_paths, table_stem
from sweeps.config.spec import Spec, build_spec
from sweeps.errors import SweepsError, option, suggest
from sweeps.evaluate.custom_metric import custom_name
from sweeps.io.names import normalize_name
from sweeps.search.coordinator import Policy
from sweeps.store.database import Database
from sweeps.store.folder import StudyFolder, study_folders
from sweeps.store.reading import read_record
from sweeps.store.record import Record, Setup
from sweeps.store.studies import open_record
from sweeps.system import usable_cores
from sweeps.workers.pool import ProcessPool


@dataclass(frozen=True)
class Request:
    source: Any  # a study file, a table's path, builtin:NAME, a study's name, rows in memory, or None
    options: dict[str, Any]  # keys of a study file, without their sections
    root: Path
    started: float  # a reading of time.monotonic
    test_rows: Any = None
    from_study: str | None = None
    storage: str | None = None
    tracking_uri: str | None = None
    scheduler: str | None = None
    track: bool = True
    policy: Policy = field(default_factory=Policy)
    folds: Any = None  # the user's own, in any form that `given_folds` takes
    splitter_rows: Any = None  # what their splitter is to see
    mlflow_pool: ProcessPool | None = None  # if MLflow is being loaded already
    parent: str = "studies"  # the folder within `root` that holds the study
    stem: str | None = None  # what the default name of a study of rows in memory begins with

    @property
    def metric_function(self) -> Callable[..., float] | None:
        metric = self.options.get("metric")
        return metric if callable(metric) else None

    @property
    def rows(self) -> Any:
        return None if isinstance(self.source, str | Path) else self.source

    def folder(self, name: str) -> StudyFolder:
        return StudyFolder(self.root, name, self.parent)

    def stored_setup(self, name: str) -> Setup | None:
        """The setup of the study of this name. If there is none, its folder must be free to use."""
        database = Database(self.folder(name), self.storage)
        if record := read_record(database, with_trials=False):
            return record.setup
        database.folder.check_unused(database)
        return None

    def earlier_study(self) -> Record | None:
        """The one that `from_study` names."""
        if not self.from_study:
            return None
        folder = self.folder(self.from_study)
        return open_record(folder, None if folder.database.exists() else self.storage)


def resolve_source(request: Request, earlier: Record | None) -> tuple[Spec, bool]:
    """The spec, and whether the source was the name of an existing study."""
    options = _plain_options(request)
    if request.rows is not None:
        return _rebased(_of_table(None, options, earlier)), False
    text = str(options.get("name") or "" if request.source is None else request.source)
    path, folder = Path(text), request.folder(text)
    if not text:
        new = f"Name the new study with {option('name')}."
        raise SweepsError(new if earlier else "Name a table, a study file or a study, or try builtin:digits.")
    is_file = request.source is not None and os.path.exists(path)
    if path.suffix.lower() == ".toml" and not folder.exists():
        spec = read_study_file(path, options)
        if earlier and spec.data.path is None:
            spec = read_study_file(
                path, earlier.setup.spec.data.model_dump(exclude_defaults=True) | _given(options)
            )
    elif text.startswith("builtin:") or (is_file and (options.get("target") or not folder.exists())):
        spec = _of_table(text, options, earlier)
    elif folder.exists() or (
        request.storage and not path.suffix and (not earlier or request.stored_setup(text))
    ):
        stored = request.stored_setup(text) or open_record(folder, request.storage).setup
        spec = build_spec(
            stored.spec.model_dump() | {"name": text}, _added_to(stored.spec, options) if earlier else options
        )
        if spec.name == text:
            return _rebased(spec), True
    elif earlier and (request.source is None or not path.suffix):
        spec = build_spec(
            earlier.setup.spec.model_dump() | {"name": text}, _added_to(earlier.setup.spec, options)
        )
    else:
        known = [each.name for each in study_folders(request.root)]
        known += [file.as_posix() for file in path.parent.glob("*.*")]
        remedy = suggest(text, known) if known else "Check the path, or try builtin:digits."
        raise SweepsError(f"There is no file or study named {text!r}. {remedy}")
    if spec.data.path is None:
        raise SweepsError(f"{text} names no table. Pass the rows, or set {option('path', 'table.csv')}.")
    return _rebased(spec), False


def _of_table(path: str | None, options: dict[str, Any], earlier: Record | None) -> Spec:
    """A study of this table. It inherits the options of an earlier study of the same target."""
    written: dict[str, Any] = {"data": {}}
    if earlier:
        setup = earlier.setup
        if normalize_name(options.get("target") or setup.table.target) == normalize_name(setup.table.target):
            written, options = setup.spec.model_dump(), _added_to(setup.spec, options)
            if path is None or Path(path).resolve() != Path(setup.spec.data.path or "").resolve():
                written["data"]["test"] = None
    data = written["data"] | {"path": path}
    return build_spec(written | {"name": path and table_stem(path), "data": data}, options)


def _added_to(inherited: Spec, options: dict[str, Any]) -> dict[str, Any]:
    """Columns that were left out stay so: one of them may be a leak."""
    if not (ignored := options.get("ignore")) or isinstance(ignored, str):
        return options
    return options | {"ignore": tuple(dict.fromkeys([*inherited.data.ignore, *ignored]))}


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if value is not None}


def _rebased(spec: Spec) -> Spec:
    """Relative paths let the project move."""
    return rebase_paths(spec, old=Path(), new=Path())


def _plain_options(request: Request) -> dict[str, Any]:
    """The options as a study file would have them."""
    options = {key: plain_value(value) for key, value in request.options.items()}
    if request.metric_function:
        options["metric"] = custom_name(request.metric_function)
    if isinstance(workers := options.get("workers"), int) and workers < 0:  # as scikit-learn's n_jobs counts
        options["workers"] = max(1, usable_cores() + 1 + workers)
    if request.folds is not None:
        if options.get("test_fraction") or options.get("repeats") not in (None, 1):
            raise SweepsError(
                f"Folds of your own are used as they are. Leave out {option('test_fraction')} and "
                f"{option('repeats')}, and pass any test rows as {option('test')}."
            )
        options["test_fraction"] = 0
    return options


def plain_value(value: Any) -> Any:
    """Without NumPy's types and paths."""
    if isinstance(value, Mapping):
        return {plain_value(key): plain_value(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain_value(each) for each in value]
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return str(value) if isinstance(value, Path) else value
