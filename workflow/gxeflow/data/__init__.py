"""Builds a cleaned `Trial` from files, downloads or simulations."""
