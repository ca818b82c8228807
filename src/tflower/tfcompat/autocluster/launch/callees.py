"""Gives a call, an If, a Case or a While its own copies of its functions, to change."""

from __future__ import annotations

import itertools

from tflower.analysis.callees import defined_callees, retarget
from tflower.ir.core import Op
from tflower.passes.outline import Outliner
from tflower.tfcompat.autocluster.graph import graph_in


def copy_callees(op: Op, outliner: Outliner, suffix: str) -> list[Op]:
    """Each copy is a graph of one-op islands, named `<function>_<suffix>_<number>`."""
    copies = []
    for function in defined_callees(op, outliner.symbols) or ():
        graph_in(function)
        names = (f"{function.attrs['sym_name']}_{suffix}_{n}" for n in itertools.count())
        copies.append(outliner.copy(function, next(x for x in names if x not in outliner.symbols)))
    retarget(op, [copy.attrs["sym_name"] for copy in copies])
    return copies
