"""The tf dialect: one op for each entry in TensorFlow's registry."""

from __future__ import annotations

from functools import partial

from tflower.dialects import tf_checks as checks
from tflower.dialects.op_defs import OpDef, op_def, split
from tflower.dialects.tf_types import DATA_TYPES
from tflower.ir.core import Op
from tflower.ir.definitions import Dialect, OpInfo, register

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
    "TensorArrayConcatV3", "TensorArraySizeV3", "StackV2", "DisableCopyOnRead",
}  # fmt: skip
# The registry does not call these stateful, but they run a function that may be, or they mark a
# computation for the TPU compiler.
_WITH_EFFECTS = {
    *_CALLS, "BatchFunction", "TPUPartitionedCall", "XlaLaunchV2", "TPUReplicateMetadata",
    "TPUCompilationResult",
}  # fmt: skip


def _lookup(name: str) -> OpInfo | None:
    if (definition := op_def(name)) is None:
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
        verify=partial(checks.verify, definition),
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


register(Dialect("tf", _lookup, verify_module=checks.function_uses))
_TYPE_NAMES = {type.name.removeprefix("!tf_type.") for type in DATA_TYPES.values()}
register(Dialect("tf_type", lambda _: None, _TYPE_NAMES))
