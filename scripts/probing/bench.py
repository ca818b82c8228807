"""Turns a case into a module of one op, in one type and shape, with a feed for it."""

import math

import numpy as np

from tflower.backends.tflite import pipeline
from tflower.backends.tflite.builder import LOWERINGS, TflBuilder
from tflower.backends.tflite.fuse.layers import LAYERS, WEIGHTS, bias_of, has_bias
from tflower.backends.tflite.integers import schemes
from tflower.backends.tflite.integers.layers import stored_bias
from tflower.backends.tflite.integers.rules import KERNELS, READERS, RULES
from tflower.dialects.tf_saved_model import named_inputs
from tflower.dialects.tfl import ACTIVATION
from tflower.ir import types
from tflower.ir.core import Block, erase_dead
from tflower.ir.rewrite import Rewriter
from tflower.ir.symbols import new_function, new_module, update_type
from tflower.ir.types import ScalarType, TensorType
from tflower.ops.core.builder import infer_and_fold

_LATER_SIZES = [(), (), (6,), (4, 6), (4, 2, 6), (2, 4, 2, 6), (2, 2, 4, 2, 6)]
HYBRID = "hybrid"
"""Floats, with 8-bit weights."""
_ONE_SIDED = {"arg_max": -1, "max_pool_2d": -1, "reduce_max": -1, "arg_min": 1, "reduce_min": 1}
"""The sign of their data, so that a zero which a kernel takes for an element would win."""
_BITS = {"q8": 8, "qu8": 8, "q16": 16}


