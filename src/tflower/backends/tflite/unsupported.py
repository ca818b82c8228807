"""Says which ops could not be lowered, and why: all of them, in one run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from tflower.backends.tflite import custom, flex
from tflower.backends.tflite.builtins import BUILTINS, TENSOR_TYPES
from tflower.dialects.tf import IF, WHILE
from tflower.dialects.tf_saved_model import named_inputs, named_outputs, signature_key
from tflower.dialects.tfl import NO_VALUE
from tflower.ir.core import Op, Value, leading_to, reachable
from tflower.ir.diagnostics import Diagnostic, Error, problem
from tflower.ir.locations import nodes
from tflower.ir.symbols import entry_functions
from tflower.ir.types import TensorType
from tflower.ops.core.registry import EVALUATIONS
from tflower.ops.core.semantics import CHECKPOINT_OPS, NOT_RAISED, refusal
from tflower.passes.simplify import signature_label

UNKNOWN_RANK = "rank"
_LACKS_SIZES = ("is not fixed", "rank of", "size of a shape is unknown")
_FLEX_HINT = "or pass --allow-flex, if the app can link the Flex delegate"
_CUSTOM_HINT = "or pass --allow-custom-ops, if the app can register a kernel for it"
_RANK_HINT = "export the model with tf.ensure_shape on the results of the custom op before it"
_WEIGHTS_HINT = "pass --weight-signatures, to get and set the weights without files"


def unlowered(function: Op) -> list[Op]:
    return [
        op
        for op in function.body.walk()
        if op.name not in BUILTINS
        and op.name not in (NO_VALUE, IF, WHILE)
        and not op.info.terminator
        and not (op.results and op.results[0].constant)
    ]


def require_lowered(module: Op, reasons: Mapping[Op, str]) -> None:
    found = []
    for function in entry_functions(module):
        faults = [*_interface_faults(function), *_op_faults(function, reasons)]
        found += [
            replace(fault, signature=signature_label(function)) for fault in dict.fromkeys(faults)
        ]
    if found:
        raise Error(*found)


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
    lacks_shapes = any(not x.has_rank for x in named_inputs(function).values())
    blind: set[Value] = set()
    for op in unlowered(function):
        reason = reasons.get(op) or op.attrs.get(NOT_RAISED, "")
        is_victim = not blind.isdisjoint(op.operands) and UNKNOWN_RANK in reason
        blind.update(value for value in op.results if not value.has_rank)
        # Until the inputs have ranks, only an op that no rule even tried is surely at fault.
        if not is_victim and not (lacks_shapes and (reason or op.name.startswith("tf.TensorList"))):
            yield _diagnostic(function, op, reason)


def _diagnostic(function: Op, op: Op, reason: str) -> Diagnostic:
    found = refusal(op, op.location)
    if found.code == "unsupported-op":
        # A decomposition may have left another op in the place of the user's.
        name = next((f"tf.{node.op_type}" for node in nodes(op.location) if node.op_type), op.name)
        name = name if reason and op.name in EVALUATIONS else op.name
        because = f" here: {reason}" if reason else ""
        found = replace(found, message=f"{name} has no TFLite builtin form{because}", op=name)
    if found.code in ("unsupported-op", "unknown-op"):
        cut = _cut_hint(op) if "tf.entry_function" in function.attrs else _output_hint(function, op)
        found = replace(found, hint=_pin_hint(function, reason) or cut or found.hint)
    if UNKNOWN_RANK in reason and any(map(_is_custom, leading_to(op.operands, _unranked))):
        found = replace(found, hint=_RANK_HINT)
    if op.name in CHECKPOINT_OPS:
        found = replace(found, hint=_WEIGHTS_HINT)
    if flex.objection(op) is None:
        found = replace(found, hint=f"{found.hint}; {_FLEX_HINT}")
    if found.code == "unknown-op" or op.name in custom.PARSERS:
        if custom.objection(op) is None:
            found = replace(found, hint=f"{found.hint}; {_CUSTOM_HINT}")
        elif reason and found.code == "unknown-op":
            found = replace(found, message=f"{found.message}, and {reason}")
    return found


def _unranked(op: Op) -> list[Value]:
    return [x for x in op.operands if not x.has_rank]


def _is_custom(x: Value) -> bool:
    return x.op is not None and flex.OPAQUE in x.op.attrs and not x.has_rank


def _pin_hint(function: Op, reason: str) -> str:
    dynamic = [name for name, x in named_inputs(function).items() if x.has_rank and not x.is_static]
    if not dynamic or not any(words in reason for words in _LACKS_SIZES):
        return ""
    flags = " ".join(f"--input {name}=SHAPE" for name in dynamic[:3])
    return f"fix the unknown sizes with {flags}"


def _output_hint(function: Op, op: Op) -> str:
    """A signature cannot be cut, but other outputs or other signatures may not need the op."""

    def computed_from(x: Value) -> Iterator[Value]:
        for user in x.users:
            owner = user.parent if user.info.terminator and user.parent is not function else user
            yield from owner.results if owner else ()

    affected = set(reachable(op.results, computed_from))
    outputs = named_outputs(function)
    spared = [name for name, value in outputs.items() if value not in affected]
    if spared and len(spared) < len(outputs):
        return f"leave it out with {' '.join(f'--output {name}' for name in spared[:4])}"
    assert function.parent is not None
    others = [
        f
        for f in entry_functions(function.parent)
        if f is not function and named_outputs(f) and not unlowered(f)
    ]
    return (
        f"leave it out with {' '.join(f'--signature {signature_key(f)}' for f in others[:4])}"
        if others
        else ""
    )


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
