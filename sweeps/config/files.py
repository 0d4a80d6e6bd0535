"""Study files, read and written."""

import json
import os
import tomllib
from pathlib import Path
from typing import Any

import tomli_w

from sweeps.config.presets import TableShape, tuned
from sweeps.config.spec import DataSpec, Spec, build_spec
from sweeps.errors import SweepsError

TEMPLATE = """\
# Run this study with `sweeps run FILE`. Running it again resumes it.

[data]
# Files are relative to this one.
{data}\
# ignore = ["customer_id"]           # columns to leave out
# kinds = {{ postcode = "category" }}  # overrule how a column is read
# group = "patient"                  # keep each group on one side of every split
# order_by = "date"                  # validate forward in time

[validation]
# folds = 5
test_fraction = 0.2                  # sealed until the run ends
# metric = "{metric}"
# target_error = 0.1                 # the error that you know to be achievable

[search]
trials = 30                          # or: time = "60s"
preset = "tuned"                     # "plain" is the textbook network
sampler = "tpe"                      # or "random", or "grid"

[space]
# A range, a list of choices, or one fixed value. The preset fills in the rest.
# These are the tuned preset's own. You can change them later, and keep the study's trials.
{space}"""
SHOWN_KEYS = ("learning_rate", "lambda", "width", "depth", "activation", "dropout")


def read_study_file(path: Path, options: dict[str, Any]) -> Spec:
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SweepsError(
            f"Cannot read {path}: {error.strerror}. Check the path, or write one with `sweeps init`."
        ) from None
    except RecursionError:
        raise SweepsError(f"{path} nests lists or tables too deeply. Two levels are enough.") from None
    except UnicodeDecodeError:
        raise SweepsError(f"{path} is not UTF-8, as TOML must be. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise SweepsError(
            f"{path} is not valid TOML: {error}. Retype that line, with plain spaces and straight quotes; "
            "a path with backslashes needs 'single' ones."
        ) from None
    spec = rebase_paths(build_spec({"name": path.stem} | written, {}), old=path.parent, new=Path())
    return build_spec(spec.model_dump(), options)


def study_file_text(spec: Spec) -> str:
    return tomli_w.dumps(spec.model_dump(exclude_defaults=True, exclude_none=True))


def commented_study_file(data: DataSpec) -> str:
    written = data.model_dump(exclude_defaults=True)
    metric = "rmse" if data.task == "regression" else "log_loss"
    space = tuned(TableShape(rows=1, numbers=1, is_image=False)).space  # these keys suit any table
    lines = (f"# {key} = {_inline(space[key].to_toml())}\n" for key in SHOWN_KEYS)
    return TEMPLATE.format(data=tomli_w.dumps(written), metric=metric, space="".join(lines))


def _inline(value: Any) -> str:
    if not isinstance(value, dict):
        return json.dumps(value)
    return (
        "{ "
        + ", ".join(f"{key} = {json.dumps(each)}" for key, each in value.items() if each is not False)
        + " }"
    )


def rebase_paths(spec: Spec, *, old: Path, new: Path) -> Spec:
    """Paths relative to `old` become relative to `new`, or absolute if they lie outside its project."""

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
