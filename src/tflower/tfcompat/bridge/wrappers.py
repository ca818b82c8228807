"""Edits of tf_device.cluster and tf_device.launch ops that only the bridge makes."""

from __future__ import annotations

from collections.abc import Sequence

from tflower.dialects.tf_device import DEVICE_RETURN
from tflower.ir.attributes import Attributes
from tflower.ir.core import Block, Op, Region, Value
from tflower.ir.rewrite import Builder, enclose


def wrap_one(op: Op, name: str, attrs: Attributes) -> Op:
    """Moves an op into a cluster or launch that returns all of its results, used or not."""
    result_types = [result.type for result in op.results]
    wrapper = Builder.preceding(op).create(name, (), result_types, attrs, [Region(Block())])
    return enclose(op, wrapper, DEVICE_RETURN)


def set_results(wrapper: Op, values: Sequence[Value]) -> None:
    """Makes a cluster or launch return `values`. An old result that is left out has no use."""
    old = list(zip(wrapper.body.terminator.operands, wrapper.results, strict=True))
    wrapper.body.terminator.set_operands(values)
    wrapper.results = [Value(value.type, wrapper, index) for index, value in enumerate(values)]
    result_for = dict(zip(reversed(values), reversed(wrapper.results), strict=True))
    for value, result in old:
        if result.uses:
            result_for[value].type = result.type
            result.replace_uses(result_for[value])
