"""Ops that build or replace the main diagonals of matrices. Other bands are decomposed."""

from __future__ import annotations

from tflower.backends.tflite.builder import LOWERINGS, TflBuilder
from tflower.backends.tflite.builtins import declare
from tflower.ir.core import Op
from tflower.ir.rewrite import NO_MATCH, Outcome
from tflower.ops.array.diagonals import BUILDERS, SETTERS

declare("matrix_diag", "f32 i8 ui8 i16 i32 i64")
declare("matrix_set_diag", "f32 i8 ui8 i16 i32 i64")


@LOWERINGS.on(*BUILDERS)
def lower_build(tf: TflBuilder, op: Op) -> Outcome:
    diagonal, *rest = op.operands
    if rest and [x.filled_with() for x in rest] != [0, -1, -1, 0]:
        return NO_MATCH
    return tf.tfl("matrix_diag", diagonal, like=op.result)


@LOWERINGS.on(*SETTERS)
def lower_replace(tf: TflBuilder, op: Op) -> Outcome:
    x, diagonal, *k = op.operands
    if k and k[0].filled_with() != 0:
        return NO_MATCH
    return tf.tfl("matrix_set_diag", x, diagonal, like=op.result)
