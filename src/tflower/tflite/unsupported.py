"""Says which ops could not be lowered, and why: all of them, in one run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from tflower.dialects.tf import IF, WHILE
from tflower.dialects.tf_saved_model import named_inputs, named_outputs
from tflower.dialects.tfl import NO_VALUE
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import Diagnostic, problem
from tflower.ir.locations import nodes
from tflower.ir.symbols import entry_functions
from tflower.ir.types import TensorType
from tflower.ops.registry import EVALUATIONS
from tflower.ops.semantics import refusal
from tflower.passes.simplify import signature_label
from tflower.tflite import flex
from tflower.tflite.builtins import BUILTINS, TENSOR_TYPES

UNKNOWN_RANK = "rank"
_FLEX_HINT = "or pass --allow-flex, if the app can link the Flex delegate"


def unlowered(function: Op) -> list[Op]:
    return [
        op
        for op in function.body.walk()
        if op.name not in BUILTINS
        and op.name not in (NO_VALUE, IF, WHILE)
        and not op.info.terminator
        and not (op.results and op.results[0].constant)
    ]


def unsupported(module: Op, reasons: Mapping[Op, str]) -> list[Diagnostic]:
    found = []
    for function in entry_functions(module):
        faults = [*_interface_faults(function), *_op_faults(function, reasons)]
        found += [
            replace(fault, signature=signature_label(function)) for fault in dict.fromkeys(faults)
        ]
    return found


def _interface_faults(function: Op) -> Iterator[Diagnostic]:
    inputs = named_inputs(function)
    for name, value in [*inputs.items(), *named_outputs(function).items()]:
        if not isinstance(value.type, TensorType) or value.dtype not in TENSOR_TYPES:
            yield problem(
                "unsupported-type", f"'{name}' is a {value.type}, which TFLite cannot hold"
            )
    for name, value in inputs.items():
        if isinstance(value.type, TensorType) and not value.has_rank:
            hint = f"give it with --input {name}=SHAPE, such as 1x224x224x3, ?x80 or scalar"
            yield problem(
                "unknown-shape", f"the model does not state the shape of input '{name}'", hint=hint
            )


def _op_faults(function: Op, reasons: Mapping[Op, str]) -> Iterator[Diagnostic]:
    """An op that failed only because an earlier fault hid its inputs' ranks is not one itself."""
    blind = {
        value
        for value in function.body.arguments
        if isinstance(value.type, TensorType) and not value.has_rank
    }
    for op in unlowered(function):
        is_victim = not blind.isdisjoint(op.operands) and UNKNOWN_RANK in reasons.get(op, "")
        blind.update(value for value in op.results if not value.has_rank)
        if not is_victim:
            yield _diagnostic(function, op, reasons.get(op, ""))


def _diagnostic(function: Op, op: Op, reason: str) -> Diagnostic:
    found = refusal(op, op.location)
    if found.code == "unsupported-op":
        # A decomposition may have left another op in the place of the user's.
        name = next((f"tf.{node.op_type}" for node in nodes(op.location) if node.op_type), op.name)
        name = name if reason and op.name in EVALUATIONS else op.name
        because = f" here: {reason}" if reason else ""
        found = replace(found, message=f"{name} has no TFLite builtin form{because}", op=name)
    if "tf.entry_function" in function.attrs and found.code in ("unsupported-op", "unknown-op"):
        found = replace(found, hint=_cut_hint(op) or found.hint)
    if flex.objection(op) is None:
        found = replace(found, hint=f"{found.hint}; {_FLEX_HINT}")
    return found


def _cut_hint(op: Op) -> str:
    """Only a GraphDef can be cut at its nodes."""
    before = [
        name for value in op.operands if value.constant is None and (name := _tensor_name(value))
    ]
    after = [name for value in op.results if value.uses and (name := _tensor_name(value))]
    ways = [
        f"{side} it with {' '.join(f'{flag} {name}' for name in dict.fromkeys(names))}"
        for side, flag, names in (
            ("before", "--output", before[:3]),
            ("after", "--input", after[:3]),
        )
        if names
    ]
    return f"cut the graph {', or '.join(ways)}" if ways else ""


def _tensor_name(value: Value) -> str:
    for node in nodes(value.origin.location) if value.origin else ():
        if value.origin and node.name and not node.callers:
            return f"{node.name}:{value.origin.port}" if value.origin.port else node.name
    return ""
