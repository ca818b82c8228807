"""The interpreter's table for the tf dialect."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tflower.dialects.tf_executor import GRAPH, has_dataflow_control
from tflower.ir import types
from tflower.ir.core import Op, is_removable
from tflower.ir.diagnostics import Diagnostic, problem
from tflower.ir.locations import Location
from tflower.ir.types import TensorType
from tflower.ops.core.names import tf_ops
from tflower.ops.core.registry import (
    EVALUATIONS,
    NESTED_KERNELS,
    OVERWRITING_EVALUATIONS,
    Scope,
    bind,
)

HANDLES = (types.resource, types.variant)
STANDS_FOR = "_stands_for"
"""On the op that replaces a placeholder function's body: the name of what it stood for."""
FUSED_OPTIONS = "_fused_options"
"""Beside it, if the function asks to become a custom op: that op's attributes."""
NOT_RAISED = "_not_raised"
"""On a builtin of a .tflite file that no tf ops stand for: the reason."""
CHECKPOINT_OPS = tf_ops("MergeV2Checkpoints Restore RestoreSlice RestoreV2 Save SaveSlices SaveV2")
FILE_OPS = CHECKPOINT_OPS | tf_ops("""ImmutableConst InitializeTableFromTextFile MatchingFiles
    InitializeTableFromTextFileV2 ReadFile WriteFile""")
"""The model chooses their paths, so they never run here, on any runtime."""
NEVER_ALONE = {
    **dict.fromkeys(
        tf_ops("""AllToAll CollectiveAssignGroupV2 CollectivePermute CollectiveReduceV2
        CrossReplicaSum InfeedDequeue InfeedDequeueTuple OutfeedEnqueue OutfeedEnqueueTuple
        XlaAllReduce XlaRecv XlaReduceScatter XlaReplicaId XlaSend XlaSpmdFullToShardShape
        XlaSpmdShardToFullShape"""),
        "it works only among several devices",
    ),
    **dict.fromkeys(
        tf_ops("XlaCustomCall XlaCustomCallV2"), "it calls native code that is not in the model"
    ),
}
"""Why each of these means nothing in a model that stands alone on one device."""
_HALVES = (types.f16, types.bf16)
_NEEDS_EXACT_OPERANDS = {"tf.AssignVariableOp", "tf.Bitcast", "tf.Fingerprint"}
_ONLY_PRINT = {"tf.PrintV2"}


def kernel(op: Op) -> Callable[..., Sequence[Any]] | None:
    """The op's evaluation, from arrays to a list of arrays of exactly its result types.

    A resource or variant is any Python object. Half precision is computed in float32.
    """
    return _kernel(op, EVALUATIONS[op.name]) if op.name in EVALUATIONS else None


def overwriting_kernel(op: Op) -> Callable[..., Sequence[Any]] | None:
    evaluate = OVERWRITING_EVALUATIONS.get(op.name)
    return evaluate and _kernel(op, evaluate)


def _kernel(op: Op, evaluation: Callable[..., Any]) -> Callable[..., Sequence[Any]]:
    evaluate = bind(evaluation, op)
    dtypes = [None if value.dtype in HANDLES else value.dtype.numpy for value in op.results]
    widened = [i for i, value in enumerate(op.operands) if value.dtype in _HALVES]
    widened = [] if op.name in _NEEDS_EXACT_OPERANDS else widened

    def run(*operands: Any) -> list[Any]:
        if widened:
            operands = tuple(
                x.astype(np.float32) if i in widened else x for i, x in enumerate(operands)
            )
        outcome = evaluate(*operands)
        results = outcome if isinstance(outcome, list) else [outcome] if dtypes else []
        pairs = zip(results, dtypes, strict=True)
        return [x if dtype is None else np.asarray(x, dtype) for x, dtype in pairs]

    return run


def nested_kernel(op: Op, scope: Scope) -> Callable[..., Sequence[Any]] | None:
    return NESTED_KERNELS[op.name](op, scope) if op.name in NESTED_KERNELS else None


def runs_in_place(op: Op) -> bool:
    return op.info.transparent and not (op.name == GRAPH and has_dataflow_control(op))


def has_effect(op: Op) -> bool:
    """Whether the op matters even when its results are unused.

    An unregistered op that has results and is handed no state is taken to be a computation.
    """
    if op.regions:
        return any(not (x.regions or x.info.terminator) and has_effect(x) for x in op.walk())
    if op.name.startswith("tf_executor."):
        return False
    if op.info.is_registered or not op.results:
        return op.name not in _ONLY_PRINT and (
            op.name == "tf.CheckNumerics" or not is_removable(op)
        )
    return any(isinstance(x.type, TensorType) and x.dtype is types.resource for x in op.operands)


def refusal(op: Op, location: Location) -> Diagnostic:
    hint = ""
    if op.name in ("tf.Placeholder", "tf.PlaceholderV2"):
        code, message = "missing-input", "this placeholder is needed, but is not an input"
        hint = "export a signature that feeds it"
    elif op.name in ("tf.VarHandleOp", "tf.Variable", "tf.VariableV2"):
        code, message = "variable-without-value", "this variable has no saved value"
        hint = "freeze the graph, or use a SavedModel whose checkpoint holds the variable"
    elif "HashTable" in op.name:
        code, message = "variable-without-value", "nothing in the model fills this table"
    elif STANDS_FOR in op.attrs:
        code = "unknown-op"
        message = f"this function's body is only a placeholder for '{op.attrs[STANDS_FOR]}'"
        hint = "export it with a body that computes its results, or move this step out of the model"
    elif NOT_RAISED in op.attrs:
        code, message = "unsupported-op", f"{op.name} is not implemented: {op.attrs[NOT_RAISED]}"
    elif op.name in FILE_OPS:
        code, message = "unsupported-op", f"{op.name} uses a file, so tflower never runs it"
        hint = "move this step out of the model"
    elif op.name in NEVER_ALONE:
        code, message = "unsupported-op", f"{op.name} cannot run: {NEVER_ALONE[op.name]}"
        hint = "export the model for one device, with plain ops"
    elif not op.info.is_registered:
        code, message = "unknown-op", f"{op.name} is not one of TensorFlow's ops"
        hint = "it is a custom op; move this step out of the model"
    else:
        code, message = "unsupported-op", f"{op.name} is not implemented"
        hint = "move this step out of the model"
    return problem(code, message, location, op=op.name, hint=hint)
