"""Classifiers and regressions."""
