"""Random bits. StableHLO leaves their stream open, so they are those of XLA on a CPU."""

from __future__ import annotations

from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value
from tflower.ops.random.philox import PHILOX, THREEFRY
from tflower.ops.stablehlo.rules import Imported, Importer, rule, word

_ALGORITHMS = {"DEFAULT": PHILOX, "PHILOX": PHILOX, "THREE_FRY": THREEFRY}


@rule("rng_bit_generator")
def random_bits(tf: Importer, op: Op, state: Value) -> Imported:
    algorithm, bits = _ALGORITHMS[word(op, "rng_algorithm")], op.results[1]
    if state.dtype is not types.ui64 or bits.dtype.is_float:
        raise Unknown("its state must be uint64, and its bits integers")
    sizes = tf.const(bits.static_shape, types.i32)
    return tf.call("XlaRngBitGenerator", algorithm, state, sizes, dtype=bits.dtype)
