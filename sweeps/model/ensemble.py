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
from sweeps.data.target_transform import TargetTransform
from sweeps.evaluate.objectives import inverse_link, link
from sweeps.store.archive import read_archive, write_archive
from sweeps.store.migrations import upgrade_model
from sweeps.store.record import Result, Stored
from sweeps.system import usable_cores

BLOCK_ROWS = 8320  # preprocessed and predicted by one thread at a time
MIN_THREADED_ROWS = 256

_blas = cache(ThreadpoolController)  # finding the libraries takes milliseconds


class Network(Stored):
    trial: int
    fold: int | None  # None if it trained on all rows
    factor: float  # on its output
    recipe: Recipe
    preprocessor: int  # which of the model's
    target: TargetTransform | None  # None for classes


class Head(Stored):
    """How the sum of the networks' outputs, each times its factor, becomes a prediction."""

    intercept: tuple[float, ...]
    log_shift: float | None  # if it is set, what is summed is log(output + log_shift)
    bounds: tuple[float | None, float | None]  # that a regression's predictions stay within
    decision_offsets: tuple[float, ...]  # added to the logits before the likeliest class is taken


class Metadata(Stored):
    """All of a model but its arrays."""

    study: str
    study_id: str
    table: Schema
    networks: tuple[Network, ...]
    head: Head
    result: Result | None = None  # its version and errors, once it is shipped


@dataclass(frozen=True)
class Ensemble:
    metadata: Metadata
    preprocessors: list[Preprocessor]
    weights: list[Array]  # per network
    ranges: Array  # (2, numbers): the least and the greatest value of each number in training

    def outputs(self, features: Features) -> Array:
        """Logits or values, (rows, outputs)."""
        rows, head = len(features.numbers), self.metadata.head
        cores = usable_cores() if rows >= MIN_THREADED_ROWS else 1
        count = 1 if rows < BLOCK_ROWS // 4 else cores * ceil(rows / (cores * BLOCK_ROWS))  # no thread idles
        blocks = [features.take(slice(rows * k // count, rows * (k + 1) // count)) for k in range(count)]
        tasks = [(block, index) for block in blocks for index in range(len(self.preprocessors))]
        with _blas().limit(limits=1), ThreadPoolExecutor(cores) as threads:
            parts = threads.map(lambda task: self._contribution(*task), tasks)
            total = np.concatenate([sum(next(parts) for _ in self.preprocessors) for _ in blocks])
        return np.asarray(np.clip(inverse_link(total + head.intercept, head.log_shift), *head.bounds))

    def _contribution(self, features: Features, index: int) -> Array:
        """What the networks behind one preprocessor add to the sum."""
        metadata, preprocessor = self.metadata, self.preprocessors[index]
        x, layout = preprocessor.transform(features), preprocessor.layout(len(metadata.table.classes))
        total = np.zeros((len(x), layout.outputs))
        for network, weights in zip(metadata.networks, self.weights, strict=True):
            if network.preprocessor == index:
                z = raw_outputs(Architecture(network.recipe, layout), weights[None], x)[0]
                z = network.target.inverse(z, features.numbers) if network.target else z.astype(float)
                total += network.factor * link(z, metadata.head.log_shift)
        return total

    def save(self, path: Path) -> None:
        arrays = {
            "metadata": np.frombuffer(self.metadata.model_dump_json().encode(), np.uint8),
            "ranges": self.ranges,
        }
        arrays |= {f"weights/{index}": flat for index, flat in enumerate(self.weights)}
        for index, preprocessor in enumerate(self.preprocessors):
            arrays |= preprocessor.to_arrays(f"preprocessors/{index}")
        write_archive(path, arrays)


def load_ensemble(path: Path) -> Ensemble:
    with read_archive(path, "Restore it, or delete it and run its study again.") as archive:
        arrays = upgrade_model(archive)
        metadata = Metadata.model_validate_json(arrays["metadata"].tobytes())
        count = 1 + max(each.preprocessor for each in metadata.networks)
        texts = len(metadata.table.text_names)
        preprocessors = [Preprocessor.from_arrays(arrays, f"preprocessors/{k}", texts) for k in range(count)]
        weights = [arrays[f"weights/{index}"] for index in range(len(metadata.networks))]
        return Ensemble(metadata, preprocessors, weights, arrays["ranges"])
