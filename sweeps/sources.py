"""What the SOURCE of `run` means: a study file, a table, a built-in table, a study's name, or rows."""

from pathlib import Path
from typing import Any

from sweeps.config.files import read_study_file, rebase_paths, table_stem
from sweeps.config.spec import Spec, build_spec
from sweeps.errors import SweepsError, suggest
from sweeps.store.database import read_study
from sweeps.store.folder import StudyFolder, study_folders
from sweeps.store.record import Record
from sweeps.study import Request

RUN_ONLY = ("storage", "tracking_uri", "scheduler", "track")


def request_for(source: Any, options: dict[str, Any], root: Path, started: float) -> Request:
    options = {key: str(value) if isinstance(value, Path) else value for key, value in options.items()}
    run_only = {key: options.pop(key) for key in RUN_ONLY if key in options}
    if old := options.pop("from_study", None):
        folder = StudyFolder(root, old)
        on_server = not folder.database.exists()
        run_only["inherit_from"] = read_study(folder, run_only.get("storage") if on_server else None)
    if not isinstance(options.get("test"), str | None):
        run_only["test_rows"] = options.pop("test")

    if not isinstance(source, str | Path):
        return Request(_located(build_spec({}, options)), root, started, rows=source, **run_only)
    text, path = str(source), Path(source)
    folder = StudyFolder(root, text)
    if path.suffix.lower() == ".toml" and not folder.exists():
        spec = read_study_file(path, options)
    elif text.startswith("builtin:") or (path.is_file() and (options.get("target") or not folder.exists())):
        spec = build_spec({"name": table_stem(text), "data": {"path": text}}, options)
    elif folder.exists() or (run_only.get("storage") and not path.suffix):
        return _resumed(read_study(folder, run_only.get("storage")), options, root, started, run_only)
    else:
        known = [each.name for each in study_folders(root)]
        known += [file.as_posix() for file in path.parent.glob("*.*")]
        hint = suggest(text, known) if known else "Check the path, or try builtin:digits."
        raise SweepsError(f"There is no file or study named {text!r}. {hint}")
    if spec.data.path is None:
        raise SweepsError(f'{text} names no table. Add path = "table.csv" under [data].')
    return Request(_located(spec), root, started, **run_only)


def _resumed(
    stored: Record, options: dict[str, Any], root: Path, started: float, run_only: dict[str, Any]
) -> Request:
    """Reads the table again if it is still there, to notice a change; else uses the study's own copy."""
    before = stored.setup.spec
    spec = _located(build_spec(before.model_dump() | {"name": stored.setup.name}, options))
    path = spec.data.path
    if path and (path.startswith("builtin:") or Path(path).exists()):
        return Request(spec, root, started, **run_only)
    splitting = ("folds", "repeats", "test_fraction")
    resplit = any(getattr(spec.validation, key) != getattr(before.validation, key) for key in splitting)
    if resplit or spec.data != before.data or spec.search.seed != before.search.seed:
        raise SweepsError(
            f"The table of study {stored.setup.name!r} is needed to read or split it anew. Run on the table."
        )
    return Request(spec, root, started, stored=stored, **run_only)


def _located(spec: Spec) -> Spec:
    """Files inside the project are stored by their relative path, so that the project can move."""
    return rebase_paths(spec, old=Path(), new=Path())
