"""Random changes to training rows: noise for tables, and small affine transforms for images."""

import numpy as np

from nncore.arrays import Array, Layout
from nncore.recipe import Recipe


def augment(x: Array, recipe: Recipe, layout: Layout, rng: np.random.Generator) -> None:
    """Changes the numbers of x, (..., columns), in place."""
    numbers = x[..., : layout.numbers]
    if layout.image and (recipe.mirror or recipe.shift or recipe.zoom or recipe.rotation):
        images = numbers.reshape(-1, *layout.image[:2], layout.numbers // (layout.image[0] * layout.image[1]))
        numbers[:] = _random_affine(images, recipe, rng).reshape(numbers.shape)
    if recipe.noise:
        numbers += recipe.noise * rng.standard_normal(numbers.shape, np.float32)


def _random_affine(images: Array, recipe: Recipe, rng: np.random.Generator) -> Array:
    """Mirrors, zooms, rotates and shifts each of (count, height, width, channels) in its own way."""
    count, height, width, _ = images.shape
    rotation, zoom, down, across, flip = rng.uniform(-1, 1, (5, count, 1, 1)).astype(np.float32)
    angle, stretch = np.radians(recipe.rotation * rotation), 1 + recipe.zoom * zoom
    cos, sin = stretch * np.cos(angle), stretch * np.sin(angle)
    row = np.arange(height, dtype=np.float32)[:, None] - (height - 1) / 2
    column = np.arange(width, dtype=np.float32) - (width - 1) / 2
    if recipe.mirror:
        column = column * np.sign(flip)
    return _interpolate(
        images,
        cos * row - sin * column + (recipe.shift * height * down + (height - 1) / 2),
        sin * row + cos * column + (recipe.shift * width * across + (width - 1) / 2),
    )


def _interpolate(images: Array, row: Array, column: Array) -> Array:
    """Bilinear interpolation at fractional coordinates. The border repeats outwards."""
    count, height, width, channels = images.shape
    row, column = row.clip(0, height - 1), column.clip(0, width - 1)
    top, left = np.floor(row).clip(0, max(height - 2, 0)), np.floor(column).clip(0, max(width - 2, 0))
    row_fraction, column_fraction = (row - top)[..., None], (column - left)[..., None]
    corner = (top * width + left).astype(np.intp) + np.arange(count)[:, None, None] * (height * width)
    pixels = images.reshape(-1, channels)

    def along_row(start: Array) -> Array:
        first = pixels.take(start, axis=0, mode="clip")
        return np.asarray(first + column_fraction * (pixels.take(start + 1, axis=0, mode="clip") - first))

    upper = along_row(corner)
    return np.asarray(upper + row_fraction * (along_row(corner + width) - upper))
