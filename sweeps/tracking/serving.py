"""What MLflow calls to load a logged model. Stored models name this module, so it must not move."""

from pathlib import Path

import pandas as pd

from sweeps.api import load


class Model:
    def __init__(self, path: Path) -> None:
        self._study = load(path)

    def predict(self, rows: pd.DataFrame) -> pd.DataFrame:
        return self._study.predict(rows)


def _load_pyfunc(path: str) -> Model:
    return Model(Path(path))
