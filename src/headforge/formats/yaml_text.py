"""YAML without its traps: keys stay as they were written, and none may be repeated."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from headforge.errors import InputError

MAX_VALUES = 100_000
MAX_DEPTH = 20
_TAG = "tag:yaml.org,2002:"


class _Loader(yaml.SafeLoader):
    """As in YAML 1.2, `no`, `off`, 010 and 1:30 are text. Validation converts them where a key needs it."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                continue
            if key.value in seen:
                raise yaml.MarkedYAMLError(None, None, f"`{key.value}` is set twice", key.start_mark)
            seen.add(key.value)
            # As numbers, the names 1.1 and 1.10 would be one key.
            if key.tag not in (f"{_TAG}merge", f"{_TAG}int"):
                key.tag = f"{_TAG}str"
        return node

    def construct_decimal(self, node: yaml.ScalarNode) -> int | str:
        text = self.construct_scalar(node)
        return int(text) if re.fullmatch(r"0|-?[1-9]\d*", text) else text

    def construct_truth(self, node: yaml.ScalarNode) -> bool | str:
        text = self.construct_scalar(node)
        return text.lower() == "true" if text.lower() in ("true", "false") else text


_Loader.add_constructor(f"{_TAG}int", _Loader.construct_decimal)
_Loader.add_constructor(f"{_TAG}bool", _Loader.construct_truth)


def parse_yaml(text: bytes | str, source: str) -> Any:
    """The value that `text` spells. `source` names it in messages."""
    try:
        content = yaml.load(text, _Loader)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise InputError(f"{source} is not valid YAML: {' '.join(str(error).split())}") from None
    for count, key in enumerate(key_paths(content)):  # aliases can make a small file endless
        if count > MAX_VALUES or len(key) > MAX_DEPTH:
            raise InputError(f"{source} holds over {MAX_VALUES:,} values or {MAX_DEPTH} levels.")
    return content


def key_paths(value: Any, above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """The keys and indices that lead to each value within `value`, outermost first."""
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*above, str(key))
            yield from key_paths(inner, (*above, str(key)))
