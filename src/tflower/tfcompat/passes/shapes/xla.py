"""XLA ops that run functions or hold modules, and the checks that XLA makes of a convolution."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from tflower.dialects.op_defs import attribute
from tflower.dialects.tf import CONST
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import Error
from tflower.ir.symbols import MODULE
from tflower.ir.text.parser import parse
from tflower.ir.verifier import verify
from tflower.ops.xla.expansion import dimension_numbers
from tflower.tfcompat.passes.shapes.calls import named_function
from tflower.tfcompat.passes.shapes.propagation import Handler, Propagation

_SCALAR_FUNCTIONS = {
    "tf.XlaReduce": ("reducer",),
    "tf.XlaReduceWindow": ("computation",),
    "tf.XlaScatter": ("update_computation",),
    "tf.XlaSelectAndScatter": ("select", "scatter"),
    "tf.XlaVariadicReduce": ("reducer",),
    "tf.XlaVariadicReduceV2": ("reducer",),
    "tf.XlaVariadicSort": ("comparator",),
}


def _with_scalar_functions(state: Propagation, op: Op) -> None:
    for name in _SCALAR_FUNCTIONS[op.name]:
        function = named_function(state, op, name)
        if function and all(user.name in _SCALAR_FUNCTIONS for user in state.users(function)):
            declared = function.attrs["function_type"].inputs
            state.pass_types(function, [type.with_shape(()) for type in declared])
    state.apply_rule(op)


def _host_compute(state: Propagation, op: Op) -> None:
    """The function that describes the host's side gets the constants that the device sends."""
    state.apply_rule(op)
    function = named_function(state, op, "shape_inference_graph")
    if function is None or len(state.users(function)) > 1:
        return
    state.pass_types(function, [value.type for value in op.operands])
    receiver = next((x for x in function.walk() if x.name == "tf._XlaRecvAtHost"), None)
    if receiver is not None:
        first = function.body.first
        for sent, received in zip(op.operands, receiver.results, strict=False):
            if received.uses and (constant := sent.producer(CONST)):
                received.replace_uses(function.body.insert(constant.clone({}), first).result)
                state.invalidate(function)


def _host_module(state: Propagation, op: Op) -> None:
    """Its results are those of the function `host_func` in the module that it holds as text."""
    if text := op.attrs.get("host_mlir_module"):
        with contextlib.suppress(Error):
            verify(module := parse(text))
            inner = Propagation(module, state.handlers, state.max_iterations)
            if module.name == MODULE and (function := inner.function("host_func")):
                inner.pass_types(function, [value.type for value in op.operands])
                inner.run()
                types = function.attrs["function_type"].results
                for result, type in zip(op.results, types, strict=False):
                    state.refine(result, type)


def _convolution(state: Propagation, op: Op) -> None:
    x, weights, *_, groups = (state.stand_in(value) for value in op.operands)
    if x.is_static and weights.is_static:
        with contextlib.suppress(ValueError, IndexError):
            for message in _convolution_faults(op, x, weights, groups):
                state.report(op, message)
                return
    state.apply_rule(op)


def _convolution_faults(op: Op, x: Value, weights: Value, groups: Value) -> Iterator[str]:
    for noun, value in (("input", x), ("kernel", weights)):
        if value.rank <= 2:
            subject = f"{noun} tensor argument"
            yield (
                f"{subject} is {value.rank} which is invalid, "
                f"since {subject} must has a rank greater than 2."
            )
    if x.rank != weights.rank:
        yield "both input tensor and kernel tensor must have same number of dimensions."
    axes = dimension_numbers(op, "ConvolutionDimensionNumbers")
    spatial = (axes.input_spatial_dimensions, axes.kernel_spatial_dimensions)
    if any(len(found) != len(axes.output_spatial_dimensions) for found in spatial):
        yield "has different numbers of spatial axes for its input, kernel and result"
    if groups.constant is None:
        return
    count, batches = groups.item(), attribute(op, "batch_group_count")
    for name, number in (("feature_group_count", count), ("batch_group_count", batches)):
        if number <= 0:
            yield f"{name} must be a positive number, got {number}"
    if count > 1 and batches > 1:
        yield "cannot have both feature groups and batch groups"
    channels = x.size_of(axes.input_feature_dimension)
    inputs = weights.size_of(axes.kernel_input_feature_dimension)
    outputs = weights.size_of(axes.kernel_output_feature_dimension)
    if inputs * count != channels:
        yield (
            f"Expected the size of kernel_input_features (value {inputs}) in rhs times "
            f"feature_group_count (value {count}) in lhs should equal the size of the z dimension "
            f"(value {channels}) in lhs."
        )
    if outputs % count:
        yield (
            f"Expected output feature dimension (value {outputs}) to be divisible by "
            f"feature_group_count (value {count})."
        )
    if outputs % batches or x.size_of(axes.input_batch_dimension) % batches:
        yield f"needs a batch and output features that divide into {batches} batch groups"


XLA: dict[str, Handler] = {
    **dict.fromkeys(_SCALAR_FUNCTIONS, _with_scalar_functions),
    "tf.XlaHostCompute": _host_compute,
    "tf._XlaHostComputeMlir": _host_module,
    "tf.XlaConvV2": _convolution,
}
