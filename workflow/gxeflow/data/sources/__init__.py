"""Data sources other than local files: downloads and simulations."""
