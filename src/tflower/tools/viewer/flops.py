"""Each op's family, and its arithmetic: two for a product that is summed, else one an element."""

from __future__ import annotations

import math
from collections.abc import Callable

from tflower.analysis.arithmetic import is_layer, plain_name, pooled_elements, products
from tflower.backends.tflite.builtins import is_element_wise
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.types import TensorType

_LAYER, _POOL, _ARITHMETIC, _ACTIVATION, _DATA, _OTHER = (
    "layer", "pooling", "arithmetic", "activation", "data", "other",
)  # fmt: skip
_NAMES = {
    _POOL: """avgpool avgpool3d averagepool2d l2pool2d maxpool maxpool2d maxpool3d maxpoolv2 argmax
        argmin cumsum max mean min prod reducemax reducemin reduceprod sum""",
    _ACTIVATION: """elu gelu hardswish leakyrelu logistic logsoftmax prelu relu relu0to1 relu6
        relun1to1 relux selu sigmoid softmax softplus softsign tanh""",
    _ARITHMETIC: """add addn batchnorm batchnormex batchnormv2 batchnormv3 biasadd clipbyvalue
        batchnormwithglobalnormalization instancenorm l2normalization mul""",
    _DATA: """batchtospacend broadcastto cast concat concatenation concatv2 depthtospace
        dequantize expanddims fill gather gathernd gatherv2 identity identityn mirrorpad pack pad
        padv2 quantize quantizev2 requantize reshape reversev2 shape slice spacetobatchnd
        spacetodepth split splitv squeeze stridedslice tile transpose unpack""",
}
_FAMILIES = {name: family for family, names in _NAMES.items() for name in names.split()}


def family(op: Op) -> str:
    if is_layer(op):
        return _LAYER
    return _FAMILIES.get(plain_name(op.name), _ARITHMETIC if is_element_wise(op) else _OTHER)


def flops(op: Op, type_of: Callable[[Value], TensorType]) -> int | None:
    """An unknown size counts as 1. None if there is no formula, or a rank is unknown."""

    def sizes(x: Value) -> list[int]:
        if (shape := type_of(x).shape) is None:
            raise Unknown
        return [size if isinstance(size, int) else 1 for size in shape]

    try:
        if (kind := family(op)) == _LAYER:
            return 2 * products(op, sizes)
        if kind == _POOL:
            return pooled_elements(op, sizes) or math.prod(sizes(op.operands[0]))
        if kind in (_ARITHMETIC, _ACTIVATION):
            return math.prod(sizes(op.results[0]))
    except (Unknown, LookupError, ValueError):
        return None
    return 0 if kind == _DATA else None
