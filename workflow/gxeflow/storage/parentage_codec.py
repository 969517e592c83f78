"""Serialises a `Parentage`. The string keys here are part of the model file format."""

from gxeflow.storage.codec import Codec, Converted, NamedArrays
from gxeflow.trial.parentage import Parentage, PedigreeMatrix, PedigreeTable

TABLE_CODEC = Codec(
    PedigreeTable,
    names="pedigree_table/names",
    first_parents="pedigree_table/first_parents",
    second_parents="pedigree_table/second_parents",
    is_inbred="pedigree_table/is_inbred",
    has_inbred_lines=Converted("pedigree_table/has_inbred_lines", bool),
    ploidy=Converted("pedigree_table/ploidy", int),
)
MATRIX_CODEC = Codec(PedigreeMatrix, names="pedigree_matrix/names", values="pedigree_matrix/values")


def encode_parentage(parentage: Parentage | None) -> NamedArrays:
    """Return the arrays of `parentage` by key; none for None."""
    if isinstance(parentage, PedigreeTable):
        return TABLE_CODEC.encode(parentage)
    return MATRIX_CODEC.encode(parentage)


def decode_parentage(arrays: NamedArrays) -> Parentage | None:
    """Invert `encode_parentage`."""
    return TABLE_CODEC.decode_optional(arrays) or MATRIX_CODEC.decode_optional(arrays)
