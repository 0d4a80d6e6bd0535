"""What a recipe will cost on this table, in time and in memory, before it is trained."""

from math import ceil, floor

from cachetools import LRUCache

from nncore.architecture import Architecture
from nncore.cost import prediction_seconds, training_seconds, working_set_size
from nncore.training.loop import SNAPSHOTS
from sweeps.analysis.explanation import MIN_PAIRS
from sweeps.config.presets import TableShape
from sweeps.config.space import (
    Choices,
    Params,
    Range,
    Space,
    conformed,
    is_radial,
    make_recipe,
    nearest_point,
)
from sweeps.config.spec import Spec
from sweeps.data.dataset import Dataset, subsample
from sweeps.data.preprocessing import Encoding, estimate_layouts
from sweeps.data.target_transform import is_skewed
from sweeps.data.text import encoding_seconds
from sweeps.errors import SweepsError, option
from sweeps.evaluate.cross_validation import CURVE_ROWS, TRAIN_ERROR_ROWS
from sweeps.system import available_memory

MAX_PARAMETERS = 50_000_000
MAX_STACKED_FOLD_SECONDS = 1.0  # longer folds are better spread over the cores
MAX_GROUPED_RADIAL_SECONDS = 0.01  # their folds share no work, but handing out a task takes time too
# A larger stack outgrows the cache. Long before that, it gains less than pruning single folds would.
MAX_STACKED_VALUES, MAX_STACKED_VALUES_IF_PRUNING = 1_700_000, 400_000
LAYOUT_ROWS = 50_000  # enough to find the shape of a network's input
FOLD_SECONDS, PREPROCESSING_SECONDS = 0.003, 1.5e-8  # per fold, and per value
TARGET_ENCODING_SECONDS = 5e-8  # per value that it gives
INTERVAL_SECONDS = 0.2
COLUMN_SECONDS = 8e-5  # to fit one column's scaling or its histogram


