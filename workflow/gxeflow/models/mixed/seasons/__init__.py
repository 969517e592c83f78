"""Programmes of several years: the structure `seasons`, the trend, and next season as a target."""
