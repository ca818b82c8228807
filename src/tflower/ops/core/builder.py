"""Builds tf ops by name, inferring their types and folding them as they are made."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from tflower.dialects.op_defs import Arg, op_def
from tflower.dialects.tf import CONST
from tflower.dialects.tf_types import DATA_TYPES
from tflower.ir import types
from tflower.ir.attributes import Attributes
from tflower.ir.constants import Constant
from tflower.ir.core import Block, Op, Unknown, Value
from tflower.ir.dims import Dim, Shape
from tflower.ir.rewrite import NO_MATCH, Builder, NearMiss, Outcome, Skip
from tflower.ir.types import ScalarType, TensorType
from tflower.ops.core.inference import fold, infer

Size: TypeAlias = int | Value
"""A size known now, or an int32 scalar that holds it at run time."""


class TfBuilder(Builder):
    """`tf.Reshape(x, [rows, -1])` adds a tf.Reshape, and returns its result.

    There is one argument for each input in the op's registry entry. Anything that is not a Value
    becomes a constant of the type that the op expects, and a list that mixes numbers with scalar
    Values is packed. Type attributes that the operands do not imply are keywords: `DstT=f32`.
    """

    def __getattr__(self, name: str) -> Callable[..., Value]:
        def build(*inputs: Any, **attrs: Any) -> Value:
            [result] = self.call(name, *inputs, **attrs)
            return result

        return build

    def const(self, value: ArrayLike | Constant, dtype: ScalarType | None = None) -> Value:
        """Python's ints and floats default to 32 bits."""
        if not isinstance(value, Constant):
            if dtype is None and not isinstance(value, np.ndarray | np.generic):
                array = np.asarray(value)
                dtype = {"i": types.i32, "f": types.f32 if array.size else types.i32}.get(
                    array.dtype.kind
                )
            value = Constant.of(value, dtype)
        return self.create(CONST, (), [value.type], {"value": value}).result

    def rebuild(self, op: Op, *operands: Value, **attrs: Any) -> list[Value]:
        """An op like `op`, on other operands or with other attributes."""
        unranked = [TensorType(None, result.tensor_type.element) for result in op.results]
        return self._finish(self.create(op.name, operands, unranked, op.attrs | attrs))

    def retyped(
        self, op: Op, operands: Sequence[Value], dtypes: Mapping[ScalarType, ScalarType]
    ) -> list[Value]:
        """An op like `op`, on operands whose types have changed as `dtypes` says."""
        results = [
            TensorType(x.tensor_type.shape, dtypes[x.dtype]) if x.dtype in dtypes else x.type
            for x in op.results
        ]
        attrs = {
            k: dtypes.get(x, x) if isinstance(x, ScalarType) else x for k, x in op.attrs.items()
        }
        return self.create(op.name, operands, results, attrs).results

    def cast_like(self, values: Sequence[Value], op: Op) -> list[Value]:
        """To the types of the op's results."""
        return [self.cast(new, old.dtype) for new, old in zip(values, op.results, strict=True)]

    def inline(self, block: Block, arguments: Sequence[Value] = ()) -> list[Value]:
        """Copies a block's ops here, folding as it goes, and returns what the block yields."""
        mapping = dict(zip(block.arguments, arguments, strict=True))
        for op in block:
            if op is not block.terminator:
                copy = self.insert(op.clone(mapping))
                results = copy.results if copy.info.constant else self._finish(copy)
                mapping.update(zip(op.results, results, strict=True))
        return [mapping.get(value, value) for value in block.terminator.operands]

    def cast(self, x: Value, dtype: ScalarType) -> Value:
        return x if x.dtype is dtype else self.Cast(x, DstT=dtype)

    def size(self, x: Value, axis: int) -> Size:
        size = x.shape[axis]
        return size if isinstance(size, int) else self.GatherV2(self.Shape(x), axis % x.rank, 0)

    def sizes(self, x: Value) -> list[Size]:
        return [self.size(x, axis) for axis in range(x.rank)]

    def product(self, sizes: Sequence[Size]) -> Size:
        known: Size = int(np.prod([size for size in sizes if isinstance(size, int)]))
        for size in (size for size in sizes if isinstance(size, Value)):
            known = size if known == 1 else self.Mul(size, known)
        return known

    def reshape(self, x: Value, shape: Shape) -> Value:
        """To a shape that needs no arithmetic at run time: all but one of its sizes are known."""
        return x if x.has_rank and x.shape == shape else self.Reshape(x, reshape_target(shape))

    def call(self, name: str, /, *inputs: Any, **attrs: Any) -> list[Value]:
        """For an op with any number of results: `tf.call("Split", axis, x, num_split=2)`."""
        definition = op_def(name)
        assert definition is not None, f"TensorFlow has no op {name}"
        attrs = {
            key: tuple(value) if isinstance(value, list) else value for key, value in attrs.items()
        }
        groups = [
            list(given) if arg.length_attr else [given]
            for arg, given in zip(definition.inputs, inputs, strict=True)
        ]
        for arg, group in zip(definition.inputs, groups, strict=True):
            for value in (item for given in group for item in _values_in(given)):
                attrs.setdefault(arg.type_attr, value.dtype)
        operands = []
        for arg, group in zip(definition.inputs, groups, strict=True):
            group = [self._operand(given, arg, attrs) for given in group]
            operands += group
            attrs[arg.number_attr], attrs[arg.type_list_attr] = (
                len(group),
                tuple(x.dtype for x in group),
            )
        attrs = definition.defaults | attrs
        result_types = [TensorType(None, dtype) for dtype in definition.output_dtypes(attrs)]
        kept = {key: value for key, value in attrs.items() if key and key not in definition.derived}
        return self._finish(self.create(f"tf.{name}", operands, result_types, kept))

    def _operand(self, given: Any, arg: Arg, attrs: Attributes) -> Value:
        if isinstance(given, Value):
            return given
        if _values_in(given):
            value = self.Pack([self._operand(item, arg, attrs) for item in given])
        elif arg.type:
            value = self.const(given, DATA_TYPES[arg.type])
        else:
            value = self.const(given, attrs.get(arg.type_attr) if arg.type_attr else None)
        attrs.setdefault(arg.type_attr, value.dtype)
        return value

    def _finish(self, op: Op) -> list[Value]:
        folded = infer_and_fold(self, op)
        if isinstance(folded, Skip):
            return op.results
        op.erase()
        return folded


def reshape_target(shape: Sequence[Dim]) -> list[int]:
    sizes = [size if isinstance(size, int) else -1 for size in shape]
    if sizes.count(-1) > (0 not in sizes):
        raise Unknown("more than one size of a shape is unknown")
    return sizes


def simplest(size: Value) -> Size:
    return size if size.constant is None else int(size.item())


def _values_in(given: Any) -> list[Value]:
    if isinstance(given, list | tuple):
        return [value for item in given for value in _values_in(item)]
    return [given] if isinstance(given, Value) else []


def infer_and_fold(tf: TfBuilder, op: Op) -> list[Value] | Skip:
    infer(op)
    constants = fold(op)
    return NO_MATCH if constants is None else [tf.const(constant) for constant in constants]


__all__ = ["NO_MATCH", "NearMiss", "Outcome", "Size", "Skip", "TfBuilder", "infer_and_fold"]
