"""Values, ops, blocks and regions. Every edit costs O(1) per operand or use that it touches."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar, cast

from tflower.ir.attributes import Attributes
from tflower.ir.constants import Constant
from tflower.ir.definitions import op_info
from tflower.ir.dims import Shape
from tflower.ir.locations import UNKNOWN, Location
from tflower.ir.types import Array, ScalarType, TensorType, Type

T = TypeVar("T")


class Unknown(Exception):
    """A rule asked for a fact that is not known before the model runs. Drivers catch it."""


class Origin(NamedTuple):
    """A tensor of the source model: one result of the node at `location`."""

    location: Location
    port: int


class Value:
    """An op's result or a block's argument."""

    __slots__ = ("_type", "block", "index", "op", "origin", "partial", "uses")

    def __init__(self, type: Type, op: Op | None, index: int, block: Block | None = None) -> None:
        self._type = cast(TensorType, type).with_identities() if type.is_anonymous else type
        self.op, self.index, self.block = op, index, block
        self.uses: dict[tuple[Op, int], None] = {}
        self.partial: Array | None = None
        """For a small integer tensor, an object array of what is known: ints and symbols."""
        self.origin: Origin | None = None
        """The source tensor that this value must equal."""

    @property
    def type(self) -> Type:
        return self._type

    @type.setter
    def type(self, type: Type) -> None:
        self._type = cast(TensorType, type).with_identities() if type.is_anonymous else type

    @property
    def tensor_type(self) -> TensorType:
        if not isinstance(self._type, TensorType):
            raise Unknown(f"{self._type} is not a tensor")
        return self._type

    @property
    def dtype(self) -> ScalarType:
        type = self._type
        return type.dtype if isinstance(type, TensorType) else self.tensor_type.dtype

    @property
    def shape(self) -> Shape:
        type = self._type
        if (
            shape := type.shape if isinstance(type, TensorType) else self.tensor_type.shape
        ) is None:
            raise Unknown("the rank of a tensor is unknown")
        return shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def has_rank(self) -> bool:
        return isinstance(self._type, TensorType) and self._type.shape is not None

    @property
    def is_static(self) -> bool:
        return isinstance(self._type, TensorType) and self._type.is_static

    @property
    def static_shape(self) -> tuple[int, ...]:
        if not self.is_static:
            raise Unknown("a tensor's shape is not fixed")
        return cast(tuple[int, ...], self.shape)

    def size_of(self, axis: int) -> int:
        if not isinstance(size := self.shape[axis], int):
            raise Unknown(f"the size of axis {axis} is not fixed")
        return size

    @property
    def constant(self) -> Constant | None:
        if self.op is None or not self.op.info.constant:
            return None
        value = self.op.attrs.get("value")
        return value if isinstance(value, Constant) else None

    def array(self) -> Array:
        if (constant := self.constant) is None:
            raise Unknown("an operand that must be constant is computed at run time")
        return constant.array()

    def ints(self) -> list[int]:
        return cast(list[int], self.array().reshape(-1).tolist())

    def item(self) -> Any:
        return self.array().item()

    def filled_with(self) -> Any:
        """The one number in every element of a constant, else None."""
        element = None if (constant := self.constant) is None else constant.single_value()
        return None if element is None else element.item()

    def producer(self, *names: str) -> Op | None:
        return self.op if self.op is not None and self.op.name in names else None

    def sole_producer(self, *names: str) -> Op | None:
        """The producer, if the one use of this value is beside it, so a fusion may absorb it."""
        op = self.producer(*names) if len(self.uses) == 1 else None
        return op if op and next(iter(self.uses))[0].block is op.block else None

    @property
    def users(self) -> list[Op]:
        return list(dict.fromkeys(op for op, _ in self.uses))

    @property
    def parent_block(self) -> Block | None:
        return self.op.block if self.op else self.block

    def replace_uses(self, new: Value, where: Callable[[Op], bool] | None = None) -> None:
        for op, index in [*self.uses]:
            if where is None or where(op):
                op.set_operand(index, new)

    def __repr__(self) -> str:
        return f"<{self.op.name if self.op else 'argument'} #{self.index}: {self._type}>"


class Op:
    """Change `operands` only through `set_operand` and `set_operands`, which keep the uses."""

    __slots__ = (
        "attrs", "block", "info", "is_settled", "location", "name", "next", "operands", "previous",
        "regions", "results", "successors",
    )  # fmt: skip

    def __init__(
        self,
        name: str,
        operands: Iterable[Value] = (),
        result_types: Iterable[Type] = (),
        attrs: Attributes | None = None,
        regions: Sequence[Region] = (),
        location: Location = UNKNOWN,
    ) -> None:
        self.name, self.info, self.location = name, op_info(name), location
        self.attrs: Attributes = {} if attrs is None else attrs
        self.operands = [*operands]
        for index, operand in enumerate(self.operands):
            operand.uses[self, index] = None
        self.results: list[Value] = []
        for type in result_types:
            self.results.append(Value(type, self, len(self.results)))
        self.regions = tuple(regions)
        for region in regions:
            region.op = self
        self.successors: Sequence[Block] = ()
        self.is_settled = False
        """Its shape rule has accepted operands of fixed shapes, and has nothing more to say."""
        self.block: Block | None = None
        self.previous: Op | None = None
        self.next: Op | None = None

    @property
    def result(self) -> Value:
        [result] = self.results
        return result

    @property
    def body(self) -> Block:
        return self.regions[0].blocks[0]

    @property
    def blocks(self) -> list[Block]:
        """Those of all its regions. A conditional or a loop has one in each."""
        return [block for region in self.regions for block in region.blocks]

    @property
    def parent(self) -> Op | None:
        return self.block.parent if self.block else None

    def pick(self, *names: str) -> Attributes:
        return {name: self.attrs[name] for name in names if name in self.attrs}

    def set_operand(self, index: int, value: Value) -> None:
        del self.operands[index].uses[self, index]
        self.is_settled = self.is_settled and value._type is self.operands[index]._type
        self.operands[index] = value
        value.uses[self, index] = None

    def set_operands(self, values: Iterable[Value]) -> None:
        values = list(values)
        for index, operand in enumerate(self.operands):
            del operand.uses[self, index]
        self.operands, self.is_settled = values, False
        for index, operand in enumerate(values):
            operand.uses[self, index] = None

    def detach(self) -> Op:
        """Takes the op out of its block, keeping its operands, to be put elsewhere."""
        if (block := self.block) is not None:
            if self.previous is None:
                block.first = self.next
            else:
                self.previous.next = self.next
            if self.next is None:
                block.last = self.previous
            else:
                self.next.previous = self.previous
            self.block = self.previous = self.next = None
        return self

    def erase(self) -> None:
        """Removes the op and its regions. The caller has replaced the uses of its results."""
        for op in self.walk() if self.regions else (self,):
            for index, operand in enumerate(op.operands):
                del operand.uses[op, index]
            op.operands = []
            op.detach()

    def replace_with(self, values: Sequence[Value]) -> None:
        for result, value in zip(self.results, values, strict=True):
            if result.uses:
                value.origin = value.origin or result.origin
            result.replace_uses(value)
        self.erase()

    def take_regions(self) -> tuple[Region, ...]:
        """For the op that will replace this one."""
        regions, self.regions = self.regions, ()
        return regions

    def walk(self) -> list[Op]:
        """This op and all inside it, each before its regions. A snapshot: edits are safe."""
        ops = [self]
        for region in self.regions:
            for block in region.blocks:
                ops += block.walk()
        return ops

    def is_inside(self, ancestor: Op) -> bool:
        op = self.parent
        while op is not None and op is not ancestor:
            op = op.parent
        return op is ancestor

    def clone(self, mapping: dict[Value, Value]) -> Op:
        """A detached copy on mapped operands. `mapping` gains its results.

        The copy may run on other data, so its unknown dimensions get new identities.
        """
        copy = Op(
            self.name,
            [mapping.get(operand, operand) for operand in self.operands],
            [result.type.erased for result in self.results],
            dict(self.attrs),
            self.regions and [region.clone(mapping) for region in self.regions],
            self.location,
        )
        copy.successors = self.successors
        for result in self.results:
            mapping[result] = copy.results[result.index]
        return copy

    def __repr__(self) -> str:
        return f"<{self.name}>"


class Block:
    __slots__ = ("__weakref__", "arguments", "first", "last", "region")

    def __init__(self, argument_types: Iterable[Type] = ()) -> None:
        self.arguments = [Value(type, None, i, self) for i, type in enumerate(argument_types)]
        self.first: Op | None = None
        self.last: Op | None = None
        self.region: Region | None = None

    def __iter__(self) -> Iterator[Op]:
        """The current op may be erased or moved."""
        op = self.first
        while op is not None:
            following = op.next
            yield op
            op = following

    @property
    def parent(self) -> Op | None:
        return self.region.op if self.region else None

    @property
    def terminator(self) -> Op:
        assert self.last is not None
        return self.last

    def walk(self) -> list[Op]:
        ops: list[Op] = []
        op = self.first
        while op is not None:
            if op.regions:
                ops += op.walk()
            else:
                ops.append(op)
            op = op.next
        return ops

    def add_argument(self, type: Type) -> Value:
        self.arguments.append(Value(type, None, len(self.arguments), self))
        return self.arguments[-1]

    def remove_arguments(self, unused: Iterable[Value]) -> None:
        doomed = set(unused)
        self.arguments = [argument for argument in self.arguments if argument not in doomed]
        for index, argument in enumerate(self.arguments):
            argument.index = index

    def insert(self, op: Op, before: Op | None = None) -> Op:
        """Adds a detached op, by default at the end."""
        op.block, op.next = self, before
        op.previous = self.last if before is None else before.previous
        if op.previous is None:
            self.first = op
        else:
            op.previous.next = op
        if before is None:
            self.last = op
        else:
            before.previous = op
        return op


class Region:
    __slots__ = ("blocks", "op")

    def __init__(self, *blocks: Block) -> None:
        self.blocks: list[Block] = []
        self.op: Op | None = None
        for block in blocks:
            self.append(block)

    def append(self, block: Block) -> Block:
        block.region = self
        self.blocks.append(block)
        return block

    def clone(self, mapping: dict[Value, Value]) -> Region:
        copies = {old: Block(value.type.erased for value in old.arguments) for old in self.blocks}
        for old, new in copies.items():
            mapping.update(zip(old.arguments, new.arguments, strict=True))
        for old, new in copies.items():
            for op in old:
                copy = new.insert(op.clone(mapping))
                copy.successors = [copies[block] for block in op.successors]
        return Region(*copies.values())


def erased_types(values: Iterable[Value]) -> list[Type]:
    return [value.type.erased for value in values]


def is_removable(op: Op) -> bool:
    """Whether the op may be dropped once nothing uses its results."""
    if op.info.terminator or not (op.info.pure or op.info.read_only):
        return False
    return not op.regions or all(
        inner.info.terminator or inner.info.pure or inner.info.read_only for inner in op.walk()
    )


def is_dead(op: Op) -> bool:
    for result in op.results:
        if result.uses:
            return False
    return is_removable(op)


def erase_dead(ops: Iterable[Op]) -> None:
    """Last first, so that what only dead ops use goes too."""
    for op in reversed(list(ops)):
        if op.block and is_dead(op):
            op.erase()


def reachable(roots: Iterable[T], following: Callable[[T], Iterable[T]]) -> list[T]:
    """The roots and all that they lead to, each once, breadth first."""
    found = list(dict.fromkeys(roots))
    seen = set(found)
    for item in found:
        for other in following(item):
            if other not in seen:
                seen.add(other)
                found.append(other)
    return found


def leading_to(
    values: Iterable[Value], operands_of: Callable[[Op], Iterable[Value]]
) -> list[Value]:
    """The values and all that they are computed from, by way of the chosen operands of each op."""
    return reachable(values, lambda x: operands_of(x.op) if x.op else ())


def captured_values(op: Op) -> list[Value]:
    """The values from outside that the op's regions use."""
    inner = op.walk()[1:]
    blocks = {nested.block for nested in inner}
    operands = (value for nested in inner for value in nested.operands)
    return list(dict.fromkeys(value for value in operands if value.parent_block not in blocks))
