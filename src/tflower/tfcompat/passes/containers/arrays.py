"""`-tf-tensor-array-ops-decomposition`: an array, and each of its gradients, becomes a variable."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape
from tflower.ir.named_passes import named_pass
from tflower.ir.types import TensorType
from tflower.tfcompat.passes.containers.buffers import BufferBuilder, buffer_type, new_buffer
from tflower.tfcompat.passes.containers.decomposer import Container, Decomposer

_GRADIENT, _WRITE = "tf.TensorArrayGradV3", "tf.TensorArrayWriteV3"
_Path = tuple[str, ...]
"""A gradient of a gradient and so on, by the `source` of each."""


@named_pass("tf-tensor-array-ops-decomposition")
def decompose_arrays(module: Op) -> None:
    """Replace the tensor arrays that @main leads to with local variables of fixed size."""
    _Arrays(module).run()


@dataclass(eq=False)
class _Array(Container):
    accumulates: bool = False
    """A write to a gradient adds to the element."""
    gradients: dict[str, _Array] = field(default_factory=dict)
    nested_setup: list[Op] = field(default_factory=list)
    """The ops that made a gradient, while they are in a region that its array is outside."""
    owner: Value | None = None


_Outcomes = Sequence[Value | _Array]


class _Arrays(Decomposer[_Array]):
    noun, family = "tensor array", "TensorArray"

    def rules(self) -> Mapping[str, Callable[[BufferBuilder, Op], _Outcomes]]:
        return {
            "tf.TensorArrayV3": self.new,
            _GRADIENT: self.gradient,
            _WRITE: self.write,
            "tf.TensorArrayReadV3": self.read,
            "tf.TensorArrayGatherV3": self.gather,
            "tf.TensorArrayScatterV3": self.scatter,
            "tf.TensorArrayConcatV3": self.concat,
            "tf.TensorArraySplitV3": self.split,
            "tf.TensorArraySizeV3": self.size,
            "tf.TensorArrayCloseV3": lambda tf, op: [],
        }

    def layout(self, container: _Array, accesses: Callable[[], list[Value]]) -> Hashable:
        """The gradients that the far side uses must be made on this side, to outlive it."""
        paths = [path for argument in accesses() for path in self._paths(argument)]
        return container.accumulates, tuple(dict.fromkeys(paths))

    def _paths(self, handle: Value) -> list[_Path]:
        paths: list[_Path] = []
        for user in self.users(handle):
            if user.name == _GRADIENT:
                deeper = self._paths(user.results[0])
                paths += [(user.attrs["source"], *path) for path in [(), *deeper]]
        return paths

    def companions(self, tf: BufferBuilder, container: _Array, layout: Hashable) -> list[Value]:
        found = [container]
        for path in cast(tuple[bool, tuple[_Path, ...]], layout)[1]:
            array = container
            for source in path:
                array = _gradient_of(tf, array, source)
            found.append(array)
        for array in found:
            _make_lasting(array)
        return [array.value for array in found[1:]]

    def assemble(self, layout: Hashable, value: Value, companions: Sequence[Value]) -> _Array:
        accumulates, paths = cast(tuple[bool, tuple[_Path, ...]], layout)
        arrays: dict[_Path, _Array] = {(): _Array(value, accumulates)}
        for path, variable in zip(paths, companions, strict=True):
            arrays[path] = arrays[path[:-1]].gradients[path[-1]] = _Array(variable, True)
        return arrays[()]

    def _array(self, op: Op) -> _Array:
        array = self.find(op.operands[0])
        if array.nested_setup and (op.name != _WRITE or op.block is not array.value.parent_block):
            _make_lasting(array)
        return array

    def new(self, tf: BufferBuilder, op: Op) -> _Outcomes:
        shapes = [attribute(op, "element_shape").shape]
        shapes += [shape for user in self.users(op.results[0]) for shape in _element_shapes(user)]
        elements = (TensorType(shape, op.attrs["dtype"]) for shape in shapes)
        if (element := next((x for x in elements if x.is_static), None)) is None:
            raise ValueError("unknown element shape")
        if op.attrs.get("dynamic_size"):
            raise ValueError("may grow, which no buffer can")
        buffer = new_buffer(tf, op.operands[0], element)
        tf.write(variable := tf.variable(buffer.tensor_type), buffer)
        return [_Array(variable), tf.const(0.0)]

    def gradient(self, tf: BufferBuilder, op: Op) -> _Outcomes:
        return [_gradient_of(tf, self._array(op), op.attrs["source"]), op.operands[1]]

    def write(self, tf: BufferBuilder, op: Op) -> _Outcomes:
        array, (_, index, item, flow) = self._array(op), op.operands
        buffer, position = tf.read(array.value), tf.reshaped(index, [1])
        old = tf.row(buffer, position) if array.accumulates else None
        row = tf.as_row(buffer, item)
        tf.write(array.value, tf.with_row(buffer, position, tf.summed(row, old) if old else row))
        return [flow]

    def read(self, tf: BufferBuilder, op: Op) -> _Outcomes:
        return [tf.element(tf.read(self._array(op).value), tf.reshaped(op.operands[1], [1]))]

    def gather(self, tf: BufferBuilder, op: Op) -> _Outcomes:
        return [tf.gathered(tf.read(self._array(op).value), op.operands[1])]

    def scatter(self, tf: BufferBuilder, op: Op) -> _Outcomes:
        """Adding suits any array, since only a gradient's element may be written twice."""
        variable, (_, indices, rows, flow) = self._array(op).value, op.operands
        tf.write(variable, tf.with_rows_added(tf.read(variable), indices, rows))
        return [flow]

    def concat(self, tf: BufferBuilder, op: Op) -> _Outcomes:
        buffer = tf.read(self._array(op).value)
        if buffer.rank < 2:
            raise ValueError("has scalar elements, with no axis to join them on")
        count, length, *rest = buffer.static_shape
        return [
            tf.reshaped(buffer, [count * length, *rest]),
            tf.const(np.full(count, length, np.int64)),
        ]

    def split(self, tf: BufferBuilder, op: Op) -> _Outcomes:
        variable, (_, joined, lengths, flow) = self._array(op).value, op.operands
        if lengths.constant is None:
            raise ValueError("splits into lengths that are computed at run time")
        if len(set(lengths.ints())) > 1:
            raise ValueError("splits into elements of several lengths")
        shape = cast(tuple[int, ...], buffer_type(variable).shape)
        if len(shape) < 2 or lengths.ints() != [shape[1]] * shape[0]:
            raise ValueError(f"splits into lengths that do not fit an array of {list(shape)}")
        parts = tf.reshaped(joined, shape)
        tf.write(variable, tf.summed(tf.read(variable), parts))
        return [flow]

    def size(self, tf: BufferBuilder, op: Op) -> _Outcomes:
        shape = cast(tuple[int, ...], buffer_type(self.find(op.operands[0]).value).shape)
        return [tf.const(shape[0])]


