"""The final model: networks with their preprocessing, and its file."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from math import ceil
from pathlib import Path

import numpy as np
from threadpoolctl import ThreadpoolController

from nncore.architecture import Architecture
from nncore.arrays import Array
from nncore.network import raw_outputs
from nncore.recipe import Recipe
from sweeps.columns.schema import Schema
from sweeps.data.dataset import Features
from sweeps.data.preprocessing import Preprocessor
from sweeps.store.archive import read_archive, write_archive
from sweeps.store.migrations import upgrade_model
from sweeps.store.record import Result, Stored
from sweeps.system import usable_cores

BLOCK_ROWS = 8320  # preprocessed and predicted by one thread at a time
MIN_THREADED_ROWS = 256

_blas = cache(ThreadpoolController)  # finding the libraries takes milliseconds


class Member(Stored):
    trial: int
    factor: float
    recipe: Recipe


class Metadata(Stored):
    """All of a model but its arrays. Its output is  constant + Σ factor·(a member's output − constant)."""

    study: str
    study_id: str
    table: Schema
    members: tuple[Member, ...]
    fold_weights: tuple[float, ...]  # with which a member's output averages those of its fold networks
    constant: tuple[float, ...]
    bounds: tuple[float | None, float | None]  # that a regression's predictions stay within
    result: Result | None = None  # its version and errors, once it is shipped

    @property
    def scalings(self) -> list[str]:
        return sorted({member.recipe.scaling for member in self.members})


@dataclass(frozen=True)
class Ensemble:
    metadata: Metadata
    preprocessors: dict[tuple[str, int], Preprocessor]  # by scaling and fold
    weights: dict[tuple[int, int], Array]  # by trial and fold

    def outputs(self, features: Features) -> Array:
        """Logits or values, (rows, outputs)."""
        rows = len(features.numbers)
        cores = usable_cores() if rows >= MIN_THREADED_ROWS else 1
        count = 1 if rows < BLOCK_ROWS // 4 else cores * ceil(rows / (cores * BLOCK_ROWS))  # no thread idles
        blocks = [features.take(slice(rows * k // count, rows * (k + 1) // count)) for k in range(count)]
        constant = np.array(self.metadata.constant)
        tasks = [(block, *key) for block in blocks for key in self.preprocessors]
        with _blas().limit(limits=1), ThreadPoolExecutor(cores) as threads:
            parts = threads.map(lambda task: self._contribution(*task), tasks)
            z = np.concatenate([sum((next(parts) for _ in self.preprocessors), constant) for _ in blocks])
        return np.asarray(np.clip(z, *self.metadata.bounds))

    def _contribution(self, features: Features, scaling: str, fold: int) -> Array:
        """What the networks behind one preprocessor add to the constant."""
        metadata, preprocessor = self.metadata, self.preprocessors[scaling, fold]
        x, layout = (
            preprocessor.transform(features, scaling),
            preprocessor.layout(len(metadata.table.classes)),
        )
        total = np.zeros((len(x), layout.outputs))
        for member in metadata.members:
            if member.recipe.scaling == scaling:
                z = raw_outputs(
                    Architecture(member.recipe, layout), self.weights[member.trial, fold][None], x
                )
                total += member.factor * (preprocessor.unscale_target(z[0]) - metadata.constant)
        return total * metadata.fold_weights[fold]

    def save(self, path: Path) -> None:
        arrays = {"metadata": np.frombuffer(self.metadata.model_dump_json().encode(), np.uint8)}
        arrays |= {f"weights/{trial}/{fold}": flat for (trial, fold), flat in self.weights.items()}
        for (scaling, fold), preprocessor in self.preprocessors.items():
            arrays |= {f"{part}/{scaling}/{fold}": array for part, array in preprocessor._asdict().items()}
        write_archive(path, arrays)


def load_ensemble(path: Path) -> Ensemble:
    with read_archive(path, "Restore it, or delete it and run its study again.") as archive:
        arrays = upgrade_model(archive)
        metadata = Metadata.model_validate_json(arrays["metadata"].tobytes())
        folds = range(len(metadata.fold_weights))
        preprocessors = {
            (scaling, fold): Preprocessor(
                *(arrays[f"{part}/{scaling}/{fold}"] for part in Preprocessor._fields)
            )
            for scaling in metadata.scalings
            for fold in folds
        }
        trials = [member.trial for member in metadata.members]
        weights = {(trial, fold): arrays[f"weights/{trial}/{fold}"] for trial in trials for fold in folds}
    return Ensemble(metadata, preprocessors, weights)
