"""Study files, read and written."""

import os
import tomllib
from pathlib import Path
from typing import Any

import tomli_w

from sweeps.errors import SweepsError
from sweeps.spec.space import as_written
from sweeps.spec.study import Spec, build_spec


def read_study_file(path: Path, options: dict[str, Any]) -> Spec:
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SweepsError(
            f"Cannot read {path}: {error.strerror}. Check the path, or write one with `sweeps init`."
        ) from None
    except UnicodeDecodeError:
        raise SweepsError(f"{path} is not UTF-8, as TOML must be. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise SweepsError(
            f"{path} is not valid TOML: {error}. Retype that line, with plain spaces and straight quotes; "
            "a path with backslashes needs 'single' ones."
        ) from None
    spec = rebased(build_spec({"name": path.stem} | written, {}), old=path.parent, new=Path())
    return build_spec(spec.model_dump(), options)


def study_file_text(spec: Spec) -> str:
    written = spec.model_dump(exclude_defaults=True, exclude_none=True)
    written["space"] = {key: as_written(each) for key, each in spec.space.items()}
    return tomli_w.dumps(written)


def rebased(spec: Spec, *, old: Path, new: Path) -> Spec:
    """The spec with its files, now relative to `old`, made relative to `new` if they are near it."""

    def moved(file: str | None) -> str | None:
        if file is None or file.startswith("builtin:"):
            return file
        path, base = (old / Path(file).expanduser()).resolve(), new.resolve()
        near = path.is_relative_to(base.parent if base.name == "studies" else base)
        return Path(os.path.relpath(path, base) if near else path).as_posix()

    data = spec.data.model_copy(update={"path": moved(spec.data.path), "test": moved(spec.data.test)})
    return spec.model_copy(update={"data": data})


def table_stem(source: str) -> str:
    """The default name of a study of this table: `data/churn.csv.gz` gives `churn`."""
    return Path(source.removeprefix("builtin:").removesuffix(".gz")).stem[:80].strip()
