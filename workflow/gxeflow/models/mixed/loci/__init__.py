"""Large loci as a sum of single effects (Wang et al. 2020, JRSS B 82:1273)."""
