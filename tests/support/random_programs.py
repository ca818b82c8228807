"""Random graphs that also branch, loop, compare, round and index, to be judged by verification.

These steps jump where their input crosses a threshold. So no fixed tolerance can judge them, and
they show whether verification tells a fault from rounding.
"""

import numpy as np

from tests.support import random_graphs as graphs
from tests.support.random_graphs import Generator, LiteralBuilder
from tflower.dialects.tf import IF, WHILE, YIELD
from tflower.ir import types
from tflower.ir.core import Block, Op, Region, Value
from tflower.ir.locations import node_location
from tflower.ir.types import TensorType

_DEEPEST = 2
_HAS_AXES = range(1, 6)
STEPS = list(graphs.STEPS)


def random_program(seed):
    """A module with one function, and arrays that it takes."""
    return ProgramGenerator(seed).module()


def step(weight, ranks=range(6)):
    return graphs.step(weight, ranks, STEPS)


class ProgramGenerator(Generator):
    steps, most_steps = STEPS, 5

    def __init__(self, seed):
        super().__init__(seed)
        self.body, self.depth = self.tf.block, 0
        self.is_flexible = self.chance(0.4)
        """It avoids tying the graph to the sizes that it is grown with, so that others run too."""

    def pick(self, *options):
        is_size = len(options) == 2 and type(options[0]) is int and isinstance(options[1], Value)
        return options[1] if is_size and self.is_flexible else super().pick(*options)

    def constant_for(self, x):
        if self.is_flexible:
            return self.floats(*self.pick((), x.static_shape[-1:]))
        return super().constant_for(x)

    def unknown_share(self):
        return self.pick(0.5, 1) if self.is_flexible else super().unknown_share()

    def fed(self, array):
        self.feeds[f"input_{len(self.feeds)}"] = np.asarray(array)
        return self.body.add_argument(TensorType(array.shape, types.ScalarType.of(array.dtype)))

    def compared(self, x, other):
        tf = self.tf
        return self.pick(tf.Less, tf.LessEqual, tf.Greater, tf.GreaterEqual)(x, other)

    def threshold(self):
        return self.pick(0.0, 0.0, 0.5, 1.0, -1.0, 3.0, 100.0)

    def count(self, x):
        """An integer that is fixed, given, or a size."""
        ways = [lambda: self.tf.const(self.pick(0, 1, 2, 3)), lambda: self.fed(np.int32(0))]
        ways += [lambda: self.size(x, self.random.randrange(x.rank))] * bool(x.rank)
        return self.pick(*ways)()

    def predicate(self, x):
        tf, axes = self.tf, list(range(x.rank))
        ways = (
            lambda: self.compared(self.pick(tf.Mean, tf.Max, tf.Sum)(x, axes), self.threshold()),
            lambda: self.pick(tf.Any, tf.All)(self.compared(x, self.threshold()), axes),
            lambda: self.compared(self.count(x), self.pick(1, 2, 5, 20)),
            lambda: self.fed(np.True_),
        )
        return self.pick(*ways)()

    def region(self, like, build):
        """`build` takes arguments that are like these values, and returns what to yield."""
        outer, block = (self.tf, self.tensors, self.depth), Block(x.type for x in like)
        self.tf, self.tensors, self.depth = LiteralBuilder(block), [*self.tensors], self.depth + 1
        block.insert(Op(YIELD, build(*block.arguments)))
        self.tf, self.tensors, self.depth = outer
        return Region(block)

    def shaped_like(self, x):
        """After a step or two that keep the sizes which x has now. They may not keep others."""
        for _ in range(self.pick(1, 1, 2)):
            before = len(self.tf.created)
            if (y := self.grown(x)).shape == x.shape:
                x = y
                continue
            for op in reversed(self.tf.created[before:]):
                op.erase()
            del self.tf.created[before:]
            x = graphs.activation(self, self.tf, x)
        return x

    def forget_shapes(self):
        super().forget_shapes()
        for number, op in enumerate(self.body.walk()):
            kind = op.name.removeprefix("tf.")
            op.location = node_location(kind, f"{kind}_{number}", "")
            for x in (x for region in op.regions for x in region.blocks[0].arguments):
                x.type = TensorType(None, x.dtype)


