"""Each op's family, and its arithmetic: two for a product that is summed, else one an element."""

from __future__ import annotations

import math
from collections.abc import Callable

from tflower.ir.core import Op, Unknown, Value

_LAYER, _POOL, _ARITHMETIC, _ACTIVATION, _DATA, _OTHER = (
    "layer", "pooling", "arithmetic", "activation", "data", "other",
)  # fmt: skip
# Without underscores or capitals, so that a tf op and its builtin share an entry.
_NAMES = {
    _POOL: """avgpool avgpool3d averagepool2d l2pool2d maxpool maxpool2d maxpool3d maxpoolv2 argmax
        argmin cumsum max mean min prod reducemax reducemin reduceprod sum""",
    _ACTIVATION: """elu gelu hardswish leakyrelu logistic logsoftmax prelu relu relu0to1 relu6
        relun1to1 selu sigmoid softmax softplus softsign tanh""",
    _ARITHMETIC: """abs add addn addv2 biasadd ceil clipbyvalue cos div divnonan erf erfc exp expm1
        floor floordiv floormod fusedbatchnorm fusedbatchnormv2 fusedbatchnormv3 l2normalization log
        log1p maximum minimum mul neg pow realdiv reciprocal round rsqrt sign sin sqrt square
        squareddifference sub""",
    _DATA: """batchtospacend broadcastto cast concatenation concatv2 depthtospace dequantize
        expanddims fill gather gathernd gatherv2 identity identityn mirrorpad pack pad padv2
        quantize reshape reversev2 shape slice spacetobatchnd spacetodepth split splitv squeeze
        stridedslice tile transpose unpack""",
}
_FAMILIES = {name: family for family, names in _NAMES.items() for name in names.split()}


def _sizes(value: Value) -> list[int]:
    return [size if isinstance(size, int) else 1 for size in value.shape]


def _count(value: Value) -> int:
    return math.prod(_sizes(value))


def _at_each_place(data: Callable[[Op], Value]) -> Callable[[Op], int]:
    """Every weight is used once at each place in an image, or for each row."""

    def products(op: Op) -> int:
        channels = 1 if str(op.attrs.get("data_format")).startswith("NC") else -1
        sizes = _sizes(data(op)) or [1]
        return _count(op.operands[1]) * math.prod(sizes) // max(sizes[channels], 1)

    return products


def _of_matrices(op: Op) -> int:
    is_flipped = op.attrs.get("transpose_a") or op.attrs.get("adj_x")
    return _count(op.result) * _sizes(op.operands[0])[-2 if is_flipped else -1]


def _of_einsum(op: Op) -> int:
    inputs, _, output = op.attrs["equation"].replace(" ", "").partition("->")
    summed: dict[str, int] = {}
    for labels, x in zip(inputs.split(","), op.operands, strict=True):
        first, _, last = labels.partition("...")
        sizes = _sizes(x)
        pairs = [*zip(first, sizes, strict=False), *zip(last[::-1], sizes[::-1], strict=False)]
        summed |= {label: size for label, size in pairs if label not in output}
    return _count(op.result) * math.prod(summed.values())


def _of_lstm(op: Op) -> int:
    matrices = (x for x in op.operands[1:] if x.constant and x.rank == 2)
    return math.prod(_sizes(op.operands[0])[:-1]) * sum(map(_count, matrices))


_PRODUCTS: dict[str, Callable[[Op], int]] = {
    **dict.fromkeys(
        "conv2d conv3d depthwiseconv2d depthwiseconv2dnative fullyconnected".split(),
        _at_each_place(lambda op: op.result),
    ),
    **dict.fromkeys(
        "conv2dbackpropinput conv3dbackpropinputv2 conv3dtranspose transposeconv".split(),
        _at_each_place(lambda op: op.operands[2]),
    ),
    **dict.fromkeys("batchmatmul batchmatmulv2 batchmatmulv3 matmul".split(), _of_matrices),
    "einsum": _of_einsum,
    "unidirectionalsequencelstm": _of_lstm,
}


def _plain_name(op: Op) -> str:
    return op.name.partition(".")[2].replace("_", "").lower()


def family(op: Op) -> str:
    name = _plain_name(op)
    return _LAYER if name in _PRODUCTS else _FAMILIES.get(name, _OTHER)


def flops(op: Op) -> int | None:
    """An unknown size counts as 1. None if there is no formula, or a rank is unknown."""
    try:
        if (kind := family(op)) == _LAYER:
            return 2 * _PRODUCTS[_plain_name(op)](op)
        if kind == _POOL:
            return _count(op.results[0]) * _window(op) or _count(op.operands[0])
        if kind in (_ARITHMETIC, _ACTIVATION):
            return _count(op.results[0])
    except (Unknown, LookupError, ValueError):
        return None
    return 0 if kind == _DATA else None


def _window(op: Op) -> int:
    """0 for a reduction."""
    if "ksize" in op.attrs:
        return int(math.prod(op.attrs["ksize"]))
    return int(op.attrs.get("filter_height", 0) * op.attrs.get("filter_width", 0))
