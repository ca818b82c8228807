"""The kernel that would run an op, given its types."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tflower.dialects.kernel_facts import XLA, facts
from tflower.dialects.tf_types import DATA_TYPES, without_reference
from tflower.ir import types
from tflower.ir.attributes import Attributes
from tflower.ir.core import Op
from tflower.tfcompat.autocluster.nodes import (
    all_attrs,
    data_operands,
    data_results,
    definition_of,
    node_type,
    positions,
)

_BITS = {dtype: 1 << number for number, dtype in DATA_TYPES.items()}
_ALWAYS_ON_HOST = (types.string, types.resource)


def _dtypes(value: Any) -> Sequence[Any]:
    return value if isinstance(value, tuple) else () if value is None else (value,)


def _rejected(allowed: dict[str, int], attrs: Attributes) -> list[str]:
    return [
        f"{name}={dtype.user_name}"
        for name, bits in allowed.items()
        for dtype in _dtypes(attrs.get(name))
        if isinstance(dtype, types.ScalarType) and not _BITS.get(dtype, 0) & bits
    ]


def _host_arguments(op: Op, device_type: str) -> list[str] | None:
    """Those of the kernel that would run the op, or None if there is no kernel."""
    kernels, attrs = facts(node_type(op)).kernels, all_attrs(op)
    fallbacks = [] if device_type == XLA else kernels.get("DEFAULT", [])
    for allowed, on_host in (*kernels.get(device_type, ()), *fallbacks):
        if not _rejected(allowed, attrs):
            return on_host
    return None


def has_kernel(op: Op, device_type: str) -> bool:
    return _host_arguments(op, device_type) is not None


def types_that_xla_lacks(op: Op) -> list[str]:
    """Such as `T=string`."""
    kernels, attrs = facts(node_type(op)).kernels.get(XLA, ()), all_attrs(op)
    return list(dict.fromkeys(text for allowed, _ in kernels for text in _rejected(allowed, attrs)))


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
