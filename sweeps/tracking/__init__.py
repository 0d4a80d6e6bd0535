"""The record, projected into MLflow."""
