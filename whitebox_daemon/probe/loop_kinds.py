"""What the text of a loop says about whether passes of it may be left out."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
_LOOPS = (ast.For, ast.AsyncFor, ast.While)
_REPORTS = frozenset(
    [
        "print",
        "format",
        "info",
        "debug",
        "warning",
        "log",
        "write",
        "set_description",
        "set_postfix",
        "add_scalar",
    ]
)
_BUILDERS = frozenset(
    [
        "append",
        "appendleft",
        "extend",
        "add",
        "update",
        "insert",
        "setdefault",
        "put",
        "push",
        "heappush",
        "pop",
        "remove",
        "discard",
        "write",
        "writerow",
        "writerows",
        "writelines",
        "write_table",
        "execute",
        "executemany",
        "submit",
        "dump",
        "save",
        "to_csv",
        "to_parquet",
    ]
)
_REDUCERS = frozenset(
    ["mean", "nanmean", "fmean", "average", "median", "std", "sum", "len", "max", "min"]
)


class Kind(NamedTuple):
    repeats: bool
    """Its variable is only reported or compared, so every pass does the same work."""
    indexes: bool
    """Its variable picks a part of some data."""
    builds: bool
    """It adds to a container or a file that later code may depend on."""
    yields: bool
    """It hands its passes to another loop, which may build."""
    stores: bool
    """It sets single elements of an array or a lookup."""
    may_stop: bool
    is_named: bool
    """Its variable is named after epochs."""


def walk(nodes: Iterable[ast.AST], skipping: tuple[type, ...] = _SCOPES) -> Iterator[ast.AST]:
    for node in nodes:
        yield node
        if not isinstance(node, skipping):
            yield from walk(ast.iter_child_nodes(node), skipping)


def own_level(body: list[ast.stmt]) -> Iterator[ast.AST]:
    """Without the loops inside."""
    return walk(body, _SCOPES + _LOOPS)


def dotted(node: ast.AST) -> str:
    """Such as `self.losses`. Empty for any other expression."""
    if isinstance(node, ast.Attribute):
        owner = dotted(node.value)
        return owner and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def called(node: ast.AST) -> str:
    """The last part of the name that a call calls."""
    function = node.func if isinstance(node, ast.Call) else None
    return str(getattr(function, "attr", None) or getattr(function, "id", ""))


def assigned(nodes: Iterable[ast.AST]) -> list[str]:
    stores = (node for node in walk(nodes) if isinstance(getattr(node, "ctx", None), ast.Store))
    return [name for name in map(dotted, stores) if name]


def mentions(node: ast.AST, names: Iterable[str]) -> bool:
    return not {dotted(each) for each in ast.walk(node)}.isdisjoint(names)


def kind_of(target: ast.expr, body: list[ast.stmt], scope: ast.AST) -> Kind:
    variables, nodes = set(assigned([target])), list(walk(body))
    augmented = {dotted(node.target) for node in nodes if isinstance(node, ast.AugAssign)}
    # What each pass makes anew is the pass's own to change.
    own = set(assigned(body)) - augmented
    subscripts = [node for node in nodes if isinstance(node, ast.Subscript)]
    grown = [
        dotted(node.func.value) if isinstance(node.func, ast.Attribute) else ""
        for node in nodes
        if isinstance(node, ast.Call) and called(node) in _BUILDERS
    ]
    return Kind(
        repeats=not any(_works_with(node, variables) for node in body),
        indexes=any(mentions(node.slice, variables) for node in subscripts),
        builds=any(name not in own and not _is_only_summed(name, scope) for name in grown),
        yields=any(isinstance(node, (ast.Yield, ast.YieldFrom)) for node in nodes),
        stores=any(
            isinstance(node.ctx, (ast.Store, ast.Del))
            and not isinstance(node.slice, ast.Slice)
            and dotted(node.value) not in own
            for node in subscripts
        ),
        may_stop=any(isinstance(node, ast.Break) for node in own_level(body))
        or any(isinstance(node, ast.Return) for node in nodes),
        is_named=any("epoch" in name.lower() for name in variables),
    )


def _works_with(node: ast.AST, variables: set[str]) -> bool:
    if dotted(node) in variables:
        return isinstance(getattr(node, "ctx", None), ast.Load)
    if isinstance(node, ast.JoinedStr) or called(node) in _REPORTS:
        inner = (each for each in ast.walk(node) if isinstance(each, ast.Subscript))
        return any(mentions(each, variables) for each in inner)
    if isinstance(node, ast.If) and is_plain(node.test):
        return any(_works_with(each, variables) for each in [*node.body, *node.orelse])
    return any(_works_with(each, variables) for each in ast.iter_child_nodes(node))


def _is_only_summed(name: str, scope: ast.AST) -> bool:
    """Such as a list of scores whose mean is taken: its length costs later code nothing."""
    if not name or "." in name or not any(name == each for each in assigned(_body(scope))):
        return False
    uses = harmless = 0
    for node in ast.walk(scope):
        uses += isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Load)
        if isinstance(node, ast.Call):
            harmless += called(node) in _REDUCERS and any(dotted(a) == name for a in node.args)
            harmless += dotted(node.func) in (f"{name}.append", f"{name}.extend")
    return uses == harmless


def _body(scope: ast.AST) -> list[ast.AST]:
    return list(ast.iter_child_nodes(scope))


def is_plain(test: ast.AST) -> bool:
    """Working it out a second time changes nothing."""
    effects = (ast.Call, ast.Await, ast.Yield, ast.YieldFrom, ast.NamedExpr)
    return not any(isinstance(node, effects) for node in ast.walk(test))


def conditions(variable: str, body: list[ast.stmt]) -> list[ast.expr]:
    """The tests that set some passes apart by their number alone, such as `epoch % 10 == 0`."""
    changing = set(assigned(body)) - {variable}
    tests = [node.test for node in walk(body) if isinstance(node, (ast.If, ast.IfExp))]
    found = []
    while tests:
        test = tests.pop()
        if isinstance(test, ast.BoolOp):
            tests += test.values
        elif is_plain(test) and mentions(test, [variable]) and not mentions(test, changing):
            found.append(test)
    return found


def appended(body: list[ast.stmt]) -> list[ast.expr]:
    """The lists that gain an element in every pass."""
    calls = (node.value for node in body if isinstance(node, ast.Expr))
    return [
        call.func.value
        for call in calls
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute)
        if call.func.attr == "append" and is_plain(call.func.value)
    ]
