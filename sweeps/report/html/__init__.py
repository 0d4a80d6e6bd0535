"""A study as one HTML page, with no script and no outside resource."""
