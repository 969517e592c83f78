"""Kernel equations, the `Kernel` on a trial's lines, and the `Panel` of genotypes."""
