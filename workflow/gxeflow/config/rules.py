"""The building blocks of the config's dataclasses: `Section`, `Rule` and common value types.

Jobs import these without pydantic. Only `gxeflow.config.parsing` imports that, to validate them.
"""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar

# Field metadata: the field is set by gxeflow, and is no key of the config.
INTERNAL = {"is_internal": True}


class Rule:
    """`Annotated` metadata that makes pydantic coerce a value, and word its errors for users.

    `description` completes "it must be ..."; for numbers and choices it follows from the type.
    `coerce` runs before the type's own coercion. `select` returns the index of the union's member
    that applies to a value; by default the first valid one does. `defaults` complete a TypedDict.
    `constraints` are those of pydantic's core schemas, such as `ge` or `min_length`.
    """

    def __init__(
        self,
        description: str = "",
        *,
        coerce: Callable[[Any], Any] | None = None,
        select: Callable[[Any], int] | None = None,
        unique: bool = False,
        defaults: Mapping[str, object] | None = None,
        **constraints: float | str,
    ) -> None:
        self.description, self.coerce, self.select = description, coerce, select
        self.unique, self.defaults, self.constraints = unique, defaults or {}, constraints

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from gxeflow.config.parsing import apply_rule

        return apply_rule(self, source, handler(source))


class Section:
    """The base of a dataclass whose fields are config keys. Any other key is an error."""

    DESCRIPTION: ClassVar[str] = "a mapping of keys"
    SHORTHAND_KEY: ClassVar[str] = ""  # the key that a bare string or data frame stands for

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        return Rule(cls.DESCRIPTION).__get_pydantic_core_schema__(source, handler)


def is_labelled_series(value: Any) -> bool:
    """Whether `value` is a pandas Series with a non-integer index, which makes it a mapping."""
    return hasattr(value, "iloc") and value.index.dtype.kind not in "iu"


def select_list_or_mapping(value: Any) -> int:
    """`Rule.select` for a union of a list and a mapping, in that order."""
    return int(isinstance(value, dict) or is_labelled_series(value))


Text = Annotated[str, Rule("a name")]
Name = Annotated[str, Rule("a name", min_length=1)]
Names = Annotated[list[Name], Rule("a list of different names", min_length=1, unique=True)]
NamesOrEmpty = Annotated[list[Name], Rule("a list of different names", unique=True)]
Flag = Annotated[bool, Rule("true or false")]
Number = Annotated[float, Rule()]
Proportion = Annotated[float, Rule(ge=0, le=1)]
PositiveInteger = Annotated[int, Rule(ge=1)]
# Keys that are validated later, once they have been merged with others or their type is known.
RawKeys = Annotated[dict[str, Any], Rule("a mapping of keys")]
