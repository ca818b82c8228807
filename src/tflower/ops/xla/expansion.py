"""What the ops that wrap XLA's own share: StableHLO's import rules, and functions on scalars."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from google.protobuf.message import DecodeError

from tflower.dialects.op_defs import attribute
from tflower.formats import protos
from tflower.ir.attributes import symbols_in
from tflower.ir.core import Op, Region, Value, reachable
from tflower.ir.literals import to_bytes
from tflower.ir.symbols import function_named, referenced_symbols, symbol_table
from tflower.ir.types import Array, Type
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.identity import FORWARDING
from tflower.ops.core.registry import ELEMENT_WISE, Scope

OnArrays: TypeAlias = Callable[..., list[Array]]
_ALSO_ELEMENT_WISE = ("tf.Select", "tf.ZerosLike", "tf.OnesLike")


def dimension_numbers(op: Op, message: str, package: str = "xla.") -> protos.Message:
    try:
        return protos.new(package + message).FromString(
            to_bytes(attribute(op, "dimension_numbers"))
        )
    except DecodeError:
        raise ValueError("its dimension numbers are malformed") from None


def fields_of(numbers: protos.Message) -> dict[str, Any]:
    """StableHLO has the same names for them."""
    return {field.name: getattr(numbers, field.name) for field in numbers.DESCRIPTOR.fields}


def as_stablehlo(
    tf: TfBuilder,
    like: Op | Type,
    name: str,
    /,
    *operands: Value,
    regions: Sequence[Region] = (),
    **attrs: Any,
) -> Sequence[Value]:
    """Builds the tf ops that a StableHLO op is imported as. `like` gives its result types."""
    from tflower.ops.stablehlo.stand_ins import imported

    result_types = [x.type for x in like.results] if isinstance(like, Op) else [like]
    return imported(tf, name, operands, result_types, attrs, regions)


def _function_of(op: Op, key: str) -> tuple[Op, Mapping[str, Op]]:
    module = op
    while module.parent is not None:
        module = module.parent
    symbols = symbol_table(module)
    return function_named(symbols_in(op.attrs[key])[0], op, symbols, 0), symbols


def regions_of(op: Op, *keys: str) -> list[Region]:
    """The functions that these attributes name, as StableHLO would hold them."""
    from tflower.ops.stablehlo.stand_ins import region_of

    return [region_of(*_function_of(op, key)) for key in keys]


def _works_on_arrays(op: Op) -> bool:
    if op.info.constant:
        return op.result.shape == ()
    if op.name == "tf.Bitcast":
        return op.result.dtype.numpy.itemsize == op.operands[0].dtype.numpy.itemsize
    is_plain = op.name in ELEMENT_WISE or op.name in FORWARDING or op.name in _ALSO_ELEMENT_WISE
    return bool(is_plain or op.info.callee or op.info.terminator)


def on_arrays(op: Op, key: str, scope: Scope) -> OnArrays:
    """The function on scalars that an attribute names, applied to each element of arrays."""
    function, symbols = _function_of(op, key)
    run = scope.function_runner(op, function.attrs["sym_name"])
    used = reachable(
        [function], lambda f: [symbols[name] for name in referenced_symbols(f) if name in symbols]
    )
    takes_arrays = all(_works_on_arrays(x) for f in used for inner in f.blocks for x in inner)
    dtypes = [x.dtype.numpy for x in function.body.terminator.operands]

    def apply(*given: Array) -> list[Array]:
        arrays = np.broadcast_arrays(*given)
        shape = arrays[0].shape
        if takes_arrays:
            return list(map(functools.partial(np.broadcast_to, shape=shape), run(arrays)))
        rows = [run([x[(*index, ...)] for x in arrays]) for index in np.ndindex(shape)]
        return [
            np.array([row[i] for row in rows], dtype).reshape(shape)
            for i, dtype in enumerate(dtypes)
        ]

    return apply
