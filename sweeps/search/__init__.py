"""Proposals, pruning, the coordinator and the stored record. The only package that imports Optuna."""
