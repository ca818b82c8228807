"""`-tfl-tac-filter`, with the made-up filters that TensorFlow's pass has built in for its test."""

from __future__ import annotations

from tflower.devices.partition.filters import (
    INCLUDE_FUNCTIONS,
    SKIP_FUNCTIONS,
    SKIP_OPS,
    Filter,
    apply_filters,
)
from tflower.ir.core import Op
from tflower.ir.diagnostics import Diagnostic
from tflower.ir.named_passes import named_pass

_TEST_SETTING = [
    Filter(SKIP_FUNCTIONS, "^testFunction"),
    Filter(INCLUDE_FUNCTIONS, "testFunctionInclude"),
    Filter(SKIP_OPS, "^test_op"),
]


@named_pass("tfl-tac-filter")
def filter_targets(
    module: Op,
    *,
    skip_functions: tuple[str, ...] = (),
    include_functions: tuple[str, ...] = (),
    skip_ops: tuple[str, ...] = (),
    skip_ops_except: str = "",
    use_test_setting: bool = False,
) -> list[Diagnostic]:
    """Mark the functions and ops whose names match, so that they are given no device."""
    filters = [
        *(Filter(SKIP_FUNCTIONS, pattern) for pattern in skip_functions),
        *(Filter(INCLUDE_FUNCTIONS, pattern) for pattern in include_functions),
        *(Filter(SKIP_OPS, pattern) for pattern in skip_ops),
        *([Filter(SKIP_OPS, skip_ops_except, is_inverted=True)] if skip_ops_except else []),
    ]
    return list(apply_filters(module, _TEST_SETTING if use_test_setting else filters))
