"""Which functions a call, an If, a Case or a While runs, and on which of its operands."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from tflower.ir.attributes import Attributes, FuncAttr, SymbolRef, symbols_in
from tflower.ir.core import Op, Value
from tflower.ir.symbols import FUNCTION

PARTITIONED_CALLS = ("tf.PartitionedCall", "tf.StatefulPartitionedCall")
_FUNCTION_ATTRS = {
    "tf.If": ("then_branch", "else_branch"),
    "tf.Case": ("branches",),
    "tf.While": ("cond", "body"),
    "tf.BatchFunction": ("f",),
}


def partitioned_call_attrs(callee: str) -> Attributes:
    return {"config": "", "config_proto": "", "executor_type": "", "f": SymbolRef(callee)}


def function_attrs(op: Op) -> tuple[str, ...]:
    """The names of the attributes that name its callees."""
    return (op.info.callee,) if op.info.callee else _FUNCTION_ATTRS.get(op.name, ())


def callee_names(op: Op) -> list[str]:
    """Empty for any other op, even one that names functions, such as a dataset's."""
    values = [op.attrs.get(name) for name in function_attrs(op)]
    items = [x for value in values for x in (value if isinstance(value, tuple) else [value])]
    return [name for item in items for name in symbols_in(item)[:1]]


def retarget(op: Op, names: Iterable[str]) -> None:
    """Gives the op other callees, in the order of `callee_names`."""
    symbols = map(SymbolRef, names)

    def renamed(old: object) -> object:
        if isinstance(old, tuple):
            return tuple(map(renamed, old))
        return FuncAttr(next(symbols), old.attrs) if isinstance(old, FuncAttr) else next(symbols)

    op.attrs.update({name: renamed(op.attrs[name]) for name in function_attrs(op)})


def passed_operands(op: Op) -> list[Value]:
    """Those that become the arguments of each callee."""
    return op.operands[1:] if op.name in ("tf.If", "tf.Case") else op.operands


def defined_callees(op: Op, symbols: Mapping[str, Op]) -> list[Op] | None:
    """None unless there are some, and each has a body of one block that fits the operands."""
    found = [symbols.get(name) for name in callee_names(op)]
    count = len(passed_operands(op))
    matching = [
        function
        for function in found
        if function is not None
        and function.name == FUNCTION
        and len(function.regions[0].blocks) == 1
        and len(function.body.arguments) == count
    ]
    return matching if matching and len(matching) == len(found) else None


def returning_callees(op: Op, symbols: Mapping[str, Op]) -> list[Op]:
    """Those that give the op's results. Empty unless all are defined, and return as many."""
    callees = (defined_callees(op, symbols) or [])[op.name == "tf.While" :]
    fits = all(len(f.body.terminator.operands) == len(op.results) for f in callees)
    return callees if fits else []
