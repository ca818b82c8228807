"""Records tests/fixtures/stablehlo_builtins.tar.xz: JAX programs as .tflite files of StableHLO ops.

TensorFlow's converter writes each file. LiteRT has no kernel for most of their ops, so JAX gives
the results. Run it with TensorFlow and JAX installed.
"""

import io
import tarfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import tensorflow as tf
from jax import lax
from jax.experimental import jax2tf

ARCHIVE = Path(__file__).resolve().parent.parent / "tests/fixtures/stablehlo_builtins.tar.xz"
RANDOM = np.random.RandomState(0)


def floats(*shape):
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


FILTERS, WEIGHTS = floats(4, 1, 3, 2), floats(2, 4, 5)


def arithmetic(x, n):
    size = jnp.abs(x) + 0.5
    smooth = jnp.cos(x) - jnp.exp(-x) * jnp.log(size) / lax.rsqrt(size) + jnp.tanh(x)
    rough = lax.clamp(-0.5, x, 0.25) + jnp.floor(3 * x) + lax.rem(x, 0.3) + jnp.cbrt(x)
    mask = (x > 0) & (n <= 2) | (n == -3)
    whole = lax.div(n, 2) + lax.shift_left(n, 3) + jnp.minimum(n, 1) + (4 * x).astype(jnp.int32)
    return smooth + size**x, lax.select(mask, rough, jnp.maximum(x, 0)), whole


def layers(x):
    y = lax.conv_general_dilated(x, FILTERS, (2, 1), ((1, 0), (1, 1)), (1, 1), (1, 2), None, 2)
    y = lax.reduce_window(y, -jnp.inf, lax.max, (1, 1, 2, 2), (1, 1, 1, 2), "SAME")
    return (jax.nn.softmax(jnp.einsum("bchw,bcd->bhwd", y, WEIGHTS)),)


def layout(x, n):
    rows = lax.dynamic_slice(x, (n[0, 0], n[0, 1]), (2, 2))
    moved = lax.dynamic_update_slice(x, rows, (n[1, 0], 0))
    joined = jnp.concatenate([moved.T[::2], jnp.arange(3.0)[None]]).reshape(-1)
    return joined, jnp.pad(x, ((1, 0), (0, 2))), x[n[2]], x.at[n[2]].add(1.0)


def ordering(x, n):
    keys, values = lax.sort((n, x), num_keys=1)
    return keys, values, jnp.argmax(x, 1), x.sum(0), (x > 0).any(1)


def control(x, n):
    def step(state):
        low, high, y = state
        return low + low, high + low, jnp.tanh(y) + y

    start = n[0, 0], n[1, 0], x
    y = lax.while_loop(lambda state: state[0] * state[0] < state[1], step, start)[2]
    return (lax.switch(n[0, 1], [jnp.cos, jnp.abs, lambda z: z * x], y),)


def lost_constants(x, n):
    """The converter writes this loop without its 1 and its 3."""
    return (lax.fori_loop(n[0, 0], 3, lambda _, y: jnp.tanh(y), x),)


PAIR = floats(3, 4), np.int32([[1, 2, -3, 2], [9, 0, 5, -1], [2, 0, 2, 1]])
PROGRAMS = {
    arithmetic: PAIR,
    layers: (floats(2, 2, 7, 6),),
    layout: PAIR,
    ordering: PAIR,
    control: PAIR,
    lost_constants: PAIR,
}


def converted(program, feed):
    owner, inner = tf.Module(), jax2tf.convert(program, with_gradient=False)
    specs = [tf.TensorSpec(x.shape, x.dtype, name) for name, x in feed.items()]
    owner.call = tf.function(
        lambda *xs: {f"y{i}": y for i, y in enumerate(inner(*xs))}, input_signature=specs
    )
    function = owner.call.get_concrete_function()
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function], owner)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.EXPERIMENTAL_STABLEHLO_OPS]
    return converter.convert()


if __name__ == "__main__":
    with tarfile.open(ARCHIVE, "w:xz") as archive:
        for program, inputs in PROGRAMS.items():
            feed = {f"x{i}": x for i, x in enumerate(inputs)}
            results = {f"y{i}": y for i, y in enumerate(jax.jit(program)(*inputs))}
            np.savez(arrays := io.BytesIO(), **feed, **results)
            for suffix, data in (("tflite", converted(program, feed)), ("npz", arrays.getvalue())):
                member = tarfile.TarInfo(f"stablehlo_{program.__name__}.{suffix}")
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
