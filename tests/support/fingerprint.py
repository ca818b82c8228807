"""A checksum of data and of code, which neither formatting nor Python's version changes.

A function counts with its syntax tree, its defaults, and all that it uses from around it.
"""

import ast
import dataclasses
import functools
import inspect
import zlib
from pathlib import Path

import numpy as np


def fingerprint(value):
    return zlib.crc32(ascii(_described(value, ())).encode())


def _described(value, callers):
    def each(items):
        return [_described(item, callers) for item in items]

    if isinstance(value, np.ndarray | np.generic):
        content = value.tolist() if value.dtype.hasobject else zlib.crc32(value.tobytes())
        return value.dtype.str, value.shape, content
    if isinstance(value, list | tuple):
        return type(value).__name__, each(value)
    if isinstance(value, dict):
        return "dict", each(value.items())
    if isinstance(value, set | frozenset):
        return "set", sorted(map(ascii, each(value)))
    if isinstance(value, functools.partial):
        return each([value.func, value.args, value.keywords])
    if inspect.isfunction(value) and value.__module__.startswith("tests."):
        return "itself" if value in callers else _function(value, (*callers, value))
    if inspect.ismodule(value) or inspect.isclass(value) or inspect.isroutine(value):
        return value.__name__
    if dataclasses.is_dataclass(value):
        return type(value).__name__, each(getattr(value, x.name) for x in dataclasses.fields(value))
    assert " at 0x" not in repr(value), f"{value!r} has no fingerprint"
    return repr(value)


def _function(function, callers):
    code = function.__code__
    syntax, global_names = _source(code, code.co_filename)
    cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
    used = {x: function.__globals__[x] for x in global_names if x in function.__globals__}
    used |= {name: cell.cell_contents for name, cell in cells}
    around = [dict(sorted(used.items())), function.__defaults__, function.__kwdefaults__]
    return syntax, _described(around, callers)


@functools.cache
def _source(code, file):
    """The checksum of a function's syntax, and the global names in it."""
    nodes = _functions_by_line(file)[code.co_firstlineno]
    nodes = [node for node in nodes if getattr(node, "name", "<lambda>") == code.co_name]
    if len(nodes) > 1:
        last = max((line, at) for line, _, at, _ in code.co_positions() if at is not None)
        nodes = [
            x
            for x in nodes
            if (x.body.lineno, x.body.col_offset) <= last < (x.end_lineno, x.end_col_offset)
        ]
    names = {x.id for x in ast.walk(nodes[-1]) if isinstance(x, ast.Name)}
    return zlib.crc32(ascii(_syntax(nodes[-1])).encode()), names & _names(code)


def _names(code):
    return set(code.co_names).union(*map(_names, filter(inspect.iscode, code.co_consts)))


@functools.cache
def _functions_by_line(file):
    """Outer ones first."""
    found = {}
    for node in ast.walk(ast.parse(Path(file).read_bytes())):
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            first = [*getattr(node, "decorator_list", ()), node][0]
            found.setdefault(first.lineno, []).append(node)
    return found


def _syntax(node):
    """Without docstrings, and without empty fields, of which each version of Python has more."""
    if isinstance(node, list):
        return [
            _syntax(x)
            for x in node
            if not (isinstance(x, ast.Expr) and isinstance(x.value, ast.Constant))
        ]
    if not isinstance(node, ast.AST):
        return node
    fields = {name: _syntax(x) for name, x in ast.iter_fields(node) if x not in (None, [])}
    return type(node).__name__, fields
