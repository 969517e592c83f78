"""Predicts the progeny of each pair of parents, and chooses a crossing plan."""
