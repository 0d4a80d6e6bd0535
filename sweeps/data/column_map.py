"""Features by the user's own columns. One column can fill several features, as a date does."""

import numpy as np

from nncore.arrays import Array
from sweeps.columns.dates import date_parts
from sweeps.columns.schema import Schema
from sweeps.data.dataset import Features


class ColumnMap:
    """A column's value is one number: the number itself, a date's days, a level's code or a text's length."""

    def __init__(self, schema: Schema) -> None:
        self.columns = columns = schema.used_columns
        self.names = [column.name for column in columns]
        counts = [(len(each.number_names), each.kind == "category", each.has_text) for each in columns]
        # For the numbers, the codes and the texts: the column that each feature comes from.
        self.owners = [np.repeat(np.arange(len(columns)), each) for each in np.transpose(counts)]

    def values(self, features: Features) -> Array:
        """(rows, columns)"""
        values, (numbers, codes, texts) = np.empty((len(features.numbers), len(self.names))), self.owners
        owners, first = np.unique(numbers, return_index=True)
        values[:, texts] = np.vectorize(len, otypes=[int])(features.texts)
        values[:, owners], values[:, codes] = features.numbers[:, first], features.codes
        return values

    def features(self, values: Array) -> Features:
        """Rows with these values, (rows, columns). Their free texts are empty."""
        numbers, codes, texts = (values[:, owners] for owners in self.owners)
        texts = np.full(texts.shape, "", object)
        for index, column in enumerate(self.columns):
            if column.kind == "date":
                parts = date_parts(values[:, index], column.has_time)
                numbers[:, self.owners[0] == index] = np.transpose(parts)
            elif column.bounds == "flag":
                numbers[:, self.owners[0].searchsorted(index) + 1] = 0
            elif column.ngrams:
                levels = np.array([*column.levels, "", ""], object)  # codes below zero have no text
                texts[:, self.owners[2].searchsorted(index)] = levels[values[:, index].astype(int)]
        return Features(numbers, codes.astype(np.int32), texts)

    def differ(self, first: Features, second: Features) -> Array:
        """Which cells differ, (rows, columns). `second` may be a single row."""
        a, b = self.values(first), self.values(second)
        differ = (a != b) & ~(np.isnan(a) & np.isnan(b))
        differ[:, self.owners[2]] |= first.texts != second.texts
        return np.asarray(differ)

    def mixed(self, features: Features, donors: Features, is_replaced: Array) -> Features:
        """The rows, with the donors' cells where `is_replaced`, (rows or 1, columns)."""
        parts = zip(self.owners, donors.parts, features.parts, strict=True)
        return Features._make(np.where(is_replaced[:, owners], new, old) for owners, new, old in parts)
