"""A YAML file as a tree that remembers its lines and leaves scalars as they were typed.

PyYAML's own loader lets a repeated key win silently, reads `22:30` as 1350 and `no` as false, and
has no limits. Here a scalar gets its type from the key that it stands under.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from whitebox_daemon.values.errors import WhiteboxError

MAX_BYTES = 4 * 2**20
MAX_DEPTH = 20
MAX_VALUES = 200_000
"""Counted with aliases written out, since a few lines of them can stand for billions."""


class ConfigError(WhiteboxError):
    """A fault in the config file, which no restart will mend."""


@dataclass
class Node:
    line: int
    value: str | list[Node] | dict[str, Node]
    plain: bool = False
    """A scalar without quotes."""
    size: int = 1
    depth: int = 1
    key_lines: dict[str, int] = field(default_factory=dict)

    @property
    def is_null(self) -> bool:
        return self.plain and self.value in ("", "~", "null", "Null", "NULL")


def read_yaml(path: Path) -> Node:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"can't read the config {path}: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise ConfigError(f"{path} is over {MAX_BYTES >> 20} MiB, the limit for a config")
    # Text that was copied from a web page has no-break spaces, which no editor shows.
    content = content.replace("\N{NO-BREAK SPACE}".encode(), b" ")
    try:
        return _Builder(path, yaml.parse(content, yaml.CSafeLoader)).document()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        start = error.context_mark or mark
        where = f" {error.context} from line {start.line + 1}" if error.context and start else ""
        raise ConfigError(
            f"{path}:{mark.line + 1 if mark else 1}: not YAML: {error.problem}{where}; indent with "
            "spaces, not tabs, and put quotes round a value that holds any of : # * { [ % @"
        ) from None
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise ConfigError(f"{path}:{line}: {error.reason}; save the file as UTF-8") from None


class _Builder:
    def __init__(self, path: Path, events: Iterator[yaml.Event]) -> None:
        self._path = path
        self._events = events
        self._anchors: dict[str, Node] = {}

    def document(self) -> Node:
        root = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and not (node := self._node(event, 1)).is_null:
                if root is not None:
                    raise self._error(node.line, "a second YAML document; remove the --- above it")
                root = node
        if root is None:
            raise self._error(1, "the config is empty; config.example.yaml shows what goes in it")
        return root

    def _error(self, line: int, text: str) -> ConfigError:
        return ConfigError(f"{self._path}:{line}: {text}")

    def _node(self, event: yaml.NodeEvent, depth: int) -> Node:
        line = event.start_mark.line + 1 if event.start_mark else 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(line, f"*{event.anchor} has no &{event.anchor} above it")
            return self._anchors[event.anchor]
        tag = getattr(event, "tag", None)
        if tag not in (None, "tag:yaml.org,2002:str"):
            raise self._error(line, "YAML tags aren't read; quote a value that starts with !")
        if isinstance(event, yaml.ScalarEvent):
            node = Node(line, event.value, plain=not event.style and not tag)
        else:
            node = Node(line, [])
            children = list(self._children(node, depth))
            if isinstance(event, yaml.MappingStartEvent):
                self._fill_mapping(node, children)
            else:
                node.value = children
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _children(self, parent: Node, depth: int) -> Iterator[Node]:
        too_deep = self._error(parent.line, f"nested deeper than the limit of {MAX_DEPTH} levels")
        if depth > MAX_DEPTH:
            raise too_deep
        while isinstance(event := next(self._events), yaml.NodeEvent):
            child = self._node(event, depth + 1)
            parent.size += child.size
            parent.depth = max(parent.depth, child.depth + 1)
            if parent.size > MAX_VALUES:
                raise self._error(parent.line, f"more than the limit of {MAX_VALUES:,} values")
            if parent.depth > MAX_DEPTH:
                raise too_deep
            yield child

    def _fill_mapping(self, node: Node, children: list[Node]) -> None:
        own: dict[str, Node] = {}
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key.value, str):
                raise self._error(key.line, "a key must be plain text")
            if key.value in own:
                first = node.key_lines[key.value]
                raise self._error(
                    key.line, f"the key {key.value!r} is also on line {first}; keep one of them"
                )
            own[key.value] = value
            node.key_lines[key.value] = key.line
        if merged := own.pop("<<", None):
            for source in merged.value if isinstance(merged.value, list) else [merged]:
                if not isinstance(source.value, dict):
                    raise self._error(node.key_lines["<<"], "<< must name a section of keys")
                own = source.value | own
                node.key_lines = source.key_lines | node.key_lines
        node.value = own
