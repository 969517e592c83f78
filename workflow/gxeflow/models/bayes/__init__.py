"""Bayesian regressions, by Gibbs sampling: y = environment mean + x·b (+ x·dₑ under `gxe`) + error.

Effects are (t, p) arrays: the main effects b in row 0 and, under `gxe`, a row dₑ per environment.
"""
