"""Which nodes may join a cluster, and why the others may not."""

from __future__ import annotations

from collections.abc import Mapping

from tflower.analysis.callees import callee_names
from tflower.dialects import tf_executor as executor
from tflower.dialects.kernel_facts import XLA, facts
from tflower.dialects.tf_types import is_reference
from tflower.ir import types
from tflower.ir.core import Op
from tflower.tfcompat.autocluster import kernels, nodes
from tflower.tfcompat.autocluster.constant_inputs import ConstantInputs, needing
from tflower.tfcompat.autocluster.graph import ExecutorGraph, Node
from tflower.tfcompat.autocluster.nodes import CONSTANTS, IDENTITIES, flag, node_name, node_type
from tflower.tfcompat.autocluster.placement import CPU, GPU, device_type
from tflower.tfcompat.autocluster.settings import ClusterSettings

_DEEPEST_CALL = 50
_LEFT_TO_TENSORFLOW = {
    name: reason
    for names, reason in {
        "RandomUniform RandomUniformInt RandomStandardNormal RandomShuffle TruncatedNormal "
        "Multinomial": "XLA would draw other random numbers than TensorFlow does",
        "Assert CheckNumerics": "XLA would drop the check",
        "ControlTrigger": "it must run even when its inputs are dead",
        "CollectiveReduceV2": "collective ops are not clustered automatically",
        "Unique": "Unique is not clustered automatically",
        "SelfAdjointEigV2 Svd": "XLA's kernel is slower and less accurate than TensorFlow's",
        "Qr MatrixInverse MatrixSolve ResizeBilinearGrad NonMaxSuppressionV3 "
        "NonMaxSuppressionV4": "XLA's kernel is slower than TensorFlow's",
        "_Arg _Retval": "it is an input or an output of the graph",
    }.items()
    for name in names.split()
}


def asks_to_compile(op: Op, symbols: Mapping[str, Op], settings: ClusterSettings) -> bool:
    must = settings.auto_jit and flag(op, "_XlaMustCompile", symbols)
    return bool(must or flag(op, "_XlaCompile", symbols))


def find_refusals(
    graph: ExecutorGraph, symbols: Mapping[str, Op], settings: ClusterSettings
) -> dict[Node, str]:
    """The reason for each node that is no candidate."""
    compilability = _Compilability(symbols, settings)
    constant = ConstantInputs(symbols).needed([node.op for node in graph.nodes])
    reasons = {
        node: compilability.obstacle(node.op)
        or _unwanted(node, symbols, settings)
        or _stateful_constant(node.op, needing(node.op, constant))
        or _loop_pivot(node)
        for node in graph.nodes
    }
    return {node: reason for node, reason in reasons.items() if reason}


def _unwanted(node: Node, symbols: Mapping[str, Op], settings: ClusterSettings) -> str | None:
    device = device_type(node.device)
    if flag(node.op, "_XlaCompile", symbols) is False:
        return "it is marked _XlaCompile=false"
    if device not in (CPU, GPU):
        return f"it is placed on {node.device}, and only CPU and GPU nodes are clustered"
    if settings.only_ops and node.type not in settings.only_ops:
        return f"{node.type} is not among the ops chosen with --only-op"
    if asks_to_compile(node.op, symbols, settings):
        return None
    if not settings.auto_jit:
        return "auto-clustering is off, and it is not marked _XlaCompile=true"
    if device == CPU and not settings.cpu_jit:
        why = (
            "" if kernels.has_kernel(node.op, GPU) else f"no GPU kernel takes this {node.type}, so "
        )
        return f"{why}it runs on the CPU, where clustering needs --cpu-jit"
    return None


class _Compilability:
    def __init__(self, symbols: Mapping[str, Op], settings: ClusterSettings) -> None:
        self._symbols, self._excluded = symbols, settings.exclude_ops
        self._functions: dict[str, str | None] = {}

    def obstacle(self, op: Op, depth: int = 0) -> str | None:
        name = node_type(op)
        if name in self._excluded:
            return f"{name} is excluded with --exclude-op"
        if reason := _LEFT_TO_TENSORFLOW.get(name) or _without_kernel(op) or _unfit(op):
            return reason
        if depth and any(x.dtype is types.resource for x in nodes.data_operands(op)):
            return "it takes a resource inside a function"
        for callee in callee_names(op):
            if callee not in self._functions:
                self._functions[callee] = f"'{callee}' calls itself"
                function = nodes.defined_function(callee, self._symbols)
                self._functions[callee] = self._in_function(callee, function, depth + 1)
            if reason := self._functions[callee]:
                return reason
        return None

    def _in_function(self, name: str, function: Op | None, depth: int) -> str | None:
        if function is None:
            return f"it calls '{name}', which the model does not define"
        if depth > _DEEPEST_CALL:
            return f"calls nest more than {_DEEPEST_CALL} deep"
        for op in nodes.computing_ops(function.body):
            if reason := self.obstacle(op, depth):
                return f"its function '{name}' holds '{node_name(op)}': {reason}"
        return None


def _without_kernel(op: Op) -> str | None:
    if op.info.callee or kernels.has_kernel(op, XLA):
        return None
    lacking = ", ".join(kernels.types_that_xla_lacks(op))
    return f"XLA has no kernel for {node_type(op)}{f' with {lacking}' if lacking else ''}"


def _unfit(op: Op) -> str | None:
    """What rules out an op that XLA does have a kernel for."""
    if op.name == "tf.Const" and op.result.dtype is types.string:
        return "XLA has no string constants"
    if node_type(op) in IDENTITIES and is_reference(op.operands[0].type):
        return "it passes on a reference to a variable, which XLA would copy"
    if "_scoped_allocator" in op.attrs or "_forward_from" in op.attrs:
        return "its output must be at a fixed place in memory"
    if nodes.touches(op, types.variant):
        return "it takes or gives a variant, such as a tensor list"
    if (kind := facts(node_type(op)).resource) in ("Stack", "TensorArray"):
        return f"a {kind} cannot pass into or out of a cluster"
    return None


def _stateful_constant(op: Op, needed_by: Op | None) -> str | None:
    if needed_by is None or (definition := nodes.definition_of(op)) is None:
        return None
    reason = f"it is stateful, and XLA needs its value to compile '{node_name(needed_by)}'"
    return reason if definition.stateful else None


def _loop_pivot(node: Node) -> str | None:
    is_pivot = (
        node.type in IDENTITIES
        and any(_starts_loop_body(edge.value.op, edge.value.index) for edge in node.inputs)
        and any(edge.is_control and edge.target.type in CONSTANTS for edge in node.outputs)
    )
    reason = "it triggers a loop's constants: clustered, it would make the counter wait"
    return reason if is_pivot else None


def _starts_loop_body(op: Op | None, port: int) -> bool:
    if op is None or op.name != executor.SWITCH or port != 1:
        return False
    return op.operands[1].producer(executor.LOOP_COND) is not None