class CostModel:
    """Costs are in seconds of the reference machine, so they are the same wherever a study runs."""

    def __init__(self, data: Dataset, spec: Spec) -> None:
        image = spec.data.image_shape
        self._max_stacked = MAX_STACKED_VALUES_IF_PRUNING if spec.search.prune else MAX_STACKED_VALUES
        self._architectures: LRUCache[str, Architecture] = LRUCache(256)
        self.folds = len(data.folds)
        self.train_rows = sum(len(fold.train) for fold in data.folds) // self.folds
        self.dev_rows = sum(len(fold.dev) for fold in data.folds) // self.folds
        self.test_rows = len(data.test)
        rows = subsample(data.folds[-1].train, LAYOUT_ROWS)
        self._layouts = estimate_layouts(data, rows, image)
        self.layout = self._layouts["none"]
        distinct = {layout: kind for kind, layout in reversed(self._layouts.items())}
        encodings = ("none",) if image else tuple(kind for kind in self._layouts if kind in distinct.values())
        is_regression = not data.n_classes
        skewed = is_regression and is_skewed(data.y[rows])
        self.shape = TableShape(
            self.train_rows, self.layout.numbers, bool(image), is_regression, skewed, encodings
        )
        self._all_rows, texts = len(data.y), data.features.texts[subsample(rows, 1000)]
        self.final_share = self._all_rows / self.train_rows / self.folds  # of a trial's cost, roughly
        self.text_cost = encoding_seconds(texts) * self._all_rows  # of fitting and encoding it once
        columns = sum(each.shape[1] for each in data.features.parts)
        # Of what a model keeps beside its networks: intervals, histograms and each fold's preprocessor.
        self.statistics_cost = INTERVAL_SECONDS * is_regression + COLUMN_SECONDS * columns * (2 + self.folds)
        self.min_explanation_cost = PREPROCESSING_SECONDS * self.layout.columns * MIN_PAIRS * columns

    def stack_size(self, params: Params) -> int:
        """How many folds one task should train together."""
        return self._stack_size(self._architecture(params), params["epochs"])

    def cost(self, params: Params, epochs: int | None = None) -> float:
        """The cost of all folds, scoring included. `epochs` replaces the recipe's own."""
        architecture, epochs = self._architecture(params), params["epochs"] if epochs is None else epochs
        scored = min(self.train_rows, TRAIN_ERROR_ROWS) + self.dev_rows + 2 * SNAPSHOTS * CURVE_ROWS
        preprocessing = self._preprocessing_cost(architecture, self.train_rows + self.dev_rows)
        stack = self._stack_size(architecture, epochs)
        training = training_seconds(architecture, self.train_rows, stack, epochs)
        scoring = prediction_seconds(architecture, scored)
        return self.folds * (FOLD_SECONDS + preprocessing + training + scoring)

    def final_cost(self, params: Params) -> float:
        """The cost of one network that trains on all rows."""
        architecture = self._architecture(params)
        preprocessing = self._preprocessing_cost(architecture, self._all_rows)
        return FOLD_SECONDS + preprocessing + training_seconds(architecture, self._all_rows)

    def test_cost(self, params: Params) -> float:
        """The cost of predicting the test rows."""
        return self.folds * prediction_seconds(self._architecture(params), self.test_rows)

    def affordable_epochs(self, params: Params, cost: float) -> int:
        """The most epochs that `cost` pays for, which may be none."""
        now = self.cost(params)
        if is_radial(params):  # its cost is not in proportion to its epochs
            return next(
                (each for each in range(params["epochs"], 0, -1) if self.cost(params, each) <= cost), 0
            )
        per_epoch = (now - self.cost(params, epochs=0)) / params["epochs"]
        epochs = floor(params["epochs"] + (cost - now) / per_epoch)
        while epochs > 0 and self.cost(params, epochs) > cost:  # stacking makes the cost not quite linear
            epochs = floor(0.98 * epochs)
        return max(0, epochs)

    def check_fits(self, space: Space, workers: int) -> None:
        """Refuses a space whose largest network passes the limit, or cannot fit in memory."""
        ranges = {key: each.high for key, each in space.items() if isinstance(each, Range)}
        largest = nearest_point(space, ranges)
        for key, dimension in space.items():
            if isinstance(dimension, Choices):
                largest[key] = max(dimension.values, key=lambda value: self._values(largest | {key: value}))
        if (size := self._architecture(largest).size) > MAX_PARAMETERS:
            raise SweepsError(
                f"The largest network in the space has {size:,} weights; the limit is {MAX_PARAMETERS:,}. "
                "Lower width or depth."
            )
        inputs = (2 * self.train_rows + self.dev_rows) * self.layout.columns
        needed, free = 4 * workers * (self._values(largest) + inputs), available_memory()
        if needed > free:
            raise SweepsError(
                f"{workers} workers need about {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB is free. "
                f"Use fewer {option('workers')}, fewer rows or columns, or a smaller width or batch_size."
            )

    def _architecture(self, params: Params) -> Architecture:
        if (key := repr(params)) not in self._architectures:  # the same few are asked for again and again
            recipe = make_recipe(conformed(params))
            self._architectures[key] = Architecture(
                recipe, self._layouts[Encoding.of(recipe).target_encoding]
            )
        return self._architectures[key]

    def _preprocessing_cost(self, architecture: Architecture, rows: int) -> float:
        encoded = architecture.layout.flags - self.layout.flags
        return rows * (PREPROCESSING_SECONDS * self.layout.columns + TARGET_ENCODING_SECONDS * encoded)

    def _stack_size(self, architecture: Architecture, epochs: int) -> int:
        seconds = training_seconds(architecture, self.train_rows, self.folds, epochs)
        if architecture.recipe.is_radial:
            return self.folds if seconds <= MAX_GROUPED_RADIAL_SECONDS else 1
        if seconds > MAX_STACKED_FOLD_SECONDS:
            return 1
        largest = max(1, self._max_stacked // working_set_size(architecture, self.train_rows))
        return ceil(self.folds / ceil(self.folds / largest))

    def _values(self, params: Params) -> int:
        """How many float32 values a worker holds to train this recipe."""
        architecture = self._architecture(params)
        return working_set_size(architecture, self.train_rows) + 2 * SNAPSHOTS * architecture.size
