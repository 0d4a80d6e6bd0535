"""Turning cells into numbers, categories and dates."""

# The codes of cells that have no level. They stand here because workers import nothing but NumPy.
MISSING_LEVEL = -1
UNSEEN_LEVEL = -2
