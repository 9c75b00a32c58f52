"""One place in the config, read as the type that belongs there."""

import difflib
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from whitebox_daemon.config.scalars import DECIMAL, TRUTH, WHOLE, parse_number
from whitebox_daemon.config.yaml_nodes import ConfigError, Node
from whitebox_daemon.values.errors import WhiteboxError


@dataclass(frozen=True)
class Entry:
    file: Path
    folder: Path
    """Where relative paths start."""
    node: Node
    line: int
    key: str = ""

    def error(self, text: str) -> ConfigError:
        message = f"{self.file}:{self.line}: {self.key or 'the config'}: {text}"
        return ConfigError(" ".join(message.splitlines()))

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Put this key and line on a fault that a settings class or a unit finds."""
        try:
            yield
        except ConfigError:
            raise
        except WhiteboxError as error:
            raise self.error(str(error)) from None

    def section(self, known: Collection[str] | None = None) -> dict[str, Entry]:
        if self.node.is_null:
            return {}
        if not isinstance(self.node.value, dict):
            raise self.error("must be a section of `key: value` lines, with a space after each :")
        prefix = f"{self.key}." if self.key else ""
        entries = {
            name: Entry(self.file, self.folder, node, self.node.key_lines[name], prefix + name)
            for name, node in self.node.value.items()
        }
        for name, entry in entries.items():
            if known is not None and name not in known:
                raise entry.error(f"unknown key; {suggestion(name, known)}")
        return entries

    def items(self) -> list[Entry]:
        """A list's entries. One value alone stands for a list of one."""
        if not isinstance(self.node.value, list):
            return [] if self.node.is_null else [self]
        return [
            replace(self, node=node, line=node.line, key=f"{self.key}[{index}]")
            for index, node in enumerate(self.node.value)
        ]

    def require_value(self) -> None:
        if self.node.is_null:
            raise self.error("has no value; give it one, or remove the key")

    def text(self) -> str:
        self.require_value()
        return self.word()

    def word(self) -> str:
        """Text as typed, even if that is nothing or `null`."""
        if not isinstance(self.node.value, str):
            raise self.error("must be one value; put quotes round text that holds { [ or :")
        if "\0" in self.node.value:
            raise self.error("holds a NUL character; remove it")
        return self.node.value

    def choice(self, choices: Collection[str]) -> str:
        if (text := self.text()) not in choices:
            raise self.error(f"{text!r} is unknown; {suggestion(text, choices)}")
        return text

    def path(self) -> Path:
        """Symbolic links stay: an interpreter's leads out of its virtualenv, a table's may move."""
        if not (text := self.text()):
            raise self.error("is empty; give a path")
        return self.folder / os.path.expanduser(text)  # noqa: PTH111 (Path's raises on ~stranger)

    def parsed[Value](self, parse: Callable[[str], Value]) -> Value:
        with self.blamed():
            return parse(self.text())

    def name_or_position(self) -> str | int:
        text = self.text()
        return int(text) if self.node.plain and WHOLE.fullmatch(text) else text

    def anything(self) -> Any:
        """A value whose type only its spelling tells, such as an algorithm's parameter."""
        value = self.node.value
        if isinstance(value, dict):
            return {name: entry.anything() for name, entry in self.section().items()}
        if isinstance(value, list):
            return [entry.anything() for entry in self.items()]
        if not self.node.plain:
            return value
        if self.node.is_null or value == "None":
            return None
        if WHOLE.fullmatch(value):
            return int(value)
        if DECIMAL.fullmatch(value):
            return self.parsed(parse_number)
        return TRUTH.get(value.lower(), value)


def suggestion(word: str, known: Collection[str]) -> str:
    if close := difflib.get_close_matches(word[:100].lower(), list(known), n=1):
        return f"did you mean {close[0]}?"
    return f"choose from {', '.join(known)}" if known else "there is none to choose from"
