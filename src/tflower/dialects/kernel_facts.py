"""Which kernels TensorFlow and XLA have, read an op at a time from a generated table."""

from __future__ import annotations

import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass, field

from tflower.dialects.op_defs import table

XLA = "XLA"
"""Stands for a device. XLA's back ends for CPU and GPU have the same kernels."""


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
