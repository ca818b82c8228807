"""The pass and its options."""

from __future__ import annotations

from tflower.ir.core import Op
from tflower.ir.diagnostics import Diagnostic, Error, error
from tflower.ir.dims import Shape, from_sizes
from tflower.ir.named_passes import named_pass
from tflower.ir.types import TensorType
from tflower.tfcompat.passes.shapes.calls import CALLS
from tflower.tfcompat.passes.shapes.forwarding import FORWARDING
from tflower.tfcompat.passes.shapes.handles import HANDLES
from tflower.tfcompat.passes.shapes.propagation import Propagation
from tflower.tfcompat.passes.shapes.xla import XLA

_HANDLERS = FORWARDING | CALLS | HANDLES | XLA


@named_pass("tf-shape-inference")
def infer_shapes(
    module: Op, *, input_arg_shapes: str = "", max_iterations: int = 10
) -> list[Diagnostic]:
    """Sharpen types through ops, calls, control flow, resources and tensor lists.

    As in TensorFlow, a module whose `tf.versions` names no producer is left as it is.
    """
    shapes = _read_shapes(input_arg_shapes, module)
    if "producer" not in module.attrs.get("tf.versions", {}):
        return []
    state = Propagation(module, _HANDLERS, max_iterations)
    if shapes:
        _specialize_main(state, shapes)
    return state.run()


def _read_shapes(text: str, module: Op) -> list[Shape]:
    """`1,?,3::4` is a shape of rank 3, a scalar and a vector."""
    shapes = []
    for item in text.split(":") if text else ():
        if item == "*":
            raise _refusal(module, "Missing input argument shapes: '*' gives no rank")
        try:
            sizes = [None if size == "?" else int(size) for size in item.split(",") if item]
        except ValueError:
            raise _refusal(module, f"'{item}' in input-arg-shapes is not a shape") from None
        shapes.append(from_sizes(sizes))
    return shapes


def _specialize_main(state: Propagation, shapes: list[Shape]) -> None:
    main = state.function("main")
    if main is None:
        raise _refusal(state.module, "Input shapes provided but no `main` function found.")
    declared = main.attrs["function_type"].inputs
    if len(shapes) != len(declared):
        message = f"input-arg-shapes has {len(shapes)} shapes, but @main takes {len(declared)}"
        raise _refusal(main, message)
    for index, (type, shape) in enumerate(zip(declared, shapes, strict=True)):
        if not (isinstance(type, TensorType) and type.admits(shape)):
            raise _refusal(main, f"argument {index} is a {type}, which cannot be {list(shape)}")
    pairs = zip(declared, shapes, strict=True)
    state.pass_types(main, [type.with_shape(shape) for type, shape in pairs])


def _refusal(op: Op, message: str) -> Error:
    return error("bad-shape", message, op.location)
