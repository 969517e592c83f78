"""Solvers of the mixed model. `base` defines their interface."""
