"""Parses the format in which R saves objects, as "Serialization Formats" in R Internals gives it.

A workspace has no index, so its functions, environments and byte code must all be parsed to reach
the tables behind them. The rdata package stops at several of these, such as any fitted `glm`,
and takes five times as long: 2.4 s against 0.5 s for SoyNAM's file.
"""

import bz2
import codecs
import gzip
import lzma
import re
import struct
from compression import zstd
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

# R's type codes.
SYMBOL, PAIRLIST, ENVIRONMENT, CALL, STRING = 1, 2, 4, 6, 9
LOGICAL, INTEGER, DOUBLE, COMPLEX, CHARACTER, LIST, EXPRESSION = 10, 13, 14, 15, 16, 19, 20
BYTE_CODE, POINTER, WEAK_REFERENCE, RAW, S4 = 21, 22, 23, 24, 25
ALTREP, SHARED_USE, SHARED_DEFINITION, NULL, REFERENCE = 238, 243, 244, 254, 255
PAIRS = (PAIRLIST, 3, 5, CALL, 17)  # with closures, promises and `...`
PRIMITIVES = (7, 8)
PAIRS_WITH_ATTRIBUTES = (239, 240)  # in byte code only
NAMED_ENVIRONMENTS = (247, 248, 249)
CONSTANTS = (241, 242, 250, 251, 252, 253, NULL)  # such as the global environment

HAS_ATTRIBUTES, HAS_TAG, IS_LATIN1, IS_UTF8 = 1 << 9, 1 << 10, 1 << 14, 1 << 15
NA_INTEGER = -(2**31)
COMPRESSIONS = {
    b"\x1f\x8b": gzip.decompress,
    b"BZ": bz2.decompress,
    b"\xfd7": lzma.decompress,
    b"\x28\xb5": zstd.decompress,
}
HEADER = re.compile(rb"(?:RD[XBA][23]\r?\n)?([XBA])\r?\n")


@dataclass(frozen=True, slots=True)
class RObject:
    """A deserialised R object.

    `value` is an array or a range of numbers, a list of strings or of objects, a pairlist's (name,
    object) pairs, a symbol's name, or None for a type that cannot be data.
    """

    kind: int
    value: Any = None
    attributes: dict[str, RObject] = field(default_factory=dict)

    def get_attribute(self, name: str) -> Any:
        """Return the value of the attribute `name`, or () if it is absent."""
        attribute = self.attributes.get(name)
        return () if attribute is None or attribute.value is None else attribute.value


def deserialize_object(data: bytes) -> RObject:
    """Return an .rds file's object, or an .RData file's pairlist of objects."""
    data = COMPRESSIONS.get(data[:2], bytes)(data)
    if not (header := HEADER.match(data)):
        raise ValueError("it was not written by save() or saveRDS() with gzip, bzip2, xz or zstd")
    if header[1] == b"A":
        return _Parser(_AsciiStream(data[header.end() :])).read_item()
    return _Parser(_BinaryStream(data, header.end(), ">" if header[1] == b"X" else "<")).read_item()


class _BinaryStream:
    def __init__(self, data: bytes, position: int, byte_order: str) -> None:
        self.data, self.position, self.byte_order = data, position, byte_order
        self.unpack = struct.Struct(f"{byte_order}i").unpack_from

    def read_integer(self) -> int:
        return self.unpack(self.data, self._advance_position(4))[0]

    def read_numbers(self, type_code: str, count: int) -> NDArray[Any]:
        dtype = np.dtype(self.byte_order + type_code)
        return np.frombuffer(
            self.data, dtype, count, self._advance_position(count * dtype.itemsize)
        )

    def read_string(self, length: int) -> bytes:
        return self.data[self._advance_position(length) : self.position]

    def _advance_position(self, size: int) -> int:
        start, self.position = self.position, self.position + size
        if not start <= self.position <= len(self.data):
            raise ValueError("it is truncated")
        return start


class _AsciiStream:
    """Reads the format of `ascii = TRUE`, with one value per line."""

    ESCAPE = re.compile(rb"\\([0-7]{3}|.)")

    def __init__(self, data: bytes) -> None:
        self.lines = data.splitlines()[::-1]

    def read_integer(self) -> int:
        return NA_INTEGER if (line := self._read_line()) == "NA" else int(line)

    def read_numbers(self, type_code: str, count: int) -> NDArray[Any]:
        read_value = {
            "i4": self.read_integer,
            "f8": self._read_double,
            "u1": lambda: int(self._read_line(), 16),
        }[type_code]
        return np.array([read_value() for _ in range(count)], type_code)

    def read_string(self, length: int) -> bytes:
        # C's escapes are Python's, but for the question mark.
        line = self.ESCAPE.sub(lambda m: b"?" if m[1] == b"?" else m[0], self._read_line().encode())
        return codecs.decode(line, "unicode_escape").encode("latin-1")

    def _read_double(self) -> float:
        line = self._read_line()
        return np.nan if line == "NA" else float.fromhex(line) if "x" in line else float(line)

    def _read_line(self) -> str:
        if not self.lines:
            raise ValueError("it is truncated")
        return self.lines.pop().decode()


