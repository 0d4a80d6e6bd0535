"""The final model as an MLflow pyfunc folder, written without MLflow.

The folder carries this project's code, because no package index has it under its name.
"""

import json
from importlib.metadata import requires
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile, ZipInfo

import nncore
import sweeps
from sweeps.columns.schema import Schema
from sweeps.store.record import Setup
from sweeps.tracking.values import Files

LABEL_TYPES = {"str": "string", "int": "long", "float": "double", "bool": "boolean"}


def model_files(setup: Setup, model: Path) -> Files:
    python = setup.versions["python"]
    flavor = {
        "loader_module": "sweeps.tracking.serving",
        "data": model.name,
        "code": "code.zip",
        "env": {"virtualenv": "python_env.yaml", "conda": "conda.yaml"},
        "python_version": python,
    }
    description = {
        "flavors": {"python_function": flavor},
        "signature": _signature(setup.table),
        "mlflow_version": setup.versions["mlflow"],
        "model_uuid": setup.id,
    }
    needs = [need for need in requires("nn-sweeps") or () if "extra ==" not in need]
    texts = {  # JSON is YAML
        "MLmodel": description,
        "python_env.yaml": {
            "python": python,
            "build_dependencies": ["pip"],
            "dependencies": ["-r requirements.txt"],
        },
        "conda.yaml": {"dependencies": [f"python={python}", "pip", {"pip": needs}]},
    }
    return {
        model.name: model,
        "code.zip": _code(),
        "requirements.txt": "".join(f"{need}\n" for need in needs).encode(),
        **{name: json.dumps(text, indent=2).encode() for name, text in texts.items()},
    }


def _signature(table: Schema) -> dict[str, str]:
    # Any stricter type makes MLflow refuse what `sweeps predict` reads: integers as numbers, or gaps in them.
    inputs = [{"name": column.name, "type": "any", "required": False} for column in table.used_columns]
    types = {"prediction": LABEL_TYPES[table.label_type] if table.classes else "double"}
    types |= {f"p_{label}": "double" for label in table.classes}
    outputs = [{"name": name, "type": kind, "required": True} for name, kind in types.items()]
    return {"inputs": json.dumps(inputs), "outputs": json.dumps(outputs)}


def _code() -> bytes:
    """One archive, which Python imports from as it does from a folder."""
    buffer = BytesIO()
    with ZipFile(buffer, "w") as archive:
        for package in (Path(nncore.__path__[0]), Path(sweeps.__path__[0])):
            for path in sorted(package.rglob("*.py")):
                archive.writestr(ZipInfo(path.relative_to(package.parent).as_posix()), path.read_bytes())
    return buffer.getvalue()
