"""File to typed table to splits to encoded folds."""
