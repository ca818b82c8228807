"""Makes small faults in Python source, and swaps them into the running program."""

import ast
import copy
import functools
import gc
import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FunctionType

_OPERATORS = {
    ast.Add: [ast.Sub], ast.Sub: [ast.Add], ast.Mult: [ast.Add], ast.Div: [ast.Mult],
    ast.FloorDiv: [ast.Mult], ast.Mod: [ast.FloorDiv], ast.LShift: [ast.RShift],
    ast.Lt: [ast.LtE, ast.Gt], ast.LtE: [ast.Lt, ast.GtE], ast.Gt: [ast.GtE, ast.Lt],
    ast.GtE: [ast.Gt, ast.LtE], ast.Eq: [ast.NotEq], ast.NotEq: [ast.Eq], ast.Is: [ast.IsNot],
    ast.IsNot: [ast.Is], ast.In: [ast.NotIn], ast.NotIn: [ast.In],
}  # fmt: skip
_LOOK_ALIKES = """Less:LessEqual Greater:GreaterEqual Less:Greater Equal:NotEqual AddV2:Sub
    Mul:RealDiv Maximum:Minimum Max:Min Sum:Mean Floor:Ceil Floor:Round FloorDiv:TruncateDiv
    FloorMod:TruncateMod LogicalAnd:LogicalOr Any:All Sin:Cos Relu:Relu6 Abs:Identity Neg:Identity
    Sqrt:Rsqrt Log:Log1p ArgMax:ArgMin min:max any:all SAME:VALID REFLECT:SYMMETRIC NHWC:NCHW
    RELU:RELU6 RELU:NONE"""
_PAIRS = [pair.split(":") for pair in _LOOK_ALIKES.split()]


@dataclass(frozen=True)
class Mutant:
    path: Path
    function: ast.FunctionDef
    """The outermost one around the change."""
    node: ast.AST
    replacement: ast.AST
    kind: str

    def __str__(self):
        before, after = (ast.unparse(x).split("\n")[0][:90] for x in (self.node, self.replacement))
        return f"{self.path.name}:{self.node.lineno} {self.function.name}: {before}  ->  {after}"

    @contextmanager
    def applied(self):
        """Tables of rules hold the functions themselves, so it is their code that is replaced."""
        before = {function: function.__code__ for function in self._codes}
        try:
            for function, code in self._codes.items():
                function.__code__ = code
            yield
        finally:
            for function, code in before.items():
                function.__code__ = code

    @functools.cached_property
    def _codes(self) -> dict[FunctionType, CodeType]:
        tree = copy.deepcopy(self.function, {id(self.node): self.replacement})
        source = ast.parse(self.path.read_text())
        for holder in (source, *(x for x in source.body if isinstance(x, ast.ClassDef))):
            holder.body = [tree if x.lineno == tree.lineno else x for x in holder.body]
        compiled = compile(ast.fix_missing_locations(source), self.path, "exec")
        lines = range(min(x.lineno for x in (tree, *tree.decorator_list)), tree.end_lineno + 1)
        codes = {_key(x): x for x in _nested(compiled) if x.co_firstlineno in lines}
        return {x: codes[key] for x in _functions(self.path) if (key := _key(x.__code__)) in codes}


def _key(code: CodeType):
    return code.co_qualname, code.co_firstlineno, code.co_freevars


def _nested(code: CodeType) -> Iterator[CodeType]:
    for inner in (x for x in code.co_consts if isinstance(x, CodeType)):
        yield inner
        yield from _nested(inner)


@functools.cache
def _functions(path: Path) -> list[FunctionType]:
    """The file's own, with those that it has only put in a table."""
    package = next(x for x in path.parents if not (x / "__init__.py").exists())
    parts = path.relative_to(package).with_suffix("").parts
    module = importlib.import_module(".".join(parts).removesuffix(".__init__"))
    holders = gc.get_referrers(vars(module))
    return [x for x in holders if type(x) is FunctionType and x.__name__ != "<lambda>"]


def functions_in(path: Path) -> Iterator[ast.FunctionDef]:
    for statement in ast.parse(path.read_text()).body:
        members = statement.body if isinstance(statement, ast.ClassDef) else [statement]
        yield from (x for x in members if isinstance(x, ast.FunctionDef))


def mutants_of(path: Path, function: ast.FunctionDef) -> Iterator[Mutant]:
    for node in (node for statement in function.body for node in ast.walk(statement)):
        for kind, replacement in _changes(node):
            yield Mutant(path, function, node, ast.copy_location(replacement, node), kind)


def _with(node: ast.AST, **fields) -> ast.AST:
    other = copy.copy(node)
    vars(other).update(fields)
    return other


def _look_alikes(word: str) -> list[str]:
    return [pair[1 - pair.index(word)] for pair in _PAIRS if word in pair]


def _changes(node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    match node:
        case ast.If(test=test) | ast.IfExp(test=test):
            for value in (False, True):
                # The test still runs, since it may bind a name.
                forced = ast.BoolOp(ast.Or() if value else ast.And(), [test, ast.Constant(value)])
                yield "guard", _with(node, test=forced)
        case ast.BoolOp(values=values):
            for index in range(len(values)):
                rest = [*values[:index], *values[index + 1 :]]
                yield "guard", _with(node, values=rest) if len(rest) > 1 else copy.copy(rest[0])
        case ast.Expr(value=ast.Call()):
            yield "guard", ast.Pass()
        case ast.Compare(ops=[first, *rest]):
            for other in _OPERATORS[type(first)]:
                yield "comparison", _with(node, ops=[other(), *rest])
        case ast.BinOp(op=op) | ast.AugAssign(op=op):
            for other in _OPERATORS.get(type(op), ()):
                yield "arithmetic", _with(node, op=other())
        case ast.UnaryOp(op=op, operand=operand):
            yield "guard" if isinstance(op, ast.Not) else "arithmetic", copy.copy(operand)
        case ast.Constant(value=bool(value)):
            yield "constant", ast.Constant(not value)
        case ast.Constant(value=int(value)):
            yield from (("constant", ast.Constant(value + step)) for step in (1, -1))
        case ast.Constant(value=float(value)):
            yield "constant", ast.Constant(2 * value or 1.0)
        case ast.Constant(value=str(word)):
            yield from (("look-alike", ast.Constant(other)) for other in _look_alikes(word))
        case ast.Attribute(attr=word):
            yield from (("look-alike", _with(node, attr=other)) for other in _look_alikes(word))
        case ast.Name(id=word):
            yield from (("look-alike", _with(node, id=other)) for other in _look_alikes(word))
        case ast.Call(args=items) | ast.List(elts=items) | ast.Tuple(elts=items):
            field = "args" if isinstance(node, ast.Call) else "elts"
            for index in range(len(items) - 1):
                swapped = [*items[:index], items[index + 1], items[index], *items[index + 2 :]]
                yield "swap", _with(node, **{field: swapped})
