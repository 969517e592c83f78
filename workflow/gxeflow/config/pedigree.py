"""The keys of a data set's `pedigree`."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from gxeflow.config.files import FRAME_CLAUSE, LineFileEntry
from gxeflow.config.rules import Name, Rule, Section

Ploidy = Annotated[int, Rule("an even number up to 20", ge=2, le=20, multiple_of=2)]
ParentHeadings = Annotated[
    list[Name],
    Rule("one or two columns, such as [female, male]", min_length=1, max_length=2, unique=True),
]


@dataclass(frozen=True, kw_only=True)
class PedigreeKeys(Section):
    """How to read a table of parents. Without a `file`, it is columns of the phenotypes."""

    DESCRIPTION = "a mapping such as {parents: [female, male]}"

    line: Name | None = None
    parents: ParentHeadings = field(default_factory=list)
    purdy: Name | None = None  # the column of Purdy strings
    inbred: Annotated[Literal["auto", True, False], Rule("auto, true or false")] = "auto"
    ploidy: Ploidy | None = None

    @property
    def headings(self) -> list[str]:
        """The stated columns of parents and of Purdy strings."""
        return [*self.parents, *filter(None, [self.purdy])]


@dataclass(frozen=True)
class PedigreeFileEntry(LineFileEntry, PedigreeKeys):
    """A file with a table of parents, or with a relationship matrix."""


def _select_pedigree_type(value: Any) -> int:
    return int(isinstance(value, dict) and "file" not in value)


PedigreeSource = Annotated[
    PedigreeFileEntry | PedigreeKeys,
    Rule(
        "a file, or columns of the phenotypes as in {parents: [female, male]}" + FRAME_CLAUSE,
        select=_select_pedigree_type,
    ),
]
