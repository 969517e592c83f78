"""A model-independent maximiser of the restricted likelihood."""
