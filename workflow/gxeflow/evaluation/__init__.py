"""Cross-validation, its metrics, and the statistics that compare models."""