@step(16)
def branch(g, tf, x):
    if g.depth == _DEEPEST:
        return x
    sides = [g.region([], lambda: [g.tf.Identity(g.shaped_like(x))]) for _ in range(2)]
    return tf.create(IF, [g.predicate(x)], [x.type], {"is_stateless": True}, sides).result


@step(12)
def loop(g, tf, x):
    if g.depth == _DEEPEST:
        return x
    start, limit = [tf.const(g.pick(0, 0, 1)), x], tf.Minimum(g.count(x), g.pick(2, 3, 4))

    def goes_on(index, y):
        is_early = g.tf.Less(index, limit)
        return [g.tf.LogicalAnd(is_early, g.predicate(y)) if g.chance(0.3) else is_early]

    def body(index, y):
        y = g.tf.AddV2(y, g.tf.Cast(index, DstT=types.f32)) if g.chance(0.3) else y
        return [g.tf.AddV2(index, g.pick(1, 1, 2)), g.tf.Identity(g.shaped_like(y))]

    regions = [g.region(start, goes_on), g.region(start, body)]
    attrs = {"is_stateless": True}
    return tf.create(WHILE, start, [y.type for y in start], attrs, regions).results[1]


@step(8)
def selection(g, tf, x):
    chosen = g.compared(x, g.threshold() if g.chance(0.7) else g.alike(x))
    ways = (
        lambda: tf.SelectV2(chosen, x, g.pick(0.0, -1e9, g.alike(x))),
        lambda: tf.Mul(x, tf.Cast(chosen, DstT=types.f32)),
        lambda: tf.SelectV2(tf.Equal(x, 0), 1, x),
    )
    return g.pick(*ways)()


@step(6)
def rounding(g, tf, x):
    if g.chance(0.6):
        return g.pick(tf.Floor, tf.Ceil, tf.Round, tf.Sign)(x)
    whole = tf.Cast(x, DstT=g.pick(types.i32, types.i64))
    divide = g.pick(tf.FloorDiv, tf.FloorMod, tf.TruncateDiv, tf.Maximum, tf.Mul)
    return tf.Cast(divide(whole, g.pick(2, 3, -2)), DstT=types.f32)


@step(6, _HAS_AXES)
def ranking(g, tf, x):
    axis, last = g.random.randrange(x.rank), x.size_of(-1)
    best = g.pick(tf.ArgMax, tf.ArgMin)
    ways = (
        lambda: tf.Cast(best(x, axis, output_type=types.i32), DstT=types.f32),
        lambda: tf.Mul(x, tf.OneHot(best(x, -1), last, 1.0, 0.0)),
        lambda: tf.call("TopKV2", x, g.random.randint(1, last))[0],
    )
    return g.pick(*ways)()


@step(4, _HAS_AXES)
def lookup(g, tf, x):
    indices = g.fed(np.zeros(g.pick((), (3,)), g.pick(np.int32, np.int64)))
    return tf.GatherV2(x, indices, g.random.randrange(x.rank))


@step(8, _HAS_AXES)
def normalization(g, tf, x):
    axis = g.pick(-1, -1, g.random.randrange(x.rank))

    def standardized():
        centred = tf.Sub(x, tf.Mean(x, axis, keep_dims=True))
        variance = tf.Mean(tf.Square(centred), axis, keep_dims=True)
        return tf.Mul(centred, tf.Rsqrt(tf.AddV2(variance, g.pick(1e-3, 1e-5))))

    ways = (
        standardized,
        lambda: g.pick(tf.Softmax, tf.LogSoftmax, tf.Softplus)(x),
        lambda: tf.Mul(x, tf.Rsqrt(tf.Maximum(tf.Sum(tf.Square(x), axis, keep_dims=True), 1e-12))),
        lambda: tf.Cumsum(x, axis, exclusive=g.chance(0.3), reverse=g.chance(0.3)),
        lambda: tf.RealDiv(x, tf.Cast(g.size(x, axis % x.rank), DstT=types.f32)),
    )
    return g.pick(*ways)()
