"""The core data types: a trial's records, calls and findings."""

from gxeflow.trial.arrays import Array, Indices, Mask
from gxeflow.trial.genotypes import Markers, Pedigree
from gxeflow.trial.records import Records, Trait
from gxeflow.trial.trial import Trial

__all__ = ["Array", "Indices", "Markers", "Mask", "Pedigree", "Records", "Trait", "Trial"]
