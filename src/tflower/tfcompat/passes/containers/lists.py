"""`-tf-tensor-list-ops-decomposition`: a list becomes a buffer and a size.

`convert` uses passes/lower_lists.py instead, whose tensors grow, since TFLite allows that.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir.core import Op, Value
from tflower.ir.named_passes import named_pass
from tflower.ir.types import TensorType, held_type
from tflower.ops.array.tensor_lists import element_shape
from tflower.tfcompat.passes.containers.buffers import BufferBuilder, new_buffer
from tflower.tfcompat.passes.containers.decomposer import Container, Decomposer


@named_pass("tf-tensor-list-ops-decomposition")
def decompose_lists(module: Op) -> None:
    """Replace the tensor lists that @main leads to with buffers of fixed size."""
    _Lists(module).run()


@dataclass(eq=False)
class _List(Container):
    size: Value
    is_full: bool
    """It always has as many elements as the buffer."""


_Outcomes = Sequence[Value | _List]


class _Lists(Decomposer[_List]):
    noun, family, is_immutable = "tensor list", "TensorList", True

    def rules(self) -> Mapping[str, Callable[[BufferBuilder, Op], _Outcomes]]:
        return {
            "tf.EmptyTensorList": self.blank,
            "tf.TensorListReserve": self.blank,
            "tf.TensorListFromTensor": self.from_tensor,
            "tf.TensorListPushBack": self.push,
            "tf.TensorListPopBack": self.pop,
            "tf.TensorListGetItem": self.get_item,
            "tf.TensorListSetItem": self.set_item,
            "tf.TensorListGather": self.gather,
            "tf.TensorListScatterIntoExistingList": self.scatter,
            "tf.TensorListStack": self.stack,
            "tf.TensorListLength": self.length,
            "tf.TensorListElementShape": self.element_shape,
            "tf.AddN": self.element_wise,
            "tf.ZerosLike": self.element_wise,
        }

    def layout(self, container: _List, accesses: Callable[[], list[Value]]) -> Hashable:
        return container.is_full

    def companions(self, tf: BufferBuilder, container: _List, layout: Hashable) -> list[Value]:
        return [container.size]

    def assemble(self, layout: Hashable, value: Value, companions: Sequence[Value]) -> _List:
        return _List(value, companions[0], bool(layout))

    def common_layout(self, containers: Sequence[_List]) -> Hashable:
        if len({listed.value.type for listed in containers}) > 1:
            raise ValueError("joins tensor lists whose buffers differ in shape")
        return all(listed.is_full for listed in containers)

    def blank(self, tf: BufferBuilder, op: Op) -> _Outcomes:
        sizes, count = op.operands
        element = held_type(op.result.type)
        if (element is None or not element.is_static) and sizes.constant is not None:
            element = TensorType(element_shape(sizes.array()), attribute(op, "element_dtype"))
        if element is None or not element.is_static:
            raise ValueError("unknown tensor list element shape")
        buffer, is_full = new_buffer(tf, count, element), op.name == "tf.TensorListReserve"
        return [_List(buffer, tf.reshaped(count, [1]) if is_full else tf.vector([0]), is_full)]

    def from_tensor(self, tf: BufferBuilder, op: Op) -> _Outcomes:
        tensor = op.operands[0]
        if not tensor.is_static or not tensor.rank:
            raise ValueError("input has unknown shape")
        return [_List(tf.add("Identity", tensor), tf.vector(tensor.static_shape[:1]), True)]

    def _growable(self, op: Op, verb: str) -> _List:
        if (listed := self.find(op.operands[0])).is_full:
            raise ValueError(f"cannot {verb} on a fixed-size tensor list")
        return listed

    def push(self, tf: BufferBuilder, op: Op) -> _Outcomes:
        listed = self._growable(op, "push")
        buffer = tf.with_element(listed.value, listed.size, op.operands[1])
        return [_List(buffer, tf.stepped(listed.size, 1), False)]

    def pop(self, tf: BufferBuilder, op: Op) -> _Outcomes:
        listed = self._growable(op, "pop")
        rest = _List(tf.add("Identity", listed.value), tf.stepped(listed.size, -1), False)
        return [rest, tf.element(rest.value, rest.size)]

    def get_item(self, tf: BufferBuilder, op: Op) -> _Outcomes:
        return [tf.element(self.find(op.operands[0]).value, tf.reshaped(op.operands[1], [1]))]

    def set_item(self, tf: BufferBuilder, op: Op) -> _Outcomes:
        listed, (_, index, item) = self.find(op.operands[0]), op.operands
        if op.attrs.get("resize_if_index_out_of_bounds"):
            raise ValueError("may make the list longer than its buffer")
        return [replace(listed, value=tf.with_element(listed.value, tf.reshaped(index, [1]), item))]

    def gather(self, tf: BufferBuilder, op: Op) -> _Outcomes:
        return [tf.gathered(self.find(op.operands[0]).value, op.operands[1])]

    def scatter(self, tf: BufferBuilder, op: Op) -> _Outcomes:
        listed, (_, rows, indices) = self.find(op.operands[0]), op.operands
        buffer = tf.scattered("TensorScatterUpdate", listed.value, indices, rows)
        if listed.is_full:
            return [replace(listed, value=buffer)]
        reach = tf.stepped(tf.add("Max", indices, tf.const(0), keep_dims=True), 1)
        return [_List(buffer, tf.add("Maximum", listed.size, reach), False)]

    def stack(self, tf: BufferBuilder, op: Op) -> _Outcomes:
        listed = self.find(op.operands[0])
        is_whole = listed.is_full or op.result.type == listed.value.type
        return [listed.value if is_whole else tf.leading(listed.value, listed.size)]

    def length(self, tf: BufferBuilder, op: Op) -> _Outcomes:
        listed = self.find(op.operands[0])
        return [
            tf.const(listed.value.size_of(0)) if listed.is_full else tf.reshaped(listed.size, [])
        ]

    def element_shape(self, tf: BufferBuilder, op: Op) -> _Outcomes:
        sizes = self.find(op.operands[0]).value.static_shape[1:]
        return [tf.const(np.array(sizes, op.result.dtype.numpy))]

    def element_wise(self, tf: BufferBuilder, op: Op) -> _Outcomes:
        """Gradients add lists, and make lists of zeros."""
        lists = [self.find(operand) for operand in op.operands]
        self.common_layout(lists)
        buffer = tf.add(op.name.removeprefix("tf."), *(listed.value for listed in lists))
        return [replace(lists[0], value=buffer)]
