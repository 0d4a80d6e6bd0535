"""What a recipe will cost on this table, before it is trained."""

from math import ceil, floor

import psutil

from nncore.architecture import Architecture
from nncore.cost import prediction_seconds, training_seconds, working_set_size
from nncore.training.loop import SNAPSHOTS
from sweeps.config.presets import TableShape
from sweeps.config.space import Choices, Params, Range, Space, make_recipe
from sweeps.data.dataset import Dataset, subsample
from sweeps.data.preprocessing import fit_preprocessor
from sweeps.errors import SweepsError
from sweeps.evaluate.cross_validation import CURVE_ROWS, TRAIN_ERROR_ROWS

MOST_PARAMETERS = 50_000_000
LONGEST_STACKED_FOLD = 1.0  # seconds; longer ones are better spread over the cores
# A larger stack outgrows the cache. Long before that, it gains less than pruning single folds would.
STACKED_VALUES, STACKED_IF_PRUNING = 1_700_000, 400_000
LAYOUT_ROWS = 50_000
FOLD_SECONDS, ENCODING_SECONDS = 0.003, 1.5e-8  # per fold, and per value


class CostModel:
    def __init__(self, data: Dataset, image: tuple[int, ...] | None, *, prune: bool = True) -> None:
        self._stacked_values = STACKED_IF_PRUNING if prune else STACKED_VALUES
        self.folds = len(data.folds)
        self.train_rows = sum(len(fold.train) for fold in data.folds) // self.folds
        self.dev_rows = sum(len(fold.dev) for fold in data.folds) // self.folds
        self.test_rows = len(data.test)
        preprocessor = fit_preprocessor(data, subsample(data.folds[-1].train, LAYOUT_ROWS), "none", image)
        self.layout = preprocessor.layout(data.n_classes, image)
        self.size = TableShape(self.train_rows, self.layout.numbers, is_image=image is not None)

    def architecture(self, params: Params) -> Architecture:
        return Architecture(make_recipe(params), self.layout)

    def stack(self, params: Params, epochs: int | None = None) -> int:
        """How many folds one task should train together."""
        architecture = self.architecture(params)
        if training_seconds(architecture, self.train_rows, self.folds, epochs) > LONGEST_STACKED_FOLD:
            return 1
        most = max(1, self._stacked_values // working_set_size(architecture, self.train_rows))
        return ceil(self.folds / ceil(self.folds / most))

    def cost(self, params: Params, epochs: int | None = None) -> float:
        """Reference seconds for all folds, scoring included."""
        architecture = self.architecture(params)
        scored = min(self.train_rows, TRAIN_ERROR_ROWS) + self.dev_rows + 2 * SNAPSHOTS * CURVE_ROWS
        encoding = FOLD_SECONDS + ENCODING_SECONDS * (self.train_rows + self.dev_rows) * self.layout.columns
        training = training_seconds(architecture, self.train_rows, self.stack(params, epochs), epochs)
        return self.folds * (encoding + training + prediction_seconds(architecture, scored))

    def test_cost(self, params: Params) -> float:
        return self.folds * prediction_seconds(self.architecture(params), self.test_rows)

    def epochs_within(self, params: Params, cost: float) -> int:
        """The most epochs that `cost` pays for; it may be none."""
        now = self.cost(params)
        per_epoch = (now - self.cost(params, epochs=0)) / params["epochs"]
        epochs = floor(params["epochs"] + (cost - now) / per_epoch)
        while epochs > 0 and self.cost(params, epochs) > cost:  # stacking bends the line a little
            epochs = floor(0.98 * epochs)
        return max(0, epochs)

    def check_fits(self, space: Space, workers: int) -> None:
        """Refuses a space whose largest network passes the limit, or cannot fit in memory."""
        largest = {
            key: each.high if isinstance(each, Range) else each.values[0] for key, each in space.items()
        }
        for key, dimension in space.items():
            if isinstance(dimension, Choices):
                largest[key] = max(dimension.values, key=lambda choice: self._values(largest | {key: choice}))
        size = self.architecture(largest).size
        if size > MOST_PARAMETERS:
            limit = f"the limit is {MOST_PARAMETERS:,}"
            raise SweepsError(
                f"The largest network in [space] has {size:,} weights; {limit}. Lower width or depth."
            )
        inputs = (2 * self.train_rows + self.dev_rows) * self.layout.columns
        needed, free = 4 * workers * (self._values(largest) + inputs), psutil.virtual_memory().available
        if needed > free:
            raise SweepsError(
                f"{workers} workers need about {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB is free. "
                "Use fewer --workers, fewer rows or columns, or a smaller width or batch_size."
            )

    def _values(self, params: Params) -> int:
        architecture = self.architecture(params)
        return working_set_size(architecture, self.train_rows) + 2 * SNAPSHOTS * architecture.size
