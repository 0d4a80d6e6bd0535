"""Keeps MLflow up to date with a study's record."""
