"""Maps dataclasses to named arrays through explicit keys, so that a rename cannot change a file."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

type NamedArrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Converted:
    """An attribute that is not an array, stored as one array under `key`."""

    key: str
    from_array: Callable[[Any], object]
    to_array: Callable[[Any], ArrayLike] = np.asarray
    omit_if_falsy: bool = False


@dataclass(frozen=True)
class Prefixed:
    """An attribute that is a dict of arrays, each stored under `prefix` followed by its name."""

    prefix: str


class Codec[T]:
    """Encodes and decodes instances of `value_type`.

    Each keyword names an attribute. Its value is the key of an array, a `Converted`, a `Prefixed`,
    or the `Codec` of a nested dataclass. An attribute that is None is not stored, and one that is
    not stored is decoded as its default.
    """

    def __init__(self, value_type: type[T], /, **entries: str | Converted | Prefixed | Codec):
        self.value_type, self.entries = value_type, entries

    def encode(self, value: T | None, prefix: str = "") -> NamedArrays:
        """Return the arrays of `value` by key, with `prefix` before each key."""
        arrays = {}
        for name, entry in () if value is None else self.entries.items():
            if (attribute := getattr(value, name)) is None:
                continue
            match entry:
                case str():
                    arrays[prefix + entry] = np.asarray(attribute)
                case Converted() if not entry.omit_if_falsy or attribute:
                    arrays[prefix + entry.key] = np.asarray(entry.to_array(attribute))
                case Prefixed():
                    arrays |= {prefix + entry.prefix + key: attribute[key] for key in attribute}
                case Codec():
                    arrays |= entry.encode(attribute, prefix)
        return arrays

    def decode(self, arrays: NamedArrays, prefix: str = "") -> T:
        """Invert `encode`. Raises KeyError or TypeError if a required array is missing."""
        if (value := self.decode_optional(arrays, prefix)) is None:
            raise KeyError(f"no array of {self.value_type.__name__} has the prefix {prefix!r}")
        return value

    def decode_optional(self, arrays: NamedArrays, prefix: str = "") -> T | None:
        """Invert `encode`, or return None if `arrays` has none of this codec's keys."""
        attributes: dict[str, object] = {}
        for name, entry in self.entries.items():
            match entry:
                case str() if prefix + entry in arrays:
                    attributes[name] = arrays[prefix + entry]
                case Converted() if prefix + entry.key in arrays:
                    attributes[name] = entry.from_array(arrays[prefix + entry.key])
                case Prefixed():
                    start = prefix + entry.prefix
                    if keys := [key for key in arrays if key.startswith(start)]:
                        attributes[name] = {key.removeprefix(start): arrays[key] for key in keys}
                case Codec() if (nested := entry.decode_optional(arrays, prefix)) is not None:
                    attributes[name] = nested
        return self.value_type(**attributes) if attributes else None
