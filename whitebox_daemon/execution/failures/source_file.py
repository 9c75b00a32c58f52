"""A file of a job's code, as it stands on disk, and the words that each line of it can print."""

import ast
import copy
import functools
import re
import textwrap
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

# A larger file is data, or a compiled program.
_LARGEST_BYTES = 2 << 20
_LONGEST_TEXT = 90
LIBRARY_FOLDER = re.compile(r".*/(?:(?:site|dist)-packages|lib(?:64)?/python[\d.]+t?)/")
# What `%` and `str.format` fill in.
_BLANK = re.compile(r"%[-\d.]*[a-z]|\{[^{}]*\}")


@dataclass(frozen=True)
class SourceFile:
    path: Path
    text: str

    @classmethod
    def read(cls, path: Path, written_before: float) -> Self | None:
        """None for a file that the trial wrote, since the table may have given it its name."""
        try:
            status = path.stat()
            if not path.is_file() or status.st_size > _LARGEST_BYTES:
                return None
            if status.st_ctime > written_before:
                return None
            return cls(path, path.read_text("utf-8-sig", errors="replace"))
        except OSError, ValueError:
            return None

    @property
    def is_library(self) -> bool:
        return bool(LIBRARY_FOLDER.match(str(self.path)))

    def name_from(self, folder: Path) -> str:
        if self.is_library:
            return LIBRARY_FOLDER.sub("", str(self.path))
        inside = self.path.is_relative_to(folder)
        return str(self.path.relative_to(folder)) if inside else self.path.name

    def line(self, number: int) -> str:
        """Without its indentation. Empty where the file has no such line."""
        lines = self.text.split("\n")
        return lines[number - 1].strip() if 0 < number <= len(lines) else ""

    def statement_at(self, number: int) -> tuple[int, str]:
        """Its first line, and its head with every text masked, since one may be a password."""
        if not (found := self._statements_at(number)):
            return number, ""
        statement = copy.copy(found[0])
        for name in ("body", "orelse", "finalbody", "handlers", "decorator_list"):
            if hasattr(statement, name):
                setattr(statement, name, [])
        text = ast.unparse(_Masking().visit(copy.deepcopy(statement))).partition("\n")[0]
        return statement.lineno, textwrap.shorten(
            text.removesuffix(":"), _LONGEST_TEXT, placeholder=" ..."
        )

    def has_word(self, word: str) -> bool:
        return bool(re.search(rf"\b{re.escape(word)}\b", self.text))

    def only_imports_at(self, number: int) -> bool:
        found = self._statements_at(number)
        return bool(found) and all(isinstance(each, ast.Import | ast.ImportFrom) for each in found)

    def words_at(self, number: int) -> set[str]:
        """The names and the literal texts of this line's statement, and the texts that the file
        assigns to those names. Other literals are left out: one may be an id to look for.
        """
        used = [node for each in self._statements_at(number) for node in _head(each)]
        names = _names(used)
        for node in self._nodes:
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                targets = node.targets if isinstance(node, ast.Assign) else [node.target]
                if names & _names(targets):
                    used += _spelt_out(node.value)
        constants = (node.value for node in used if isinstance(node, ast.Constant))
        texts = {each for each in constants if isinstance(each, str)}
        return names | texts | {piece for text in texts for piece in _BLANK.split(text)}

    @functools.cached_property
    def _nodes(self) -> list[ast.AST]:
        try:
            with warnings.catch_warnings(action="ignore"):
                return list(ast.walk(ast.parse(self.text)))
        except SyntaxError, ValueError, RecursionError:
            return []

    def _statements_at(self, number: int) -> list[ast.stmt]:
        """The innermost."""
        around = [
            node
            for node in self._nodes
            if isinstance(node, ast.stmt) and node.lineno <= number <= (node.end_lineno or 0)
        ]
        start = max((node.lineno for node in around), default=0)
        return [node for node in around if node.lineno == start]


class _Masking(ast.NodeTransformer):
    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        return ast.Constant("***") if isinstance(node.value, str | bytes) else node

    def visit_JoinedStr(self, node: ast.AST) -> ast.AST:
        return ast.Constant("***")

    visit_TemplateStr = visit_JoinedStr


def _head(node: ast.AST) -> Iterator[ast.AST]:
    """All of a statement but the statements inside it, and what it compares values with."""
    yield node
    children = [node.left] if isinstance(node, ast.Compare) else ast.iter_child_nodes(node)
    for child in children:
        if not isinstance(child, ast.stmt):
            yield from _head(child)


def _spelt_out(value: ast.AST) -> list[ast.AST]:
    """Nothing for a value that is looked up or worked out, which may come from the table."""
    is_literal = isinstance(value, ast.Constant | ast.JoinedStr | ast.List | ast.Tuple)
    return list(_head(value)) if is_literal else []


def _names(nodes: Iterable[ast.AST]) -> set[str]:
    return {
        node.id if isinstance(node, ast.Name) else node.attr
        for node in nodes
        if isinstance(node, ast.Name | ast.Attribute)
    }
