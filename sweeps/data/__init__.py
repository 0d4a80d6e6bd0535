"""The table, its splits, its preprocessing and its profile."""
