"""The kernel that would run an op, given its types."""

from __future__ import annotations

from tflower.dialects.kernel_facts import XLA, facts, host_arguments, rejected_types
from tflower.dialects.tf_types import without_reference
from tflower.ir import types
from tflower.ir.core import Op
from tflower.tfcompat.autocluster.nodes import (
    all_attrs,
    data_operands,
    data_results,
    definition_of,
    node_type,
    positions,
)

_ALWAYS_ON_HOST = (types.string, types.resource)


def _host_arguments(op: Op, device_type: str) -> list[str] | None:
    return host_arguments(node_type(op), all_attrs(op), device_type)


def has_kernel(op: Op, device_type: str) -> bool:
    return _host_arguments(op, device_type) is not None


def types_that_xla_lacks(op: Op) -> list[str]:
    """Such as `T=string`."""
    kernels, attrs = facts(node_type(op)).kernels.get(XLA, ()), all_attrs(op)
    return list(
        dict.fromkeys(text for allowed, _ in kernels for text in rejected_types(allowed, attrs))
    )


def host_memory(op: Op, device_type: str) -> tuple[set[int], set[int]]:
    """The operands and the results that the op keeps in the host's memory on this device."""
    is_call = bool(op.info.callee) or op.name == "tf.While"
    names, definition = None if is_call else _host_arguments(op, device_type), definition_of(op)
    on_host = set(_ALWAYS_ON_HOST)
    if names is None and not op.attrs.get("_XlaMustCompile"):
        on_host.add(types.i32)
    found = []
    for args, values, override in (
        (definition.inputs if definition else (), data_operands(op), "_input_hostmem"),
        (definition.outputs if definition else (), data_results(op), "_output_hostmem"),
    ):
        by_type = {i for i, x in enumerate(values) if without_reference(x.dtype) in on_host}
        by_kernel = positions(args, values, op.attrs, names or ())
        found.append(by_type | by_kernel | set(op.attrs.get(override, ())))
    return found[0], found[1]
