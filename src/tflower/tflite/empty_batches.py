"""Lets image layers run on no images, as they must when a detector has found nothing.

On an empty batch, XNNPACK leaves the height and width of a layer's result uninitialized. So where
the data decide the number of images, one more goes through the layers and is dropped after them.
"""

from __future__ import annotations

from tflower.ir.core import Block, Op, Value
from tflower.ir.dims import Dim, Symbol
from tflower.ir.rewrite import Outcome, Rewriter, RuleSet, Skip
from tflower.ir.symbols import entry_functions
from tflower.tflite.builder import TflBuilder

_LAYERS = "conv_2d depthwise_conv_2d max_pool_2d average_pool_2d space_to_depth depth_to_space"
_ACTIVATIONS = "elu gelu hard_swish leaky_relu logistic prelu relu relu6 tanh"


def guard_empty_batches(module: Op) -> None:
    for function in entry_functions(module):
        Rewriter(_SpareImages(function).rules, TflBuilder).run(function.body)


def input_sizes(block: Block) -> set[Symbol]:
    """The unknown sizes that the caller gives, as against those that the data decide."""
    sizes = (size for x in block.arguments if x.has_rank for size in x.shape)
    return {size for size in sizes if isinstance(size, Symbol)}


class _SpareImages:
    def __init__(self, function: Op) -> None:
        self._given = input_sizes(function.body)
        self._longer: set[Value] = set()
        """The tensors that have the spare image."""
        self.rules: RuleSet[TflBuilder] = RuleSet()
        self.rules.on(*(f"tfl.{name}" for name in _LAYERS.split()))(self._guard_layer)
        self.rules.on(*(f"tfl.{name}" for name in _ACTIVATIONS.split()))(self._follow_layer)

    def _is_from_data(self, size: Dim) -> bool:
        return isinstance(size, Symbol) and not any(size % given == 0 for given in self._given)

    def _before_dropping(self, x: Value) -> Value | None:
        drop = x.producer("tfl.strided_slice")
        return drop.operands[0] if drop and drop.operands[0] in self._longer else None

    def _guard_layer(self, tf: TflBuilder, op: Op) -> Outcome:
        x = op.operands[0]
        if x in self._longer or not self._is_from_data(x.shape[0]):
            return Skip("")
        if (longer := self._before_dropping(x)) is None:
            type = x.tensor_type.with_shape((x.shape[0] + 1, *x.shape[1:]))
            longer = tf.tfl("pad", x, tf.const([[0, 1], [0, 0], [0, 0], [0, 0]]), like=type)
        return self._with_spare(tf, op, longer)

    def _follow_layer(self, tf: TflBuilder, op: Op) -> Outcome:
        """Spares the copies on each side of an activation between two layers."""
        longer = self._before_dropping(op.operands[0])
        if longer is None or any(slope.rank > 3 for slope in op.operands[1:]):
            return Skip("")
        return self._with_spare(tf, op, longer)

    def _with_spare(self, tf: TflBuilder, op: Op, longer: Value) -> Value:
        type = op.result.tensor_type.with_shape((longer.shape[0], *op.result.shape[1:]))
        result = tf.revised(op, {0: longer}, type)
        self._longer |= {longer, result}
        return tf.tfl(
            "strided_slice",
            *(result, tf.const([0, 0, 0, 0]), tf.const([-1, 0, 0, 0]), tf.const([1, 1, 1, 1])),
            like=op.result,
            end_mask=0b1110,
            **dict.fromkeys(
                ["begin_mask", "shrink_axis_mask", "ellipsis_mask", "new_axis_mask"], 0
            ),
            offset=False,
        )