class Bench:
    def __init__(self, name, type_name, rank, batch):
        self.name, self.type_name, self.rank = name, type_name, rank
        self.shape = (batch, *_LATER_SIZES[rank]) if rank > 1 else (6,) * rank
        self.bits = _BITS.get(type_name)
        self.dtype = types.f32 if self.bits or type_name == HYBRID else ScalarType(type_name)
        self.rng, self.tf, self._arrays = np.random.default_rng(0), TflBuilder(Block()), {}
        self.subject, self.is_typed, self._layer = None, False, {}

    def input(self, shape=None, dtype=None, constant=False, **kind):
        dtype, shape = dtype or self.dtype, tuple(self.shape if shape is None else shape)
        if self.name not in _ONE_SIDED or dtype in (types.i1, types.ui8):
            return self.given(self._values(shape, dtype, **kind), constant, dtype)
        values = _ONE_SIDED[self.name] * self._values(shape, dtype, positive=True)
        return self.given(values, constant, dtype)

    def _values(self, shape, dtype, positive=False, distinct=False, largest=None):
        if dtype is types.i1:
            return self.rng.random(shape) < 0.6
        if distinct:
            order = self.rng.random(shape).argsort(-1)
            return order if dtype.is_integer else order / 3 - 1
        if dtype.is_float:
            low, high = (0.8, 1.2) if largest else (0.25 if positive else -2, 2)
            return self.rng.uniform(low, high, shape)
        low = 1 if positive or largest or dtype is types.ui8 else -9
        return self.rng.integers(low, (largest or 9) + 1, shape)

    def given(self, values, constant=True, dtype=types.i32):
        array = np.asarray(values).astype(dtype.numpy)
        if constant:
            return self.tf.const(array)
        x = self.tf.block.add_argument(TensorType(array.shape, dtype))
        self._arrays[x] = array
        return x

    def refilled(self, x, pattern):
        array = np.resize(pattern, x.shape).astype(x.dtype.numpy)
        if x.constant is not None:
            return self.tf.const(array)
        self._arrays[x] = array
        return x

    def layer(self, y, **changes):
        """Notes what to change in the builtin once it is lowered."""
        self._layer = changes
        return y

    def scheme(self, type_name, low, high):
        scheme = schemes.covering(float(low), float(high), _BITS[type_name])
        return schemes.with_sign(scheme, type_name != "qu8")

    def retype(self, x, scheme):
        x.type = schemes.typed(x, scheme)

    def finish(self, results, run):
        """The module, the op in question and the feed. `run` gives a float module's results."""
        results = results if isinstance(results, list) else [results]
        self.module, body = new_module(), self.tf.block
        self.function = self.module.body.insert(new_function("main", body, results))
        Rewriter(LOWERINGS, TflBuilder, refine=infer_and_fold).run(body)
        op = self.subject or self._only_op()
        self._change_layer(op, **self._layer)
        if self.type_name == HYBRID:
            op.set_operand(WEIGHTS, self._weights(TflBuilder.preceding(op), op))
            op.attrs |= {"asymmetric_quantize_inputs": True} if "keep_num_dims" in op.attrs else {}
        elif self.bits and not self.is_typed:
            self._quantize(op, run)
        op = self.subject or self._only_op()
        return self._settled(), op, self._feed()

    def _settled(self):
        erase_dead(list(self.function.body)[:-1])
        pipeline.lower_constants(self.module)
        update_type(self.function)
        return self.module

    def _feed(self):
        inputs = named_inputs(self.function).items()
        return {name: schemes.as_stored(self._arrays[x], x) for name, x in inputs}

    def _only_op(self):
        ops = list(self.function.body)[:-1]
        [op] = (op for op in ops if not op.info.constant and op.name != "tfl.no_value")
        if op.name != f"tfl.{self.name}":
            raise ValueError
        return op

    def _change_layer(self, op, bias=True, per_channel=True, computed=False, activation=None):
        self.tf, self._per_channel = TflBuilder.preceding(op), per_channel
        op.attrs |= {ACTIVATION: activation} if activation else {}
        if op.name in LAYERS and bias:
            op.set_operand(LAYERS[op.name].bias, self.input(bias_of(op).shape, constant=True))
        if computed:
            op.set_operand(WEIGHTS, self.input(op.operands[WEIGHTS].shape))

    def _weights(self, tf, op):
        values, axis = op.operands[WEIGHTS].array(), LAYERS[op.name].output_axis
        if self.type_name == "qu8":
            return schemes.constant(tf, values, self.scheme("qu8", -2, 2))
        steps = np.linspace(2, 3, values.shape[axis] if self._per_channel else 1) / 127
        return schemes.constant(tf, values, schemes.symmetric(8, steps, axis))

    def _quantize(self, op, run):
        if (op.name, self.bits) not in KERNELS:
            raise ValueError
        tf, rule = TflBuilder.preceding(op), None if op.name in READERS else RULES[op.name]
        data = range(len(op.operands))[rule.data if rule else slice(1)]
        output = scheme = self.scheme(self.type_name, -2, 2.5)
        if rule and rule.build:
            [y] = run(self._settled(), self._feed()).values()
            output = self.scheme(self.type_name, y.min(), y.max())
        for index in data:
            x = op.operands[index]
            values = self._arrays[x] if x.constant is None else x.array()
            if rule and rule.build:
                is_symmetric = op.name == "tfl.batch_matmul" and x.constant is not None
                low = 0 if values.min() > 0 else -2
                scheme = self.scheme(self.type_name, low, 2 if is_symmetric else 2.5 + index)
            if x.constant is None:
                self.retype(x, scheme)
            else:
                op.set_operand(index, schemes.constant(tf, values, scheme))
        if op.name in LAYERS:
            weights, layer = self._weights(tf, op), LAYERS[op.name]
            if has_bias(op) or self.bits == 16:
                bias = stored_bias(tf, bias_of(op), scheme, weights, layer.output_axis, math.inf)
                op.set_operand(layer.bias, bias)
            op.set_operand(WEIGHTS, weights)
            self.retype(op.result, output)
        elif rule and rule.build:
            op.replace_with([rule.build(tf, op, op.operands[rule.data], output)])
        elif rule:
            for result in (x for x in op.results if x.dtype is types.f32):
                self.retype(result, output)
