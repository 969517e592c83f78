"""Spatial analysis of plots: removes each field's design effects and trend from its records."""