def _element_shapes(user: Op) -> list[Shape | None]:
    """What one use of an array shows of its elements."""

    def rest(x: Value) -> Shape | None:
        return x.shape[1:] if x.has_rank and x.rank else None

    match user.name:
        case "tf.TensorArrayWriteV3":
            return [user.operands[2].tensor_type.shape]
        case "tf.TensorArrayScatterV3":
            return [rest(user.operands[2])]
        case "tf.TensorArrayGatherV3":
            return [rest(user.result), attribute(user, "element_shape").shape]
        case "tf.TensorArraySplitV3":
            joined, lengths = user.operands[1:3]
            if lengths.constant is not None and (tail := rest(joined)) is not None:
                return [(length, *tail) for length in lengths.ints()[:1]]
    return []


def _gradient_of(tf: BufferBuilder, array: _Array, source: str) -> _Array:
    if source not in array.gradients:
        held, start = buffer_type(array.value), len(tf.created)
        variable = tf.variable(held)
        tf.write(variable, tf.zeros(cast(tuple[int, ...], held.shape), held.dtype))
        setup = tf.created[start:] if tf.block is not array.value.parent_block else []
        array.gradients[source] = _Array(variable, True, {}, setup, array.value)
    return array.gradients[source]


def _make_lasting(gradient: _Array) -> None:
    """Moves a gradient's making out to its array's block, so that no iteration starts it afresh.

    TensorFlow leaves it in the region, which is right only while nothing reads it.
    """
    if gradient.nested_setup and gradient.owner is not None:
        home, outermost = gradient.owner.parent_block, gradient.nested_setup[0]
        while outermost.block is not home and outermost.parent is not None:
            outermost = outermost.parent
        assert home is not None
        for op in gradient.nested_setup:
            home.insert(op.detach(), outermost)
        gradient.nested_setup = []
