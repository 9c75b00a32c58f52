"""Rewrites the job's own code, in memory, so that its loops go through `loops.Loops`."""

from __future__ import annotations

import ast
import copy
from typing import Any

from . import loop_kinds as kinds

LOOPS = "__whitebox__"
"""The name under which every module finds the `Loops`."""
MARK = "__whitebox_mark__"
"""The same for `StepWatcher.mark`."""
DUE = "__whitebox_due__"
"""The same for a list that is empty while no mark is due."""

_WORK = (ast.Call, ast.BinOp, ast.ListComp, ast.DictComp, ast.SetComp)
_WRAPPERS = ("enumerate", "tqdm", "track")
_COMPILERS = ("jit", "vectorize", "script", "compile", "function", "kernel", "stencil", "cfunc")
"""Parts of the names of decorators that compile a function, which our calls would break."""


def rewritten(tree: ast.Module, file: str) -> ast.Module:
    compiled = {
        kinds.dotted(argument)
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and _compiles(node.func)
        for argument in node.args[:1]
    }
    _Rewriter(file, tree, compiled).generic_visit(tree)
    return ast.fix_missing_locations(tree)


def _compiles(decorator: ast.expr) -> bool:
    name = kinds.dotted(decorator.func if isinstance(decorator, ast.Call) else decorator)
    return any(word in name.rpartition(".")[2] for word in _COMPILERS)


def _ours(method: str, *arguments: ast.expr) -> ast.Call:
    function = ast.Attribute(ast.Name(LOOPS, ast.Load()), method, ast.Load())
    return ast.Call(function, list(arguments), [])


def _lambda(parameters: list[str], values: list[ast.expr]) -> ast.expr:
    if not values:
        return ast.Constant(None)
    names = [ast.arg(name) for name in parameters]
    signature = ast.arguments([], names, None, [], [], None, [])
    return ast.Lambda(signature, ast.Tuple(copy.deepcopy(values), ast.Load()))


class _Rewriter(ast.NodeTransformer):
    def __init__(self, file: str, scope: ast.AST, compiled: set[str]) -> None:
        self._file, self._scope, self._compiled, self._depth = file, scope, compiled, 0

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        if node.name not in self._compiled and not any(map(_compiles, node.decorator_list)):
            _Rewriter(self._file, node, self._compiled).generic_visit(node)
        return node

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        if not any(map(_compiles, node.decorator_list)):
            for method in node.body:
                if isinstance(method, ast.FunctionDef):
                    self.visit_FunctionDef(method)
        return node

    def visit_AsyncFunctionDef(self, node: ast.AsyncFunctionDef) -> ast.AST:
        return node

    def visit_Assign(self, node: ast.Assign) -> list[ast.stmt]:
        """Adds `if DUE: MARK(target)`, which costs a function that is called often very little."""
        if self._depth or not any(isinstance(each, _WORK) for each in ast.walk(node.value)):
            return [node]
        target = node.targets[0]
        made = target.id if isinstance(target, ast.Name) else "None"
        mark = ast.parse(f"if {DUE}: {MARK}({made})").body[0]
        for each in ast.walk(mark):
            ast.copy_location(each, node)
        return [node, mark]

    def visit_If(self, node: ast.If) -> ast.AST:
        """A function that an epoch calls may ask for itself whether this is every tenth one."""
        if not self._depth:
            node.test = _Remainders().visit(node.test)
        return self.generic_visit(node)

    def visit_For(self, node: ast.For) -> ast.AST:
        self._wrap(node, shift=0, may_stop=False)
        return self._inside(node)

    def visit_While(self, node: ast.While) -> ast.AST:
        """`while count < end`, with `count += 1` in every pass, is a `for` over a range."""
        is_joined = isinstance(node.test, ast.BoolOp) and isinstance(node.test.op, ast.And)
        tests = list(getattr(node.test, "values", [])) if is_joined else [node.test]
        for test in tests:
            position = None if node.orelse else _increment(test, node.body)
            if position is not None and isinstance(test, ast.Compare):
                break
        else:
            return self._inside(node)
        target: Any = copy.copy(test.left)
        target.ctx = ast.Store()
        is_inclusive = ast.Constant(isinstance(test.ops[0], ast.LtE))
        span = _ours("span", test.left, test.comparators[0], is_inclusive)
        loop = ast.copy_location(ast.For(target, span, node.body, []), node)
        name, others = kinds.dotted(target), [each for each in tests if each is not test]
        shift = bool(kinds.conditions(name, node.body[position:]))
        self._wrap(loop, shift, may_stop=bool(others))
        for other in reversed(others):
            leave = ast.If(ast.UnaryOp(ast.Not(), other), [ast.Break()], [])
            loop.body.insert(0, ast.copy_location(leave, node))
        return self._inside(loop)

    def _inside(self, loop: ast.AST) -> ast.AST:
        self._depth += 1
        self.generic_visit(loop)
        self._depth -= 1
        return loop

    def _wrap(self, loop: ast.For, shift: int, may_stop: bool) -> None:
        kind = kinds.kind_of(loop.target, loop.body, self._scope)
        kind = kind._replace(may_stop=kind.may_stop or may_stop)
        names = [loop.target.id] if isinstance(loop.target, ast.Name) else []
        tests = kinds.conditions(names[0], loop.body) if names else []
        site: Any = (self._file, loop.lineno, int(shift), *kind)
        rest = [ast.Constant(site), _lambda(names, tests), _lambda([], kinds.appended(loop.body))]
        holder, passes = None, loop.iter
        while isinstance(passes, ast.Call) and kinds.called(passes) in _WRAPPERS and passes.args:
            if isinstance(passes.args[0], ast.Starred):
                break
            holder, passes = passes, passes.args[0]
        wrapped = ast.copy_location(_ours("over", passes, *rest), passes)
        if holder:
            holder.args[0] = wrapped
        else:
            loop.iter = wrapped


def _increment(test: ast.expr, body: list[ast.stmt]) -> int | None:
    """Where in the body the tested counter rises by one, if nothing else changes the test."""
    if not (isinstance(test, ast.Compare) and len(test.ops) == 1 and kinds.is_plain(test)):
        return None
    counter, changed = kinds.dotted(test.left), kinds.assigned(body)
    if (
        not isinstance(test.ops[0], (ast.Lt, ast.LtE))
        or changed.count(counter) != 1
        or kinds.mentions(test.comparators[0], changed)
        or any(isinstance(node, ast.Continue) for node in kinds.own_level(body))
    ):
        return None
    forms = [
        ast.dump(each) for each in ast.parse(f"{counter} += 1; {counter} = {counter} + 1").body
    ]
    return next((index for index, each in enumerate(body) if ast.dump(each) in forms), None)


class _Remainders(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        if not isinstance(node.op, ast.Mod):
            return node
        return ast.copy_location(_ours("remainder", node.left, node.right), node)
