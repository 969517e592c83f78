import pytest

from gxeflow.data.pedigrees.purdy import PurdyError, PurdyParser

AB = "A", "B"
KNOWN_NAMES = {"NE/12", "PI 7/3/B", "Max X 2"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A/B", AB),
        ("A x B", AB),
        ("A / B // C", (AB, "C")),
        ("A//B/C", ("A", ("B", "C"))),
        ("A/B//C/3/D", ((AB, "C"), "D")),
        ("A/B//C///D", ((AB, "C"), "D")),
        ("A/B//C/3/D/4/E/F", (((AB, "C"), "D"), ("E", "F"))),
        ("A*2/B", ("A", AB)),
        ("2*A/B", ("A", AB)),
        ("A/2*B", (AB, "B")),
        ("A/B*2", (AB, "B")),
        ("A*3/B", ("A", ("A", AB))),
        ("A/B//2*C", ((AB, "C"), "C")),
        ("A/B*2//C", (AB, (AB, "C"))),
        ("C//2*A/B", (("C", AB), AB)),
        ("A/B//C/3/2*D", (((AB, "C"), "D"), "D")),
        ("(A x B) x C", (AB, "C")),
        ("[A/B]/[C/D]", (AB, ("C", "D"))),
        ("Croc/Ae. squarrosa (224)//Opata", (("Croc", "Ae. squarrosa (224)"), "Opata")),
        ("2137/12//Rex", (("2137", "12"), "Rex")),
        ("NE/12/A//PI 7/3/B", (("NE/12", "A"), "PI 7/3/B")),
        ("NE/12*2/Max X 2", ("NE/12", ("NE/12", "Max X 2"))),
    ],
)
def test_strings_parse_to_their_crosses(text, expected):
    assert PurdyParser(KNOWN_NAMES).parse_ancestry(text) == expected


@pytest.mark.parametrize("text", ["A/B/C", "A/B//C//D", "A*2/2*B", "(A/B"])
def test_ambiguous_strings_are_rejected(text):
    with pytest.raises(PurdyError):
        PurdyParser(KNOWN_NAMES).parse_ancestry(text)


def test_a_line_named_as_its_cross_is_not_its_own_parent():
    assert PurdyParser({"A/B"}, "A/B").parse_ancestry("A/B") == AB
