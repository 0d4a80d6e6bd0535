"""Turning cells into numbers, categories and dates."""
