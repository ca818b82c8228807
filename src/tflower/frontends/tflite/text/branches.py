"""A file's IF, which is a tfl.if with regions in the IR, and a tf.If of functions in text."""

from __future__ import annotations

from tflower.dialects import tfl
from tflower.dialects.tf_saved_model import EXPORTED_NAMES
from tflower.ir.attributes import SymbolRef
from tflower.ir.core import Block, Op, Region, Value, captured_values
from tflower.ir.op_errors import op_error
from tflower.ir.rewrite import Builder, replace_op
from tflower.ir.symbols import (
    function_named,
    functions,
    is_public,
    new_function,
    referenced_symbols,
    symbol_table,
)

_IF, _BRANCHES = "tfl.if", ("then_branch", "else_branch")
_MOST_COPIES = 16


def unused_name(wanted: str, taken: set[str]) -> str:
    """Also takes it."""
    name = wanted
    while name in taken:
        name = f"{name}_{len(taken)}"
    taken.add(name)
    return name


def spell_branches(module: Op) -> None:
    taken = set(symbol_table(module))
    for op in reversed([op for op in module.walk() if op.name == _IF]):
        attrs = {name: x for name, x in op.attrs.items() if name != tfl.SUBGRAPHS}
        pairs = zip(_BRANCHES, op.take_regions(), op.attrs[tfl.SUBGRAPHS], strict=True)
        for key, region, record in pairs:
            [block], name = region.blocks, unused_name(record["name"] or key, taken)
            results = list(block.terminator.operands)
            block.terminator.erase()
            own = {"sym_visibility": "private", tfl.SUBGRAPHS: (record,)}
            module.body.insert(new_function(name, block, results, own))
            attrs[key] = SymbolRef(name)
        replace_op(op, "tf.If", op.operands, attrs | {"is_stateless": False})


def read_branches(module: Op) -> None:
    """A function that was only a branch is then removed, unless it is the first or is exported."""
    inliner = _Inliner(module)
    for function in functions(module):
        inliner.visit(function.walk(), 0)
    for function in functions(module)[1:]:
        if function in inliner.copied and EXPORTED_NAMES not in function.attrs:
            function.attrs["sym_visibility"] = "private"
    spare = [f for f in inliner.copied if not is_public(f)]
    named = set(referenced_symbols(module))
    for function in (f for f in spare if f.attrs["sym_name"] not in named):
        function.erase()


class _Inliner:
    def __init__(self, module: Op) -> None:
        self.symbols = symbol_table(module)
        self.copied: dict[Op, None] = {}
        self._budget = 10_000 + _MOST_COPIES * len(module.walk())

    def visit(self, ops: list[Op], depth: int) -> None:
        for op in reversed(ops):
            if op.name == "tf.If":
                self._from_functions(op, depth)
            elif op.name == _IF and len(op.blocks) == 2 and len(op.operands) == 1:
                self._pass_captured_values(op, depth)

    def _from_functions(self, op: Op, depth: int) -> None:
        callees = [function_named(op.attrs[key].name, op, self.symbols, depth) for key in _BRANCHES]
        regions = []
        for callee in callees:
            block = Block(x.type.erased for x in callee.body.arguments)
            results = self._copy(callee, Builder(block), block.arguments, op, depth)
            block.insert(Op("tfl.yield", results))
            regions.append(Region(block))
        attrs = {name: x for name, x in op.attrs.items() if name.startswith("tfl.")}
        attrs[tfl.SUBGRAPHS] = tuple(
            f.attrs.get(tfl.SUBGRAPHS, [{"name": f.attrs["sym_name"]}])[0] for f in callees
        )
        replace_op(op, _IF, op.operands, attrs, regions)

    def _pass_captured_values(self, op: Op, depth: int) -> None:
        """TensorFlow's own tfl.if takes only its condition, and usually calls a function."""
        captured = captured_values(op)
        records: list[dict[str, str]] = []
        op.set_operands([*op.operands, *captured])
        for block in op.blocks:
            inner = set(block.walk())
            for x in captured:
                x.replace_uses(block.add_argument(x.type.erased), inner.__contains__)
            records.append({})
            for call in [other for other in block if other.name == "func.call"]:
                callee = function_named(call.attrs["callee"].name, call, self.symbols, depth)
                results = self._copy(callee, Builder.preceding(call), call.operands, op, depth)
                call.replace_with(results)
                records[-1] = {"name": callee.attrs["sym_name"]}
        op.attrs.setdefault(tfl.SUBGRAPHS, tuple(records))

    def _copy(
        self, callee: Op, builder: Builder, arguments: list[Value], user: Op, depth: int
    ) -> list[Value]:
        self._budget -= len(callee.walk())
        if self._budget < 0:
            raise op_error(user, "has branches that run each other absurdly often")
        self.copied[callee] = None
        # This op keeps track of the results while nested conditionals are replaced.
        end = builder.create("tfl.yield", builder.copy_of(callee.body, arguments))
        self.visit([inner for op in builder.created for inner in op.walk()], depth + 1)
        results = list(end.operands)
        end.erase()
        return results
