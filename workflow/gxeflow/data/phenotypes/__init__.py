"""Converts a table of phenotypes to plots. `roles` determines each column's role."""
