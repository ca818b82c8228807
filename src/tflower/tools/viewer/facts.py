"""What can be known of a module before it runs. A copy is simplified, so no node is changed."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field

from tflower.analysis.loop_counters import bounds
from tflower.dialects.tf import WHILE
from tflower.dialects.tf_saved_model import GLOBAL_TENSOR
from tflower.frontends.tflite.raising import raised
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.diagnostics import Error
from tflower.ir.locations import UNKNOWN, NameLoc, node_name
from tflower.ir.pass_manager import PassManager
from tflower.ir.rewrite import RuleSet
from tflower.ir.symbols import entry_functions
from tflower.ir.types import TensorType
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.registry import SIMPLIFICATIONS
from tflower.ops.core.semantics import HANDLES
from tflower.passes.arrays_to_lists import arrays_to_lists
from tflower.passes.forward_invariants import forward_invariants
from tflower.passes.freeze_variables import freeze_variables
from tflower.passes.lower_lists import LIST_RULES
from tflower.passes.simplify import simplifier

LOOPS = (WHILE, "tfl.while")
_WATCH = "viewer.watch"
"""It uses one value, and so ends up using whatever that is replaced with."""


@dataclass
class Facts:
    types: dict[Value, TensorType] = field(default_factory=dict)
    fixed: set[Value] = field(default_factory=set)
    """The same on every run."""
    variables: dict[str, Constant | None] = field(default_factory=dict)
    """With their first values. Tables are among them."""
    unwritten: set[str] = field(default_factory=set)
    steps: dict[Op, int] = field(default_factory=dict)
    """Of the loops whose length is known."""

    def type_of(self, x: Value) -> TensorType:
        return self.types.get(x) or x.tensor_type


def facts_of(module: Op, is_tfl: bool) -> Facts:
    """A faulty model is the one most worth seeing, so what was learnt before a fault is kept."""
    facts, copy = Facts(variables=_variables(module)), module.clone(copies := dict[Value, Value]())
    pairs = zip(module.walk(), copy.walk(), strict=True)
    loops = {str(i): pair for i, pair in enumerate(pairs) if pair[0].name in LOOPS}
    for op in copy.walk():
        op.location = UNKNOWN
    for name, (_, twin) in loops.items():
        twin.location = NameLoc(name)
    if not is_tfl:
        _learn_types(facts, copy, copies)
    elif loops:
        with suppress(Error), PassManager().stage("raise"):
            _simplify(copy := raised(copy).module)
    for loop in (op for op in copy.walk() if op.name == WHILE):
        if (pair := loops.get(node_name(loop.location))) and (steps := _steps(loop)) is not None:
            facts.steps[pair[0]] = steps
    return facts


def _learn_types(facts: Facts, copy: Op, copies: dict[Value, Value]) -> None:
    watched = [x for x in copies if isinstance(x.type, TensorType) and x.dtype not in HANDLES]
    for index, x in enumerate(map(copies.__getitem__, watched)):
        if block := x.parent_block:
            block.insert(Op(_WATCH, [x], (), {"index": index}), x.op.next if x.op else block.first)
    with suppress(Error):
        PassManager().run(copy, [forward_invariants, arrays_to_lists, freeze_variables])
        facts.unwritten = facts.variables.keys() - _variables(copy)
    _simplify(copy)
    for op in (op for op in copy.walk() if op.name == _WATCH):
        x, [found] = watched[op.attrs["index"]], op.operands
        if isinstance(found.type, TensorType):
            facts.types[x] = x.tensor_type.with_shape(found.type.erased.shape)
        # A loop's counter is a constant once a single step is unrolled.
        if found.constant and x.op:
            facts.fixed.add(x)


def _variables(module: Op) -> dict[str, Constant | None]:
    tensors = (op for op in module.body if op.name == GLOBAL_TENSOR)
    return {op.attrs["sym_name"]: op.attrs.get("value") for op in tensors}


def _simplify(module: Op) -> None:
    for function in entry_functions(module):
        with suppress(Error), PassManager().stage("simplify"):
            simplifier(RuleSet(SIMPLIFICATIONS, LIST_RULES), TfBuilder).run(function.body)


def _steps(loop: Op) -> int | None:
    """None unless counters with known ends are all that stops it."""
    counts = []
    with suppress(Unknown):
        for bound in bounds(loop):
            if bound is None or not isinstance(end := bound.end, int):
                return None
            distance = end - int(loop.operands[bound.position].item())
            counts.append(max(0, -(-distance // bound.stride)))
        return min(counts)
    return None
