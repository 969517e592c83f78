"""`PedigreeTable` against the tabular recursion of coancestries."""

import numpy as np
import pytest

from gxeflow.storage.parentage_codec import decode_parentage, encode_parentage
from gxeflow.trial import parentage
from gxeflow.trial.parentage import PedigreeMatrix, PedigreeTable


def draw_table(count, inbred_fraction, ploidy):
    """Draw overlapping generations with unknown parents and selfing."""
    rng = np.random.default_rng(1)
    parents = np.array([rng.integers(max(i - 15, -1), i, 2) for i in range(count)])
    parents[rng.random(parents.shape) < 0.1] = -1
    names = np.array([f"L{i}" for i in range(count)])
    is_inbred = rng.random(count) < inbred_fraction
    return PedigreeTable(names, *parents.T, is_inbred, inbred_fraction > 0, ploidy)


def compute_tabular_relationships(table):
    """Count the pairs of alleles that are identical by descent, line by line."""
    count, ploidy, gamete_size = len(table.names), table.ploidy, table.ploidy // 2
    coancestries, inbreeding = np.zeros((count + 1, count + 1)), np.zeros(count + 1)
    for i, (first, second) in enumerate(
        zip(table.first_parents, table.second_parents, strict=True)
    ):
        within_gametes = gamete_size * (gamete_size - 1) / 2 * inbreeding[[first, second]].sum()
        between_gametes = gamete_size**2 * coancestries[first, second]
        pair_count = ploidy * (ploidy - 1) / 2
        inbreeding[i] = 1 if table.is_inbred[i] else (within_gametes + between_gametes) / pair_count
        coancestries[i, :i] = coancestries[:i, i] = coancestries[[first, second], :i].mean(axis=0)
        coancestries[i, i] = (1 + (ploidy - 1) * inbreeding[i]) / ploidy
    return ploidy * coancestries[:-1, :-1]


@pytest.mark.parametrize(("inbred_fraction", "ploidy"), [(0, 2), (1, 2), (0.7, 2), (0, 4), (0, 6)])
def test_relationships_equal_the_tabular_recursion(inbred_fraction, ploidy, monkeypatch):
    monkeypatch.setattr(parentage, "MAX_BLOCK_ENTRY_COUNT", 300)
    monkeypatch.setattr(parentage, "PAIR_BLOCK_SIZE", 3)
    table = draw_table(80, inbred_fraction, ploidy)
    expected = compute_tabular_relationships(table)
    rows, columns = [40, 3, 40], [55, 0, 40, 21]
    block = table.compute_relationships(table.names[rows], table.names[columns])
    np.testing.assert_allclose(block, expected[np.ix_(rows, columns)], atol=1e-12)
    np.testing.assert_allclose(table.compute_diagonal(table.names), expected.diagonal())
    matrix = table.compute_relationships(table.names, table.names)
    np.testing.assert_allclose(matrix, expected, atol=1e-12)


@pytest.mark.parametrize(
    ("pedigree", "diagonal"),
    [
        (draw_table(5, 1, 2), 2),
        (draw_table(5, 0, 4), 1),
        (PedigreeMatrix(np.array(["L0", "L1"]), np.array([[1.5, 1], [1, 1.5]])), 1.5),
    ],
)
def test_absent_names_are_unrelated_founders_after_serialisation(pedigree, diagonal):
    pedigree = decode_parentage(encode_parentage(pedigree))
    values = pedigree.compute_relationships(["X", "L0", "Y"], ["L0", "X"])
    np.testing.assert_array_equal(values, [[0, diagonal], [diagonal, 0], [0, 0]])
    np.testing.assert_array_equal(pedigree.compute_diagonal(["X", "L0"]), diagonal)
    assert pedigree.compute_relationships([], ["L0"]).shape == (0, 1)
