"""Reads a user's YAML or JSON config without changing a name or dropping a repeated key."""

import os
import re
from pathlib import Path
from typing import Any

import yaml

from gxeflow.errors import GxeflowError

LITERAL_VALUES = {"": None, "~": None, "null": None, "true": True, "false": False}
DECIMAL_PATTERN = re.compile(r"-?[0-9]{1,30}(\.[0-9]+)?")
MERGE_TAG = "tag:yaml.org,2002:merge"
PLAIN_TAG = "!plain"


def read_config(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return the config at `path`, for `gxeflow.config.resolve`.

    Keys are strings. A value is a number or boolean only if no spelling is lost by that: `10`,
    `0.5` and `true`, but not `010`, `1.10`, `1e5` or `NO`. Those stay strings, which validation
    converts where the schema expects a number or boolean.
    """
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
        # JSON is YAML, except that it may be indented with tabs.
        config = yaml.load(text.expandtabs() if Path(path).suffix == ".json" else text, _Loader)
    except UnicodeDecodeError:
        raise GxeflowError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except yaml.YAMLError as error:
        raise GxeflowError(f"{path} is not valid YAML: {error}") from None
    except GxeflowError as error:
        raise GxeflowError(f"{path}: {error}") from None
    if not isinstance(config, dict):
        raise GxeflowError(
            f"{path} is not a config. It must be keys with values, such as `datasets:`."
        )
    return config


class _Loader(yaml.SafeLoader):
    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        if kind is yaml.ScalarNode and implicit[0] and value != "<<":
            return PLAIN_TAG
        return super().resolve(kind, value, implicit)

    def compose_scalar_node(self, anchor: Any) -> yaml.ScalarNode:
        node = super().compose_scalar_node(anchor)
        # JSON escapes a character above U+FFFF as a surrogate pair.
        node.value = node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        line_numbers: dict[str, int] = {}
        for index, (key, value) in enumerate(node.value):
            if not isinstance(key, yaml.ScalarNode) or key.tag == MERGE_TAG:
                continue
            line_number = key.start_mark.line + 1
            if key.value in line_numbers:
                raise GxeflowError(
                    f"the key {key.value!r} is on line {line_numbers[key.value]} and again on "
                    f"line {line_number}. Merge the two entries into one."
                )
            line_numbers[key.value] = line_number
            node.value[index] = yaml.ScalarNode(self.DEFAULT_SCALAR_TAG, key.value), value
        return node


def _construct_plain_scalar(_: _Loader, node: yaml.ScalarNode) -> Any:
    text = node.value
    if match := DECIMAL_PATTERN.fullmatch(text):
        number = float(text) if match[1] else int(text)
        return number if str(number) == text else text
    return LITERAL_VALUES.get(text, text)


_Loader.add_constructor(PLAIN_TAG, _construct_plain_scalar)
