"""A Python function as the text of a NumPy reference.

The reader of references parses text, and never runs it. A live function means more than its text, though: it
takes names from its module and its closure as they stand now, and its file may have changed since it was
loaded. So the text is first checked against the function's bytecode, and then each name that the function
uses is defined beside it, by its present value.
"""

from __future__ import annotations
import __future__

import ast
import builtins
import copy
import dis
import inspect
import itertools
import linecache
import math
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType

from . import _core

_Definition = ast.FunctionDef | ast.Lambda
_UNDEFINED = object()


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _free_names(function: FunctionType) -> Iterator[tuple[str, object]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            yield name, cell.cell_contents
        except ValueError:
            yield name, _UNDEFINED
    for code in _codes(function.__code__):
        for step in dis.get_instructions(code):
            # pytest's rewriting of `assert` adds names that start with @.
            if step.opname == "LOAD_GLOBAL" and (name := step.argval).isidentifier():
                yield name, function.__globals__.get(name, vars(builtins).get(name, _UNDEFINED))


def _compiles_to(tree: ast.Module, code: CodeType) -> bool:
    """A module is compiled whole, and a notebook's cell one statement at a time."""
    flags = code.co_flags & __future__.annotations.compiler_flag | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    units = [tree, *(ast.Module([statement], []) for statement in tree.body)]
    return any(code in _codes(compile(unit, code.co_filename, "exec", flags, True)) for unit in units)


def _defines(node: _Definition, code: CodeType) -> bool:
    if isinstance(node, ast.FunctionDef):
        first = node.decorator_list[0].lineno if node.decorator_list else node.lineno
        return (node.name, first) == (code.co_name, code.co_firstlineno)
    if ("<lambda>", node.lineno) != (code.co_name, code.co_firstlineno):
        return False
    # A line may have several lambdas. Each value that the code loads stands in the body of its own.
    body = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    places = [step.positions for step in dis.get_instructions(code) if step.opname.startswith("LOAD_")]
    return all(
        start <= (at.lineno or 0, at.col_offset) <= end for at in places if at and at.col_offset is not None
    )


def _find(function: FunctionType) -> tuple[_Definition, str]:
    """The function's definition, and the text of its file."""
    code = function.__code__
    text = "".join(linecache.getlines(code.co_filename, function.__globals__))
    if not text:
        raise _core.InputError(
            f"Python has not kept the text of `{function.__name__}`; put it in a file or a notebook"
        )
    changed = _core.InputError(
        f"{code.co_filename} does not hold the `{code.co_name}` that is loaded; load it again"
    )
    try:
        tree = ast.parse(text)
        # pytest has just read the file, and compiled each `assert` in its own way.
        if not any("@pytest_ar" in each.co_names for each in _codes(code)) and not _compiles_to(tree, code):
            raise changed
    except SyntaxError:
        raise changed from None
    found = [node for node in ast.walk(tree) if isinstance(node, _Definition) and _defines(node, code)]
    # Of lambdas within each other, it is the innermost.
    if not found or any(found[-1] not in ast.walk(other) for other in found):
        raise _core.InputError(f"cannot find the text of `{code.co_name}`; write it with a plain `def`")
    return found[-1], text


def _starts_its_line(statement: ast.stmt, text: str) -> bool:
    before = text.split("\n")[statement.lineno - 1].encode()[: statement.col_offset]
    return not before.strip() and not getattr(statement, "decorator_list", None)


class _Text:
    """Line 1 gives the values. A definition keeps its own lines where it can, so that messages name them."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._values: dict[str, object] = {}
        self._statements: list[str] = []
        self._definitions: list[tuple[int, list[str]]] = []

    def bind(self, name: str, value: object) -> None:
        if name in self._values:
            if self._values[name] is value:
                return
            raise _core.InputError(f"the reference and its helpers use `{name}` for two things; rename one")
        self._values[name] = value
        if value is _UNDEFINED or value is vars(builtins).get(name, _UNDEFINED):
            return
        if isinstance(value, ModuleType):
            self._statements.append(f"import {value.__name__} as {name}")
        elif origin := self._origin(value):
            self._statements.append(f"from {origin[0]} import {origin[1]} as {name}")
        elif isinstance(value, FunctionType):
            self.define(name, value)
        else:
            self._statements.append(f"{name} = {self._literal(name, value)}")

    def define(self, name: str, function: FunctionType) -> None:
        node, text = _find(function)
        for free, value in _free_names(function):
            self.bind(free, value)
        parameters = copy.deepcopy(node.args)
        for parameter in ast.walk(parameters):
            if isinstance(parameter, ast.arg):
                parameter.annotation = None
        keywords = function.__kwdefaults__ or {}
        parameters.defaults = [self._default(value) for value in function.__defaults__ or ()]
        parameters.kw_defaults = [
            self._default(keywords[each.arg]) if each.arg in keywords else None
            for each in parameters.kwonlyargs
        ]
        header = f"def {name}({ast.unparse(parameters)}):"
        if isinstance(node, ast.Lambda):
            start, lines = node.body.lineno, f"{header} return ({ast.get_source_segment(text, node.body)})"
        elif _starts_its_line(node.body[0], text):
            start = node.body[0].lineno - 1
            lines = "\n".join([header, *text.split("\n")[start : node.end_lineno]])
        else:
            plain = ast.parse(header + " pass").body[0]
            vars(plain)["body"] = node.body
            start, lines = node.lineno, ast.unparse(plain)
        own = function.__code__.co_filename == self._file
        self._definitions.append((start if own else 0, lines.split("\n")))

    def unused(self, name: str) -> str:
        return self.unused(name + "_") if name in self._values else name

    def _default(self, value: object) -> ast.expr:
        name = self.unused("_default")
        if isinstance(value, FunctionType) and not self._origin(value):
            raise _core.InputError(f"the reference has `{value.__name__}` as a default; call it by its name")
        self.bind(name, value)
        return ast.Name(name)

    def _origin(self, value: object) -> tuple[str, str] | None:
        import numpy

        name = getattr(value, "__name__", None)
        for module in (numpy, math, itertools, builtins):
            if isinstance(name, str) and vars(module).get(name, _UNDEFINED) is value:
                return module.__name__, name
        return None

    def _literal(self, name: str, value: object) -> str:
        import numpy

        if type(value) is float and not math.isfinite(value):
            self.bind("_math", math)
            return f"{'-' * (value < 0)}_math.{abs(value)}"
        if value is None or type(value) in (bool, int, float, str):
            return repr(value)
        if type(value) is tuple or type(value) is list:
            items = "".join(f"{self._literal(name, item)}, " for item in value)
            return f"({items})" if type(value) is tuple else f"[{items}]"
        if isinstance(value, numpy.dtype | numpy.number | numpy.bool_) and value.itemsize <= 8:
            self.bind("_numpy", numpy)
            if isinstance(value, numpy.dtype):
                return f"_numpy.dtype({str(value)!r})"
            return f"_numpy.{value.dtype.name}({self._literal(name, value.item())})"
        raise _core.InputError(
            f"the reference uses `{name}`, which holds a {type(value).__name__}. It may use numbers, "
            "strings, tuples, modules and plain functions; an array must be an argument"
        )

    def __str__(self) -> str:
        lines = ["; ".join(self._statements)] if self._statements else []
        for start, definition in sorted(self._definitions, key=lambda each: each[0] or math.inf):
            lines += [""] * (start - 1 - len(lines)) + definition
        return "\n".join(lines) + "\n"


def read_function(function: FunctionType, after: _core.Module, partner: str) -> _core.Module:
    """The function as a program, whose shapes and types are those of the `partner` in `after`."""
    file = inspect.getfile(function)
    text = _Text(file)
    for free, value in _free_names(function):
        text.bind(free, value)
    name = text.unused(function.__name__ if function.__name__.isidentifier() else "reference")
    text.bind(name, function)
    source = _core.Source.of_text(str(text).encode(), file)
    return _core.Module.read_reference(source, name, after, partner)
