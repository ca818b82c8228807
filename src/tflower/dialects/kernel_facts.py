"""Which kernels TensorFlow and XLA have, read an op at a time from a generated table."""

from __future__ import annotations

import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from tflower.dialects.op_defs import table
from tflower.dialects.tf_types import DATA_TYPES
from tflower.ir import types
from tflower.ir.attributes import Attributes

XLA = "XLA"
"""Stands for a device. XLA's back ends for CPU and GPU have the same kernels."""
_BITS = {dtype: 1 << number for number, dtype in DATA_TYPES.items()}


@dataclass(frozen=True)
class KernelFacts:
    kernels: dict[str, list[tuple[dict[str, int], list[str]]]] = field(default_factory=dict)
    """By device: each kernel's types, as a bit set for each attribute, and host arguments."""
    constant_inputs: Sequence[str] = ()
    reads_only_shape: bool = False
    resource: str = ""
    """Variable, Stack or TensorArray"""
    access: str = ""
    """Read, Write or ReadWrite"""


@functools.cache
def facts(op_type: str) -> KernelFacts:
    return KernelFacts(**json.loads(table("kernels").get(op_type, "{}")))


def _dtypes(value: Any) -> Sequence[Any]:
    return value if isinstance(value, tuple) else () if value is None else (value,)


def rejected_types(allowed: dict[str, int], attrs: Attributes) -> list[str]:
    return [
        f"{name}={dtype.user_name}"
        for name, bits in allowed.items()
        for dtype in _dtypes(attrs.get(name))
        if isinstance(dtype, types.ScalarType) and not _BITS.get(dtype, 0) & bits
    ]


def host_arguments(op_type: str, attrs: Attributes, device_type: str) -> list[str] | None:
    """Those of the kernel that would run such an op, or None if there is no kernel."""
    kernels = facts(op_type).kernels
    fallbacks = [] if device_type == XLA else kernels.get("DEFAULT", [])
    for allowed, on_host in (*kernels.get(device_type, ()), *fallbacks):
        if not rejected_types(allowed, attrs):
            return on_host
    return None
