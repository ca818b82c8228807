"""`-tf-stack-ops-decomposition`: a stack becomes two local variables, a buffer and a size."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass

from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.named_passes import named_pass
from tflower.ir.types import TensorType
from tflower.tfcompat.passes.containers.buffers import BufferBuilder, new_buffer
from tflower.tfcompat.passes.containers.decomposer import Container, Decomposer


@named_pass("tf-stack-ops-decomposition")
def decompose_stacks(module: Op) -> None:
    """Replace the stacks that @main leads to with local variables of fixed size."""
    _Stacks(module).run()


@dataclass(eq=False)
class _Stack(Container):
    size: Value


_Outcomes = Sequence[Value | _Stack]


class _Stacks(Decomposer[_Stack]):
    noun, family, hides_callees = "stack", "Stack", False

    def rules(self) -> Mapping[str, Callable[[BufferBuilder, Op], _Outcomes]]:
        return {
            "tf.StackV2": self.new,
            "tf.StackPushV2": self.push,
            "tf.StackPopV2": self.pop,
            "tf.StackCloseV2": lambda tf, op: [],
        }

    def layout(self, container: _Stack, accesses: Callable[[], list[Value]]) -> Hashable:
        return None

    def companions(self, tf: BufferBuilder, container: _Stack, layout: Hashable) -> list[Value]:
        return [container.size]

    def assemble(self, layout: Hashable, value: Value, companions: Sequence[Value]) -> _Stack:
        return _Stack(value, companions[0])

    def new(self, tf: BufferBuilder, op: Op) -> _Outcomes:
        items = (x.operands[1] for x in self.users(op.result) if x.name == "tf.StackPushV2")
        if (item := next((item for item in items if item.is_static), None)) is None:
            raise ValueError("cannot infer element shape of stack")
        buffer = new_buffer(tf, op.operands[0], item.tensor_type)
        stack = _Stack(tf.variable(buffer.tensor_type), tf.variable(TensorType((1,), types.i32)))
        tf.write(stack.size, tf.vector([0]))
        tf.write(stack.value, buffer)
        return [stack]

    def push(self, tf: BufferBuilder, op: Op) -> _Outcomes:
        stack, item = self.find(op.operands[0]), op.operands[1]
        buffer, size = tf.read(stack.value), tf.read(stack.size)
        tf.write(stack.value, tf.with_element(buffer, size, item))
        tf.write(stack.size, tf.stepped(size, 1))
        return [item]

    def pop(self, tf: BufferBuilder, op: Op) -> _Outcomes:
        stack = self.find(op.operands[0])
        buffer, size = tf.read(stack.value), tf.stepped(tf.read(stack.size), -1)
        item = tf.element(buffer, size)
        tf.write(stack.size, size)
        return [item]
