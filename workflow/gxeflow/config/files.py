"""The config's references to files."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from gxeflow.config.names import list_file_set
from gxeflow.config.rules import INTERNAL, Flag, Name, Number, Rule, Section

FRAME_CLAUSE = "; or, from Python, a data frame"


class InMemoryTable:
    """A data frame passed instead of a table's path, with the config key that holds it."""

    def __init__(self, frame: Any, key_path: str) -> None:
        self.frame, self.key_path = frame, key_path

    def __str__(self) -> str:
        return f"the data frame `{self.key_path.removesuffix('.file')}`"

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        return {"type": "is-instance", "cls": cls}


TablePath = Annotated[Name | InMemoryTable, Rule("a path" + FRAME_CLAUSE)]
ObjectNames = Annotated[
    Name | Annotated[list[Name], Rule(min_length=1)], Rule("a name, or a list of names")
]
Coding = Annotated[
    list[Number],
    Rule(
        "the numbers for the two homozygotes, such as [0, 4]",
        min_length=2,
        max_length=2,
        unique=True,
    ),
]


@dataclass(frozen=True)
class FileEntry(Section):
    """A table's file, and the R object or sheet to read from it."""

    DESCRIPTION = "a path, or a mapping such as {file: trial.RData, object: Y}" + FRAME_CLAUSE
    SHORTHAND_KEY = "file"

    file: TablePath
    object: ObjectNames | None = None
    sheet: ObjectNames | None = None  # several, or a pattern, only for `phenotypes`
    follow_phenotypes: bool = field(default=False, metadata=INTERNAL)  # see `LineFileEntry`
    coding: list[float] | None = field(default=None, metadata=INTERNAL)  # see `MarkerFileEntry`
    is_remote: bool = field(default=False, metadata=INTERNAL)  # whether it is downloaded
    is_match: bool = field(default=False, metadata=INTERNAL)  # whether a pattern found it
    encoding: str | None = field(default=None, metadata=INTERNAL)  # the data set's
    # With the data set key that names the file, an ambiguous sheet or object raises a question.
    answer_key: str | None = field(default=None, metadata=INTERNAL)

    def list_paths(self) -> list[str]:
        """The files on disk: three for PLINK, and none for a data frame."""
        return [] if isinstance(self.file, InMemoryTable) else list_file_set(self.file)


@dataclass(frozen=True)
class LineFileEntry(FileEntry):
    """A file with a row per line. Its rows may be unnamed, in the order of the phenotypes."""

    follow_phenotypes: Flag = False


@dataclass(frozen=True)
class MarkerFileEntry(LineFileEntry):
    """A file of the trial's calls. Its `coding` takes precedence over the data set's."""

    coding: Coding | None = None


@dataclass(frozen=True)
class CandidateFileEntry(FileEntry):
    """A file of candidates' calls. Without `coding`, it is inferred from the training set."""

    coding: Coding | None = None
