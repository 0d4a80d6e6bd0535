"""Cross-validation, metrics, the comparison of trials, and the baseline."""
