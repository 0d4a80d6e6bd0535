"""A trial as a study file that reproduces its score, and the folds as a table."""

from pathlib import Path

import numpy as np
import pandas as pd

from sweeps.config.files import rebase_paths, study_file_text
from sweeps.config.spec import build_spec
from sweeps.data.dataset import Dataset
from sweeps.store.record import Record, Trial


def trial_file(record: Record, trial: Trial, home: Path) -> str:
    """The text of a study file that is to lie in the folder `home`."""
    written = record.setup.spec.model_dump(exclude={"name"})
    space = {key: [value] for key, value in trial.settings().items()}
    spec = build_spec(written, {"space": space, "trials": 1, "sampler": "grid"})
    return study_file_text(rebase_paths(spec, old=Path(), new=home))


def fold_table(data: Dataset) -> pd.DataFrame:
    """One row per labelled row of the table, and per fold its role: train, dev, test or unused."""
    roles = np.zeros((len(data.folds), len(data.y)), np.int8)
    for role, fold in zip(roles, data.folds, strict=True):
        role[fold.train], role[fold.dev], role[data.test] = 1, 2, 3
    names = np.array(["unused", "train", "dev", "test"])
    return pd.DataFrame(
        {"row": np.arange(len(data.y))} | {f"fold_{k}": names[role] for k, role in enumerate(roles)}
    )
