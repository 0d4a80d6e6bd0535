"""A trial as a study file that reproduces its score, and the folds as a table."""

from pathlib import Path

import numpy as np
import pandas as pd

from nncore.recipe import Recipe
from sweeps.config.files import rebase_paths, study_file_text
from sweeps.config.space import recipe_params
from sweeps.config.spec import build_spec
from sweeps.data.dataset import Dataset
from sweeps.store.record import Record, Trial


def trial_file(record: Record, trial: Trial, home: Path) -> str:
    """The text of a study file that is to lie in the folder `home`."""
    written = record.setup.spec.model_dump(exclude={"name"})
    defaults = recipe_params(Recipe())  # they may have changed since the trial ran
    others = {key: value for key, value in recipe_params(trial.recipe).items() if value != defaults[key]}
    params = others | trial.params
    if "width" in params and params.get("hidden") == [params["width"]] * params["depth"]:
        del params["hidden"]
    left_out = ("width", "depth") if "hidden" in params else ()
    space = {key: [value] for key, value in params.items() if key not in left_out}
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
