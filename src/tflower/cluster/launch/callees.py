"""Gives a call, an If, a Case or a While its own copies of its functions, to change."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from tflower.analysis.callees import FUNCTION_ATTRS, defined_callees
from tflower.cluster.graph import graph_in
from tflower.ir.attributes import Attributes, SymbolRef
from tflower.ir.core import Op
from tflower.passes.outline import Outliner


def callee_attrs(op: Op, functions: Sequence[Op]) -> Attributes:
    """The attributes by which an op of this kind runs these functions."""
    names = [SymbolRef(function.attrs["sym_name"]) for function in functions]
    if op.name == "tf.Case":
        return {"branches": tuple(names)}
    keys = [op.info.callee] if op.info.callee else FUNCTION_ATTRS[op.name]
    return dict(zip(keys, names, strict=True))


def copy_callees(op: Op, outliner: Outliner, suffix: str) -> list[Op]:
    """Each copy is a graph of one-op islands, named `<function>_<suffix>_<number>`."""
    copies = []
    for function in defined_callees(op, outliner.symbols) or ():
        graph_in(function)
        names = (f"{function.attrs['sym_name']}_{suffix}_{n}" for n in itertools.count())
        copies.append(outliner.copy(function, next(x for x in names if x not in outliner.symbols)))
    op.attrs |= callee_attrs(op, copies)
    return copies
