"""Says which ops could not be lowered, why, and which unknown size to pin."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from tflower.analysis.nesting import values_defined_by
from tflower.backends.stablehlo.builder import PACK, SIZE_OPERANDS, is_numeric
from tflower.backends.stablehlo.lower.control_flow import varying_sizes
from tflower.backends.stablehlo.size_arithmetic import is_small
from tflower.dialects.tf import IF, WHILE
from tflower.dialects.tf_executor import inputs_of
from tflower.dialects.tf_saved_model import bound_inputs, named_inputs, named_outputs
from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value, reachable
from tflower.ir.diagnostics import Diagnostic, problem
from tflower.ir.dims import Dim
from tflower.ir.locations import nodes
from tflower.ir.symbols import entry_functions
from tflower.ir.types import TensorType
from tflower.ops.core.names import tf_ops
from tflower.ops.core.registry import EVALUATIONS
from tflower.ops.core.semantics import refusal
from tflower.passes.simplify import signature_label

# The length of one of these ops' results is data, unless constants decide it.
SIZED_BY_DATA = tf_ops("""BroadcastGradientArgs CTCBeamSearchDecoder CTCGreedyDecoder
    DenseCountSparseOutput DenseToDenseSetOperation DenseToSparseSetOperation DynamicPartition
    DynamicStitch ListDiff NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3
    NonMaxSuppressionV4 NonMaxSuppressionV5 NonMaxSuppressionWithOverlaps ParallelDynamicStitch
    RaggedCountSparseOutput RaggedFillEmptyRows RaggedGather RaggedRange RaggedTensorFromVariant
    SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum SparseAdd SparseCountSparseOutput
    SparseFillEmptyRows SparseReduceMaxSparse SparseReduceSumSparse SparseSegmentMean
    SparseSegmentSqrtN SparseSegmentSum SparseSlice SparseSparseMaximum SparseSparseMinimum
    SparseSplit SparseToSparseSetOperation Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2
    Where""")
_READ_SIZE = "stablehlo.get_dimension_size"
_ON_THE_HOST = "`tflower run --backend xla` runs such steps on the interpreter"


def _is_sized_by_data(op: Op) -> bool:
    if op.name not in SIZED_BY_DATA or op.attrs.get("pad_to_max_output_size"):
        return False
    # A ragged tensor's values come last.
    sized = op.results[-1 if op.name in ("tf.RaggedGather", "tf.RaggedRange") else 0]
    return not (sized.has_rank and sized.rank and isinstance(sized.shape[0], int))


def _has_strings(op: Op) -> bool:
    return any(x.dtype is types.string for x in (*op.operands, *op.results))


def is_beyond_xla(op: Op) -> bool:
    return _has_strings(op) or _is_sized_by_data(op)


def _is_lowered(op: Op) -> bool:
    is_plain = op.name.startswith("stablehlo.") or op.name == PACK
    return is_plain or op.info.terminator or op.info.constant


def unsupported(module: Op, reasons: Mapping[Op, str]) -> list[Diagnostic]:
    found: list[Diagnostic] = []
    for function in entry_functions(module):
        faults = [*interface_faults(function), *_unranked_inputs(function)]
        if all(x.has_rank for x in function.body.arguments):
            faults += _op_faults(function, reasons)
        found += (replace(d, signature=signature_label(function)) for d in dict.fromkeys(faults))
    return found


def interface_faults(function: Op) -> list[Diagnostic]:
    tensors = [*named_inputs(function).items(), *named_outputs(function).items()]
    tensors += ((name, x) for x, name in bound_inputs(function).items())
    return [
        problem(
            "unsupported-type",
            f"'{name}' is {_kind(x)}, which StableHLO cannot hold",
            hint=_ON_THE_HOST,
        )
        for name, x in tensors
        if not is_numeric(x.type)
    ]


def _kind(x: Value) -> str:
    return "a table" if x.dtype is types.resource else f"a {x.dtype.user_name} tensor"


def _unranked_inputs(function: Op) -> Iterator[Diagnostic]:
    for name in (name for name, x in named_inputs(function).items() if not x.has_rank):
        hint = f"give it with --input {name}=SHAPE, such as 1x224x224x3, ?x80 or scalar"
        message = f"the model does not state the shape of input '{name}'"
        yield problem("unknown-shape", message, hint=hint)


def _op_faults(function: Op, reasons: Mapping[Op, str]) -> Iterator[Diagnostic]:
    """An op that fails after another, whose result has no known shape, may only be its victim."""
    clouded: set[Value] = set()
    for op in function.body.walk():
        is_downstream = not clouded.isdisjoint(inputs_of(op))
        if not _is_lowered(op) or is_downstream:
            clouded.update(x for x in values_defined_by(op) if is_downstream or not x.is_static)
        is_list = op.name.startswith(("tf.TensorList", "tf.EmptyTensorList"))
        clouded.update(op.results if is_list else ())
        if not _is_lowered(op) and not (is_downstream and (op in reasons or is_list)):
            yield _diagnostic(function, op, reasons.get(op, ""))


def _diagnostic(function: Op, op: Op, reason: str) -> Diagnostic:
    found = refusal(op, op.location)
    if found.code != "unsupported-op":
        return found
    hint = _ON_THE_HOST if op.name in EVALUATIONS or op.regions else found.hint
    if _has_strings(op):
        reason = "XLA has no strings"
    elif _is_sized_by_data(op):
        reason = "the size of its result depends on the data"
    elif reason:
        hint = _remedy(function, op) or hint
    # A decomposition may have left another op in the place of the user's.
    name = next((f"tf.{node.op_type}" for node in nodes(op.location) if node.op_type), op.name)
    name = op.name.removesuffix("Region") if op.regions or not reason else name
    message = f"{name} has no StableHLO form{f' here: {reason}' if reason else ''}"
    return replace(found, message=message, op=name, hint=hint)


def _suspects(op: Op) -> set[Dim]:
    """The unknown sizes that the op is likely to need. Any op can have an unknown batch."""
    if op.name in (IF, WHILE):
        with contextlib.suppress(Unknown):
            return {
                size for pair in varying_sizes(op) for size in pair if not isinstance(size, int)
            }
    shapes = (x.shape for x in op.operands if isinstance(x.type, TensorType) and x.has_rank)
    sizes = {size for shape in shapes for size in shape[len(shape) > 1 :]}
    sizes.update(size for x in op.operands if x.partial is not None for size in x.partial.flat)
    return {size for size in sizes if not isinstance(size, int)}


def _sources(values: Iterable[Value], through_sizes: bool = True) -> set[Value]:
    """Every value that leads to these."""

    def inputs(value: Value) -> list[Value]:
        owner = value.op or (value.block.parent if value.block else None)
        if owner and not owner.info.isolated and (through_sizes or owner.name != _READ_SIZE):
            return inputs_of(owner)
        return []

    return set(reachable(values, inputs))


def _remedy(function: Op, op: Op) -> str:
    """Pinning shapes does not help if a size is computed from an input's elements."""
    sources = _sources((op.operands[i] for i in SIZE_OPERANDS.get(op.name, ())), False)
    deciding = {name: x for name, x in named_inputs(function).items() if x in sources}
    if not deciding:
        return _pin_hint(function, op)
    if not all(map(is_small, deciding.values())):
        return ""
    flags = " ".join(f"--constant {name}=VALUE" for name in deciding)
    return f"fix the inputs that decide it with {flags}; or {_ON_THE_HOST}"


def _pin_hint(function: Op, op: Op) -> str:
    sources, suspects = _sources(inputs_of(op)), _suspects(op)
    inputs = {name: x for name, x in named_inputs(function).items() if x in sources}
    unknown = {
        (name, axis): size
        for name, x in inputs.items()
        for axis, size in enumerate(x.shape)
        if not isinstance(size, int)
    }
    if suspects and suspects <= set(unknown.values()):
        unknown = {place: size for place, size in unknown.items() if size in suspects}
    if not unknown:
        return ""
    places = ", ".join(f"dimension {axis} of input '{name}'" for name, axis in unknown)
    flags = []
    for name in dict.fromkeys(name for name, _ in unknown):
        sizes = enumerate(inputs[name].shape)
        shape = "x".join("SIZE" if (name, axis) in unknown else str(size) for axis, size in sizes)
        flags.append(f"--input {name}={shape}")
    naming = "; or give sizes that are equal one name" if op.regions and len(flags) > 1 else ""
    return f"pin {places}: {' '.join(flags)}{naming}"
