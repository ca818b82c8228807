"""The custom calls that tflower itself traces some of Keras's layers as.

Where a result has unknown sizes, JAX adds its shape as a last operand.
"""

from __future__ import annotations

from tflower.ir.core import Op, Value
from tflower.ops.stablehlo.rules import Imported, Importer, rule
from tflower.ops.stablehlo.sizes import entries

_RESIZES = {"tflower.nearest": "ResizeNearestNeighbor", "tflower.bilinear": "ResizeBilinear"}


@rule("tflower.lookup")
def lookup(tf: Importer, op: Op, table: Value, ids: Value, *shape: Value) -> Imported:
    return tf.GatherV2(table, ids, 0)


@rule(*_RESIZES)
def resize(tf: Importer, op: Op, x: Value, *shape: Value) -> Imported:
    sizes = entries(tf, shape[0]) if shape else op.result.static_shape
    return tf.call(_RESIZES[op.name], x, list(sizes[1:3]), half_pixel_centers=True)


@rule("tflower.mean_of_pixels")
def mean_of_pixels(tf: Importer, op: Op, x: Value, *shape: Value) -> Imported:
    return tf.Mean(x, [1, 2], keep_dims=op.result.rank == x.rank)
