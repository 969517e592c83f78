"""Ranked lists and crosses from fitted models. Independent of cross-validation."""
