"""Networks with their preprocessing, whose outputs are summed."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache, partial
from math import ceil
from threading import Lock
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from nncore.architecture import Architecture
from nncore.arrays import Array, Layout
from nncore.cost import prediction_seconds
from nncore.network import Predictor, raw_outputs
from nncore.recipe import Recipe
from sweeps.data.dataset import Features
from sweeps.data.preprocessing import Preprocessor
from sweeps.data.target_transform import TargetTransform
from sweeps.evaluate.objectives import inverse_link, link
from sweeps.store.archive import as_bytes
from sweeps.store.record import Stored
from sweeps.system import usable_cores

MIN_BLOCK_ROWS, MAX_BLOCK_ROWS = 256, 8320  # preprocessed and predicted by one thread at a time

Stacks = Mapping[tuple[int | None, int], Sequence["Stack"]]  # by fold and preprocessor

_blas = cache(ThreadpoolController)  # finding the libraries takes milliseconds
_ONE_ROW_LOCK = Lock()


class Network(Stored):
    trial: int
    fold: int | None  # None if it trained on all rows
    factor: float  # on its output
    recipe: Recipe
    preprocessor: int  # which of the ensemble's
    target: TargetTransform | None  # None for classes


class Head(Stored):
    """How the sum of the networks' outputs, each times its factor, becomes a prediction."""

    intercept: tuple[float, ...]
    log_shift: float | None  # if it is set, what is summed is log(output + log_shift)
    bounds: tuple[float | None, float | None]  # that a regression's predictions stay within
    decision_offsets: tuple[float, ...]  # added to the logits before the likeliest class is taken


class Stack(NamedTuple):
    """Networks that differ only in their weights."""

    predict: Callable[[Array], Array]
    factors: Array
    target: TargetTransform | None


class Structure(Stored):
    """All of an ensemble but its arrays."""

    networks: tuple[Network, ...]
    head: Head
    n_classes: int  # 0 for regression


