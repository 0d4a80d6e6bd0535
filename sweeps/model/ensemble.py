"""The final model: networks with their preprocessing, which predicts from raw rows."""

import os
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
from sweeps.columns.schema import Schema
from sweeps.config.space import Params, make_recipe
from sweeps.data.dataset import Features
from sweeps.data.preprocessing import Preprocessor
from sweeps.store.archive import read_archive, write_archive
from sweeps.store.record import Stored

BLOCK_ROWS = 8320  # encoded and predicted by one thread at a time

PARTS = ("center", "spread", "holed", "slots", "target")

_blas = cache(ThreadpoolController)  # finding the libraries takes milliseconds


class Member(Stored):
    trial: int
    factor: float
    params: Params


class Metadata(Stored):
    study: str
    study_id: str
    trials: int  # how many the study had
    table: Schema
    members: tuple[Member, ...]
    fold_shares: tuple[float, ...]
    constant: tuple[float, ...]
    bounds: tuple[float | None, float | None] = (None, None)  # where a regression target piles up


@dataclass(frozen=True)
class Ensemble:
    metadata: Metadata
    preprocessors: dict[tuple[str, int], Preprocessor]  # by scaling and fold
    weights: dict[tuple[int, int], Array]  # by trial and fold

    def outputs(self, features: Features) -> Array:
        """Logits or values, (rows, outputs)."""
        rows, cores = len(features.numbers), os.cpu_count() or 1
        count = 1 if rows < BLOCK_ROWS // 4 else cores * ceil(rows / (cores * BLOCK_ROWS))  # no thread idles
        blocks = [features.take(slice(rows * k // count, rows * (k + 1) // count)) for k in range(count)]
        constant = np.array(self.metadata.constant)
        tasks = [(block, *key) for block in blocks for key in self.preprocessors]
        with _blas().limit(limits=1), ThreadPoolExecutor(cores) as threads:
            parts = threads.map(lambda task: self._departure(*task), tasks)
            z = np.concatenate([sum((next(parts) for _ in self.preprocessors), constant) for _ in blocks])
        return np.asarray(np.clip(z, *self.metadata.bounds))

    def _departure(self, features: Features, scaling: str, fold: int) -> Array:
        """What the networks behind one preprocessor add to the constant."""
        about, preprocessor = self.metadata, self.preprocessors[scaling, fold]
        x, layout = preprocessor.transform(features, scaling), preprocessor.layout(len(about.table.classes))
        total = np.zeros((len(x), layout.outputs))
        for member in about.members:
            if (recipe := make_recipe(member.params)).scaling == scaling:
                z = raw_outputs(Architecture(recipe, layout), self.weights[member.trial, fold][None], x)[0]
                total += member.factor * (preprocessor.unscale_target(z) - about.constant)
        return total * about.fold_shares[fold]

    def save(self, path: Path) -> None:
        arrays = {"description": np.frombuffer(self.metadata.model_dump_json().encode(), np.uint8)}
        arrays |= {f"weights/{trial}/{fold}": flat for (trial, fold), flat in self.weights.items()}
        for (scaling, fold), preprocessor in self.preprocessors.items():
            arrays |= {
                f"{part}/{scaling}/{fold}": array for part, array in zip(PARTS, preprocessor, strict=True)
            }
        write_archive(path, arrays)


def load_ensemble(path: Path) -> Ensemble:
    with read_archive(path, "Restore it, or delete it and run its study again to rebuild it.") as archive:
        about = Metadata.model_validate_json(archive["description"].tobytes())
        folds = range(len(about.fold_shares))
        preprocessors = {
            (scaling, fold): Preprocessor(*(archive[f"{part}/{scaling}/{fold}"] for part in PARTS))
            for scaling in scalings(about)
            for fold in folds
        }
        weights = {
            (m.trial, fold): archive[f"weights/{m.trial}/{fold}"] for m in about.members for fold in folds
        }
    return Ensemble(about, preprocessors, weights)


def scalings(description: Metadata) -> list[str]:
    return sorted({make_recipe(member.params).scaling for member in description.members})
