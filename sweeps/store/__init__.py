"""What a study keeps on disk: its record in Optuna's database, its rows, weights and models."""