@dataclass(frozen=True, eq=False)
class Ensemble:
    networks: tuple[Network, ...]
    head: Head
    n_classes: int
    preprocessors: list[Preprocessor]
    weights: list[Array]  # per network

    def outputs(self, features: Features) -> Array:
        """Logits or values, (rows, outputs)."""
        rows = len(features.numbers)
        if rows == 1:
            with _ONE_ROW_LOCK:
                total = self._sum(features, _stacks_for_one_row(self))
        else:
            cores = 1 if rows < 2 * MIN_BLOCK_ROWS else min(usable_cores(), rows // MIN_BLOCK_ROWS)
            count = cores * max(1, ceil(rows / (cores * MAX_BLOCK_ROWS)))  # so that no thread idles
            blocks = [features.take(slice(rows * k // count, rows * (k + 1) // count)) for k in range(count)]
            with _blas().limit(limits=1), ThreadPoolExecutor(cores) as threads:
                total = np.concatenate([*threads.map(partial(self._sum, stacks=self._singles), blocks)])
        head = self.head
        return np.asarray(np.clip(inverse_link(total + head.intercept, head.log_shift), *head.bounds))

    def row_seconds(self, chosen: Iterable[int] | None = None) -> float:
        """An estimate of the time that one core takes for a row, with all networks or with these."""
        chosen = range(len(self.networks)) if chosen is None else list(chosen)
        preprocessors = {self.networks[each].preprocessor for each in chosen}
        networks = sum(prediction_seconds(self._architecture(each), 1) for each in chosen)
        return networks + sum(self.preprocessors[index].row_seconds for index in preprocessors)

    def reduced(self, row_seconds: float) -> Ensemble:
        """As many of its networks as this time pays for: one of each leading trial, and then the others."""
        totals: dict[int, float] = defaultdict(float)
        ranks, copies = [], Counter[int]()
        for network in self.networks:
            totals[network.trial] += network.factor
        for network in self.networks:
            ranks.append((copies[network.trial], -totals[network.trial]))
            copies[network.trial] += 1
        chosen: list[int] = []
        for index in sorted(range(len(ranks)), key=ranks.__getitem__):
            chosen += [index] if not chosen or self.row_seconds([*chosen, index]) <= row_seconds else []
        if len(chosen) == len(self.networks):
            return self
        copies = Counter(self.networks[index].trial for index in chosen)
        scale = sum(totals.values()) / (sum(totals[trial] for trial in copies) or 1)
        factors = {trial: scale * totals[trial] / count for trial, count in copies.items()}
        kept = (self.networks[index] for index in chosen)
        networks = tuple(each.model_copy(update={"factor": factors[each.trial]}) for each in kept)
        return replace(self, networks=networks, weights=[self.weights[index] for index in chosen])

    def to_arrays(self, prefix: str = "") -> dict[str, Array]:
        structure = Structure(networks=self.networks, head=self.head, n_classes=self.n_classes)
        arrays = {f"{prefix}ensemble": as_bytes(structure.model_dump_json())}
        arrays |= {f"{prefix}weights/{index}": flat for index, flat in enumerate(self.weights)}
        for index, preprocessor in enumerate(self.preprocessors):
            arrays |= preprocessor.to_arrays(f"{prefix}preprocessors/{index}")
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str = "", texts: int = 0) -> Ensemble:
        stored = Structure.model_validate_json(arrays[f"{prefix}ensemble"].tobytes())
        count = 1 + max(each.preprocessor for each in stored.networks)
        fitted = [Preprocessor.from_arrays(arrays, f"{prefix}preprocessors/{k}", texts) for k in range(count)]
        weights = [arrays[f"{prefix}weights/{index}"] for index in range(len(stored.networks))]
        return cls(stored.networks, stored.head, stored.n_classes, fitted, weights)

    @cached_property
    def _layouts(self) -> list[Layout]:
        return [preprocessor.layout(self.n_classes) for preprocessor in self.preprocessors]

    def _architecture(self, index: int) -> Architecture:
        return Architecture(self.networks[index].recipe, self._layouts[self.networks[index].preprocessor])

    @property
    def _singles(self) -> Stacks:
        """Each network by itself, which is what fits in the cache beside many rows."""
        stacks = defaultdict(list)
        for index, network in enumerate(self.networks):
            predict = partial(raw_outputs, self._architecture(index), self.weights[index][None])
            stacks[network.fold, network.preprocessor].append(
                Stack(predict, np.array([network.factor]), network.target)
            )
        return stacks

    def _sum(self, features: Features, stacks: Stacks) -> Array:
        total, texts = np.zeros((len(features.numbers), len(self.head.intercept))), {}
        for (fold, index), behind_it in stacks.items():
            if fold not in texts:  # their encoders depend on the training rows alone
                texts[fold] = self.preprocessors[index].encode_texts(features)
            x = self.preprocessors[index].transform(features, texts=texts[fold])
            for predict, factors, target in behind_it:
                z = target.inverse(predict(x), features.numbers) if target else predict(x)
                total += (factors @ link(z, self.head.log_shift).reshape(len(z), total.size)).reshape(
                    total.shape
                )
        return total


@lru_cache(maxsize=8)
def _stacks_for_one_row(ensemble: Ensemble) -> Stacks:
    """Setting a network up takes longer than predicting one row, so these are kept."""
    alike, stacks = defaultdict(list), defaultdict(list)
    for index, network in enumerate(ensemble.networks):
        alike[network.fold, network.preprocessor, network.recipe, network.target].append(index)
    for (fold, preprocessor, _, target), indices in alike.items():
        weights = np.array([ensemble.weights[index] for index in indices])
        factors = np.array([ensemble.networks[index].factor for index in indices])
        predict = Predictor(ensemble._architecture(indices[0]), weights, rows=1)
        stacks[fold, preprocessor].append(Stack(predict, factors, target))
    return stacks
