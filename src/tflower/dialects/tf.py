"""The tf dialect: one op for each entry in TensorFlow's registry."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from tflower.dialects.op_defs import OpDef, op_def, split
from tflower.dialects.tf_types import DATA_TYPES
from tflower.ir.core import Op
from tflower.ir.definitions import Dialect, OpInfo, register
from tflower.ir.types import TensorType

CONST, YIELD = "tf.Const", "tf.Yield"
IF, WHILE = "tf.IfRegion", "tf.WhileRegion"
_CALLS = {"PartitionedCall", "StatefulPartitionedCall", "LegacyCall"}
# The registry calls these stateful, but one whose results are unused changes no result.
_READ_ONLY = {
    "ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VarHandleOp", "VarIsInitializedOp",
    "VariableShape", "Variable", "VariableV2", "Placeholder", "PlaceholderV2", "CheckNumerics",
    "CheckNumericsV2", "RandomUniform", "RandomUniformInt", "RandomStandardNormal",
    "TruncatedNormal", "Multinomial", "RandomShuffle", "IfRegion", "CaseRegion", "WhileRegion",
    "HashTable", "HashTableV2", "MutableHashTableV2", "LookupTableFindV2", "LookupTableSizeV2",
    "LookupTableExportV2", "TensorArrayV3", "TensorArrayReadV3", "TensorArrayGatherV3",
    "TensorArrayConcatV3", "TensorArraySizeV3", "StackV2",
}  # fmt: skip
# The registry does not call these stateful, but they run a function that may be, or they mark a
# computation for the TPU compiler.
_WITH_EFFECTS = {
    *_CALLS, "BatchFunction", "TPUPartitionedCall", "XlaLaunchV2", "TPUReplicateMetadata",
    "TPUCompilationResult",
}  # fmt: skip
# The registry has these for TensorFlow's own tests. MLIR uses the names for any unknown op.
_STAND_INS = {"A", "B"}


def _lookup(name: str) -> OpInfo | None:
    if name in _STAND_INS or (definition := op_def(name)) is None:
        return None
    read_only = name in _READ_ONLY
    has_state = definition.stateful or any(arg.is_ref for arg in definition.inputs)
    return OpInfo(
        pure=not (has_state or read_only or name in _WITH_EFFECTS),
        read_only=read_only,
        constant=name == "Const",
        terminator=name == "Yield",
        callee="f" if name in _CALLS else None,
        inherent=definition.inherent,
        result_names=partial(_result_names, definition) if definition.named_results else None,
        verify=partial(_verify, definition),
    )


def _result_names(definition: OpDef, op: Op) -> list[tuple[str, int]]:
    if op.name == CONST:
        return [("cst", 1)]
    if not definition.has_signature:
        return []
    if segments := op.attrs.get("resultSegmentSizes"):
        sizes = segments.values
    else:
        sizes = map(len, split(definition.outputs, op.results, op.attrs))
    return [(arg.name, size) for arg, size in zip(definition.outputs, sizes, strict=True)]


def _verify(definition: OpDef, op: Op) -> Iterator[str]:
    if not (definition.has_signature and definition.in_mlir):
        return
    for noun, args, values in (
        ("operand", definition.inputs, op.operands),
        ("result", definition.outputs, op.results),
    ):
        for index, value in enumerate(values):
            if not isinstance(value.type, TensorType):
                yield f"{noun} #{index} must be a tensor, but got '{value.type}'"
        if not any(arg.length_attr for arg in args) and len(values) != len(args):
            yield f"expected {len(args)} {noun}s, but found {len(values)}"
    for name in definition.inherent & definition.attr_kinds.keys():
        is_optional = name in definition.defaults or definition.attr_kinds[name] == "func"
        if name not in op.attrs and not is_optional:
            yield f"requires attribute '{name}'"


register(Dialect("tf", _lookup))
register(
    Dialect(
        "tf_type",
        lambda _: None,
        {type.name.removeprefix("!tf_type.") for type in DATA_TYPES.values()},
    )
)
