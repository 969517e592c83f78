"""Kernel models: y ~ N(a mean per environment, V), V = A ⊗ K + B ⊗ I + diag(noise), by REML.

A (`genetic`) and B (`residual`) are m × m covariances between environments.
"""
