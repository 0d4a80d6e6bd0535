"""The shapes of a network's parameters, and their order in one flat buffer, which is how they are stored."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import prod

from nncore.arrays import Array, Layout
from nncore.losses import CLASS_LOSSES, REGRESSION_LOSSES, Loss
from nncore.recipe import Recipe


@dataclass(frozen=True)
class Architecture:
    recipe: Recipe
    layout: Layout

    @property
    def loss(self) -> Loss:
        return CLASS_LOSSES.get(self.layout.output) or REGRESSION_LOSSES[self.recipe.loss]

    @property
    def embeds_numbers(self) -> bool:
        return self.recipe.embedding != "none" and self.layout.numbers > 0 and not self.recipe.is_radial

    @property
    def embedded_inputs(self) -> int:
        """How many of the first dense layer's inputs come from embeddings."""
        numbers = self.layout.numbers * self.recipe.embedding_size if self.embeds_numbers else 0
        return numbers + len(self.layout.vocabularies) * self.recipe.category_size

    @property
    def inputs(self) -> int:
        return self.embedded_inputs + self.layout.numbers + self.layout.flags

    @cached_property
    def dense(self) -> dict[str, tuple[int, int]]:
        """Each dense layer's matrix, whose last column is the bias."""
        sizes = list(pairwise((self.inputs, *self.recipe.hidden, self.layout.outputs)))
        sizes = sizes[-1:] if self.recipe.is_radial else sizes  # whose hidden layer has centres instead
        return {f"dense{depth}": (outputs, inputs + 1) for depth, (inputs, outputs) in enumerate(sizes)}

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        recipe, layout = self.recipe, self.layout
        shapes: dict[str, tuple[int, ...]] = {}
        if self.embeds_numbers:
            units = recipe.waves if recipe.embedding == "periodic" else recipe.bins
            shapes["basis"] = (layout.numbers, units, 2)
            shapes["projection"] = (layout.numbers, recipe.embedding_size, units)
        if layout.vocabularies:
            shapes["categories"] = (sum(layout.vocabularies), recipe.category_size)
        if recipe.feature_scale or recipe.is_radial:
            shapes["scale"] = (self.inputs, 1)
        if recipe.is_radial:
            shapes["centers"] = (recipe.hidden[0], self.inputs)
        if recipe.skip:
            shapes["skip"] = (layout.outputs, self.inputs + 1)
        return shapes | self.dense

    @property
    def size(self) -> int:
        return sum(map(prod, self.shapes.values()))

    def views(self, flat: Array) -> dict[str, Array]:
        """Named views, each (stack, *shape), into a (stack, size) buffer."""
        views, start = {}, 0
        for name, shape in self.shapes.items():
            views[name] = flat[:, start : start + prod(shape)].reshape(-1, *shape, copy=False)
            start += prod(shape)
        return views