class _Parser:
    def __init__(self, stream: _BinaryStream | _AsciiStream) -> None:
        self.stream = stream
        self.references: list[RObject] = []
        version, _, _ = (stream.read_integer() for _ in range(3))
        if version not in (2, 3):
            raise ValueError(f"its format has the unknown version {version}")
        self.encoding = (
            stream.read_string(stream.read_integer()).decode() if version == 3 else "utf-8"
        )

    def read_item(self, flags: int | None = None) -> RObject:
        flags = self.stream.read_integer() if flags is None else flags
        kind = flags & 255
        if kind in CONSTANTS:
            return RObject(kind)
        if kind == REFERENCE:
            return self.references[(flags >> 8 or self.stream.read_integer()) - 1]
        if kind in PAIRS:
            return self._read_pairs(flags)
        if kind == ALTREP:
            return _expand_altrep(self.read_item(), self.read_item(), self._read_attributes())
        if kind == SYMBOL:
            self.references.append(RObject(kind, self._read_string()))
            return self.references[-1]
        if kind in (ENVIRONMENT, POINTER, WEAK_REFERENCE, *NAMED_ENVIRONMENTS):
            self.references.append(RObject(kind))
        value = self._read_value(kind)
        return RObject(kind, value, self._read_attributes() if flags & HAS_ATTRIBUTES else {})

    def _read_value(self, kind: int) -> Any:
        stream = self.stream
        if kind in (LOGICAL, INTEGER, DOUBLE):
            return stream.read_numbers("f8" if kind == DOUBLE else "i4", self._read_length())
        if kind == CHARACTER:
            return [self._read_string() for _ in range(self._read_length())]
        if kind in (LIST, EXPRESSION):
            return [self.read_item() for _ in range(self._read_length())]
        # The remaining types are skipped.
        if kind == COMPLEX:
            stream.read_numbers("f8", 2 * self._read_length())
        elif kind == RAW:
            stream.read_numbers("u1", self._read_length())
        elif kind in PRIMITIVES or kind == STRING:
            if (length := stream.read_integer()) >= 0:
                stream.read_string(length)
        elif kind in NAMED_ENVIRONMENTS:
            stream.read_integer()
            self._read_value(CHARACTER)
        elif kind == ENVIRONMENT:
            stream.read_integer()
            for _ in ("enclosure", "frame", "hash table", "attributes"):
                self.read_item()
        elif kind == POINTER:
            for _ in ("protected", "tag"):
                self.read_item()
        elif kind == BYTE_CODE:
            stream.read_integer()
            self._skip_byte_code()
        elif kind not in (S4, WEAK_REFERENCE):
            raise ValueError(f"it holds an object of the unknown type {kind}")
        return None

    def _read_length(self) -> int:
        if (length := self.stream.read_integer()) == -1:
            length = (self.stream.read_integer() << 32) + self.stream.read_integer() % 2**32
        return length

    def _read_string(self) -> str | None:
        flags, length = self.stream.read_integer(), self.stream.read_integer()
        if flags & 255 != STRING:
            raise ValueError("a string in it is damaged")
        if length == -1:
            return None
        text = self.stream.read_string(length)
        # In the C locale, and before R 3.5, the file does not record the strings' encoding.
        encodings = ["utf-8"] if flags & IS_UTF8 or text.isascii() else [self.encoding, "utf-8"]
        for encoding in () if flags & IS_LATIN1 else encodings:
            with suppress(UnicodeError, LookupError):
                return text.decode(encoding)
        return text.decode("windows-1252", "replace")

    def _read_attributes(self) -> dict[str, RObject]:
        pairs = self.read_item()
        return dict(pairs.value) if pairs.kind == PAIRLIST else {}

    def _read_pairs(self, flags: int) -> RObject:
        """Read a pairlist iteratively: recursion would overflow on thousands of objects."""
        kind, pairs = flags & 255, []
        while flags & 255 in PAIRS:
            if flags & HAS_ATTRIBUTES:
                self.read_item()
            tag = self.read_item() if flags & HAS_TAG else RObject(NULL)
            pairs.append((tag.value if tag.kind == SYMBOL else None, self.read_item()))
            flags = self.stream.read_integer()
        self.read_item(flags)
        return RObject(kind, pairs if kind == PAIRLIST else None)

    def _skip_byte_code(self) -> None:
        self.read_item()
        for _ in range(self.stream.read_integer()):
            if (kind := self.stream.read_integer()) == BYTE_CODE:
                self._skip_byte_code()
            else:
                self._skip_constant(kind)

    def _skip_constant(self, kind: int) -> None:
        while kind in (PAIRLIST, CALL, SHARED_DEFINITION, *PAIRS_WITH_ATTRIBUTES):
            if kind == SHARED_DEFINITION:
                _, kind = self.stream.read_integer(), self.stream.read_integer()
            if kind in PAIRS_WITH_ATTRIBUTES:
                self.read_item()
            self.read_item()  # the tag
            self._skip_constant(self.stream.read_integer())
            kind = self.stream.read_integer()
        if kind == SHARED_USE:
            self.stream.read_integer()
        else:
            self.read_item()


def _expand_altrep(class_info: RObject, state: RObject, attributes: dict[str, RObject]) -> RObject:
    """Return the plain vector that an ALTREP object represents."""
    class_name = class_info.value[0][1].value
    if class_name in ("compact_intseq", "compact_realseq"):
        count, start, step = map(int, state.value.tolist())
        kind = INTEGER if class_name == "compact_intseq" else DOUBLE
        return RObject(kind, range(start, start + count * step, step), attributes)
    if class_name.startswith("arrow::"):  # its state is the materialised vector
        return RObject(state.kind, state.value, state.attributes | attributes)
    if class_name != "deferred_string" and not class_name.startswith("wrap_"):
        return RObject(ALTREP)
    inner = state.value[0][1] if state.kind == PAIRLIST else state.value[0]
    if class_name != "deferred_string":
        return RObject(inner.kind, inner.value, attributes)
    # A deferred as.character() conversion of numbers.
    numbers = np.asarray(inner.value, dtype=float).tolist()
    texts = [None if x != x or x == NA_INTEGER else f"{x:.15g}" for x in numbers]
    return RObject(CHARACTER, texts, attributes)
