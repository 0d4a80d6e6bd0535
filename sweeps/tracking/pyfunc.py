"""A model file as an MLflow pyfunc folder.

The folder carries this project's code, so it needs no nn-sweeps and predicts the same after an upgrade.
The copy lies in a package named after the model, where it hides no installed package.
"""

import re
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from mlflow.models import Model, ModelSignature
from mlflow.pyfunc import save_model
from mlflow.types import schema

from sweeps.columns.schema import Schema

PACKAGES = ("nncore", "sweeps")
LOADER = "sweeps.tracking.serving"
LABEL_TYPES = {"str": "string", "int": "long", "float": "double", "bool": "boolean"}


def save_pyfunc(scratch: Path, model_file: Path, table: Schema, model_id: str, run_id: str) -> Path:
    """Writes the folder within `scratch`, and returns it."""
    package = f"sweeps_{model_id.replace('-', '_')}"
    # One archive is quicker to upload than a hundred files. This module makes it a package.
    module, code = scratch / f"{package}.py", scratch / f"{package}.zip"
    module.write_text('__path__ = [__file__.removesuffix(".py") + ".zip"]\n')
    with ZipFile(code, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for path, source in _sources().items():
            archive.writestr(
                path, re.sub(r"(?m)^( *(?:lazy )?from )(nncore|sweeps)\b", rf"\1{package}.\2", source)
            )
    save_model(
        scratch / "model",
        loader_module=f"{package}.{LOADER}",
        data_path=model_file,
        code_paths=[str(module), str(code)],
        mlflow_model=Model(run_id=run_id, model_id=model_id),
        signature=_signature(table),
        pip_requirements=requirements(),
    )
    return scratch / "model"


@cache
def warm_up() -> None:
    """Saves a model and discards it. The first one takes MLflow a second, which a run lacks at its end."""
    with TemporaryDirectory() as scratch:
        save_model(
            Path(scratch, "model"),
            loader_module=LOADER,
            mlflow_model=Model(),
            signature=ModelSignature(schema.Schema([schema.ColSpec("double")])),
            pip_requirements=requirements(),
        )


@cache
def requirements() -> list[str]:
    """MLflow and the libraries that the loader's modules import, at their installed versions.

    Our modules that are imported lazily, such as the readers of files, are not followed.
    """
    modules, libraries = [LOADER], set()
    for module in modules:  # which grows meanwhile
        path = module.replace(".", "/")
        source = _sources().get(f"{path}.py") or _sources().get(f"{path}/__init__.py", "")
        for lazy, imported, name in re.findall(
            r"(?m)^(lazy )?(?:from|import) ([\w.]+)(?: import (\w+))?", source
        ):
            if (package := imported.partition(".")[0]) not in PACKAGES:
                libraries.add(package)
            elif not lazy:
                modules += {imported, f"{imported}.{name}"}.difference(modules)
    # Each is installed under the name that it is imported by. `packages_distributions` would take a second.
    names = libraries - sys.stdlib_module_names
    return [f"{name}=={version(name)}" for name in sorted({"mlflow", *names})]


@cache
def _sources() -> dict[str, str]:
    root = Path(__file__).parents[2]
    paths = sorted(path for package in PACKAGES for path in (root / package).rglob("*.py"))
    return {path.relative_to(root).as_posix(): path.read_text(encoding="utf-8") for path in paths}


def _signature(table: Schema) -> ModelSignature:
    # MLflow drops every column that is not listed, and calls an array's columns 0, 1, 2... Two spare ones let
    # the model see that an array is too wide. Column 0 must come first, as MLflow takes it for unnamed.
    names: list[Any] = [0, *(column.name for column in table.used_columns), *range(1, len(table.columns) + 2)]
    # Any stricter type makes MLflow refuse what `sweeps predict` reads: integers as numbers, or gaps in them.
    any_type = schema.AnyType()  # type: ignore[no-untyped-call]
    inputs = [schema.ColSpec(any_type, name, required=False) for name in names]
    outputs = [schema.ColSpec(LABEL_TYPES[table.label_type] if table.classes else "double", "prediction")]
    outputs += [schema.ColSpec("double", f"p_{label}") for label in table.classes]
    return ModelSignature(schema.Schema([*inputs]), schema.Schema([*outputs]))
