"""Neural networks for tables in NumPy: arrays in, arrays out."""

from nncore.arrays import Layout
from nncore.recipe import Recipe
from nncore.training.batches import Examples
from nncore.training.loop import DivergedError, Trained, train

__all__ = ["DivergedError", "Examples", "Layout", "Recipe", "Trained", "train"]
