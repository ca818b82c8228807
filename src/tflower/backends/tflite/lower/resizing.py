"""Image resizing."""

from __future__ import annotations

from tflower.backends.tflite.builder import LOWERINGS, TflBuilder
from tflower.backends.tflite.builtins import declare, sets
from tflower.dialects.op_defs import attribute
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome

declare(
    "resize_bilinear", "f32", options="ResizeBilinear", features={3: sets("half_pixel_centers")}
)
declare(
    "resize_nearest_neighbor",
    "f32 ui8 i8:2 i16:4",
    options="ResizeNearestNeighbor",
    features={3: sets("half_pixel_centers", "align_corners")},
)


@LOWERINGS.on("tf.ResizeBilinear", "tf.ResizeNearestNeighbor")
def lower_resize(tf: TflBuilder, op: Op) -> Outcome:
    images, size = op.operands
    name = "resize_bilinear" if op.name == "tf.ResizeBilinear" else "resize_nearest_neighbor"
    attrs = {name: attribute(op, name) for name in ("align_corners", "half_pixel_centers")}
    return tf.tfl(name, tf.cast(images, op.result.dtype), size, like=op.result, **attrs)
