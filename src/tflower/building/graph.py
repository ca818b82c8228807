"""A graph under construction, and its tensors."""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar, Token
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tflower.api.model import Model
from tflower.dialects import op_defs
from tflower.dialects import tf_saved_model as saved
from tflower.dialects.op_defs import Arg, OpDef
from tflower.dialects.tf import IF, WHILE, YIELD
from tflower.dialects.tf_saved_model import DEFAULT_SIGNATURE
from tflower.dialects.tf_types import DATA_TYPES
from tflower.formats.inputs import ShapeLike, parse_shape
from tflower.frontends.mlir import ModuleSource
from tflower.frontends.selection import Selection
from tflower.ir import types
from tflower.ir.attributes import Attributes, ShapeAttr, SymbolRef
from tflower.ir.core import Block, Op, Region, Value
from tflower.ir.diagnostics import error, suggestion
from tflower.ir.dims import Symbol, from_sizes
from tflower.ir.locations import node_location
from tflower.ir.names import Names
from tflower.ir.symbols import new_function, new_module
from tflower.ir.types import ScalarType, TensorType, handle_type
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.inference import infer

_BY_NAME = {type.user_name: type for number, type in DATA_TYPES.items() if number < 100}
_current: ContextVar[Graph] = ContextVar("graph")


class Tensor:
    """An op's result. It takes `+`, `-`, `*`, `/` and `@`."""

    __array_ufunc__ = None  # So that `array * tensor` reaches __rmul__.

    def __init__(self, value: Value) -> None:
        self._value = value

    @property
    def dtype(self) -> str:
        return self._type.dtype.user_name

    @property
    def shape(self) -> tuple[int | None, ...] | None:
        """None for an unknown size, or for an unknown rank."""
        shape = self._type.shape
        return None if shape is None else tuple(n if isinstance(n, int) else None for n in shape)

    @property
    def _type(self) -> TensorType:
        return self._value.tensor_type

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.dtype} {self.shape}>"

    def __bool__(self) -> bool:
        raise error("bad-usage", "a tensor has no value yet", hint="branch with building.cond")

    def __neg__(self) -> Tensor:
        return _operator("Neg", self)

    def __add__(self, other: TensorLike) -> Tensor:
        return _operator("AddV2", self, other)

    def __sub__(self, other: TensorLike) -> Tensor:
        return _operator("Sub", self, other)

    def __rsub__(self, other: TensorLike) -> Tensor:
        return _operator("Sub", other, self)

    def __mul__(self, other: TensorLike) -> Tensor:
        return _operator("Mul", self, other)

    def __truediv__(self, other: TensorLike) -> Tensor:
        return _operator("RealDiv", self, other)

    def __rtruediv__(self, other: TensorLike) -> Tensor:
        return _operator("RealDiv", other, self)

    def __matmul__(self, other: TensorLike) -> Tensor:
        return _operator("BatchMatMulV2", self, other)

    def __rmatmul__(self, other: TensorLike) -> Tensor:
        return _operator("BatchMatMulV2", other, self)

    __radd__, __rmul__ = __add__, __mul__


class Variable(Tensor):
    """An op that takes a resource gets the variable itself, and any other its present value."""

    @property
    def _type(self) -> TensorType:
        return types.held_type(self._value.type) or self._value.tensor_type


TensorLike: TypeAlias = Tensor | ArrayLike | Sequence[Any]
"""What is not a tensor becomes a constant of the type that the op expects."""


class Graph:
    """Ops are added to the graph of the innermost `with` statement."""

    def __init__(self) -> None:
        self._blocks = [Block()]
        """The function's body, then the branches and loops that are being built."""
        self._argument_attrs: list[Attributes] = []
        self._globals: list[Op] = []
        self._names = Names([DEFAULT_SIGNATURE], first=1)
        self._sizes: dict[str, Symbol] = {}
        self._tokens: list[Token[Graph]] = []

    def __enter__(self) -> Self:
        self._tokens.append(_current.set(self))
        return self

    def __exit__(self, *failure: object) -> None:
        _current.reset(self._tokens.pop())

    def input(self, name: str, shape: ShapeLike, dtype: DTypeLike = "float32") -> Tensor:
        """In a shape, None is an unknown size and a string names one."""
        type = TensorType(parse_shape(name, shape, self._sizes), scalar_type(dtype))
        return Tensor(self._add_argument(name, type, {saved.INDEX_PATH: (name,)}))

    def variable(self, name: str, value: ArrayLike) -> Variable:
        """Python's ints and floats become 32 bits wide."""
        constant = TfBuilder(Block()).const(copy.deepcopy(value)).constant
        assert constant is not None
        type = handle_type(types.resource, constant.type)
        handle = self._add_argument(name, type, {saved.BOUND_INPUT: SymbolRef(name)})
        location = node_location("VarHandleOp", name, "")
        self._globals.append(saved.global_tensor(name, constant, None, location))
        return Variable(handle)

    def model(self, outputs: Mapping[str, Tensor]) -> Model:
        """The graph so far, with the signature `serving_default`. Every write is part of it."""
        with self:
            values = [self._value(output) for output in outputs.values()]
        copies: dict[Value, Value] = {}
        [body] = Region(self._blocks[0]).clone(copies).blocks
        attrs = {
            "arg_attrs": tuple(self._argument_attrs),
            "res_attrs": tuple({saved.INDEX_PATH: (name,)} for name in outputs),
            saved.EXPORTED_NAMES: (DEFAULT_SIGNATURE,),
        }
        module = new_module()
        for variable in self._globals:
            module.body.insert(variable.clone({}))
        results = [copies[value] for value in values]
        module.body.insert(new_function(DEFAULT_SIGNATURE, body, results, attrs))
        return Model(Selection(ModuleSource(module, "the graph")))

    def _add_argument(self, name: str, type: TensorType, attrs: Attributes) -> Value:
        if self._names.claim(name, "_") != name:
            raise error("bad-usage", f"the name '{name}' is taken")
        self._argument_attrs.append(attrs)
        return self._blocks[0].add_argument(type)

    def _builder(self, op_type: str, name: str | None = None) -> TfBuilder:
        name = self._names.claim(name or op_type, "_")
        return TfBuilder(self._blocks[-1], None, node_location(op_type, name, ""))

    def _value(self, tensor: Tensor, as_resource: bool = False) -> Value:
        if not isinstance(tensor, Tensor):
            raise error("bad-usage", f"a tensor was expected, not {type(tensor).__name__}")
        if tensor._value.parent_block not in self._blocks:
            message = "the tensor belongs to another graph, or to a branch or loop that has ended"
            raise error("bad-usage", message)
        if isinstance(tensor, Variable) and not as_resource:
            return self._builder("ReadVariableOp").ReadVariableOp(
                tensor._value, dtype=tensor._type.dtype
            )
        return tensor._value

    @contextmanager
    def _inside(self, block: Block) -> Iterator[None]:
        self._blocks.append(block)
        try:
            yield
        finally:
            self._blocks.pop()

    def _region(self, body: Callable[..., Any], like: Sequence[Value] = ()) -> Region:
        block = Block(value.type.erased for value in like)
        with self._inside(block):
            results = body(*map(Tensor, block.arguments))
            listed = results if isinstance(results, Sequence) else [results]
            block.insert(Op(YIELD, [self._value(result) for result in listed]))
        return Region(block)


def current_graph() -> Graph:
    if (graph := _current.get(None)) is None:
        raise error("bad-usage", "ops can be built only inside `with Graph() as graph:`")
    return graph


def scalar_type(dtype: DTypeLike) -> ScalarType:
    name = dtype if isinstance(dtype, str) else ScalarType.of(dtype).user_name
    if name not in _BY_NAME:
        hint = suggestion(name, _BY_NAME, "types")
        raise error("bad-usage", f"'{name}' is not a data type", hint=hint)
    return _BY_NAME[name]


def cond(
    condition: Tensor,
    then: Callable[[], Sequence[Tensor]],
    otherwise: Callable[[], Sequence[Tensor]],
) -> list[Tensor]:
    """Runs one of two branches, which give tensors of the same types."""
    graph = current_graph()
    operand, regions = graph._value(condition), [graph._region(then), graph._region(otherwise)]
    first, second = (region.blocks[0].terminator.operands for region in regions)
    if [x.dtype for x in first] != [x.dtype for x in second]:
        raise error("bad-usage", "the two branches give different types")
    unranked = [x.tensor_type.with_shape(None) for x in first]
    op = graph._builder("If").create(IF, [operand], unranked, {"is_stateless": False}, regions)
    infer(op)
    return list(map(Tensor, op.results))


def while_loop(
    condition: Callable[..., Tensor],
    body: Callable[..., Sequence[Tensor]],
    initial: Sequence[TensorLike],
) -> list[Tensor]:
    """Both functions take the loop's tensors. The body gives new ones of the same shapes."""
    graph = current_graph()
    start = [
        graph._value(x) if isinstance(x, Tensor) else graph._builder("Const").const(x)
        for x in initial
    ]
    regions = [graph._region(condition, start), graph._region(body, start)]
    types = [x.tensor_type.erased for x in start]
    if (ends := [x.type.erased for x in regions[1].blocks[0].terminator.operands]) != types:
        raise error("bad-usage", f"the loop starts with {types}, but its body gives {ends}")
    op = graph._builder("While").create(WHILE, start, types, {"is_stateless": False}, regions)
    return list(map(Tensor, op.results))


def _operator(op_type: str, *operands: TensorLike) -> Tensor:

    result: Tensor = apply(op_type, operands, {}, None, None)
    return result


_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "type": scalar_type, "int": operator.index, "float": float, "bool": bool, "string": str,
}  # fmt: skip


def apply(
    op_type: str,
    inputs: Sequence[Any],
    attrs: Mapping[str, Any],
    name: str | None,
    device: str | None,
) -> Any:
    """Gives a tensor or a list for each output, and a tuple of those if there are several."""
    graph, definition = current_graph(), op_defs.op_def(op_type)
    assert definition is not None
    tf = graph._builder(op_type, name)
    try:
        operands = [
            _unwrap(graph, x, arg) for x, arg in zip(inputs, definition.inputs, strict=True)
        ]
        stated = {key: _attribute(definition.attr_kinds[key], x) for key, x in attrs.items()}
        stated = {key: value for key, value in stated.items() if value is not None}
        _require_types(definition, operands, stated)
        results = tf.call(op_type, *operands, **stated, **({"device": device} if device else {}))
    except BaseException as fault:
        for op in reversed(tf.created):
            op.erase()
        if isinstance(fault, ValueError | TypeError | OverflowError):
            raise error("bad-input", f"{op_type}: {fault}", tf.location, op=op_type) from None
        raise
    lengths = definition.defaults | stated | _input_lengths(definition, operands)
    outputs = [
        list(map(Tensor, group)) if arg.length_attr else Tensor(group[0])
        for arg, group in zip(
            definition.outputs, op_defs.split(definition.outputs, results, lengths), strict=True
        )
    ]
    return tuple(outputs) if len(outputs) > 1 else outputs[0] if outputs else None


def _unwrap(graph: Graph, given: Any, arg: Arg) -> Any:
    if isinstance(given, Tensor):
        return graph._value(given, as_resource=DATA_TYPES.get(arg.type) is types.resource)
    if isinstance(given, list | tuple):
        return [_unwrap(graph, item, arg) for item in given]
    if isinstance(given, str | bytes):
        return np.array(given.encode() if isinstance(given, str) else given, object)[()]
    return given.copy() if isinstance(given, np.ndarray) else given


def _input_lengths(definition: OpDef, operands: Sequence[Any]) -> Attributes:
    pairs = zip(definition.inputs, operands, strict=True)
    return {a.length_attr: len(x) if a.number_attr else x for a, x in pairs if a.length_attr}


def _require_types(definition: OpDef, operands: Sequence[Any], attrs: Attributes) -> None:
    """A number must not be rounded to fit, either."""
    expected, numbers = dict(attrs), []
    for arg, given in zip(definition.inputs, operands, strict=True):
        if arg.length_attr and not isinstance(given, list | np.ndarray):
            raise TypeError(f"'{arg.name}' must be a list of tensors")
        for item in () if arg.type_list_attr else _leaves(given):
            if not isinstance(item, Value):
                numbers.append((arg, item))
                continue
            wanted = DATA_TYPES.get(arg.type) or expected.setdefault(arg.type_attr, item.dtype)
            if item.dtype is not wanted:
                found = item.dtype.user_name
                raise TypeError(f"'{arg.name}' is {found}, but must be {wanted.user_name}")
    for arg, number in numbers:
        wanted = DATA_TYPES.get(arg.type) or expected.get(arg.type_attr)
        if wanted and wanted.is_integer and np.asarray(number).dtype.kind == "f":
            raise TypeError(f"'{arg.name}' has floats, but must be {wanted.user_name}")


def _leaves(given: Any) -> list[Any]:
    return [x for item in given for x in _leaves(item)] if isinstance(given, list) else [given]


def _attribute(kind: str, given: Any) -> Any:
    """None stands for the registry's default, where a shape does not use it for an unknown rank."""
    if kind == "shape":
        return ShapeAttr(
            None if given is None else from_sizes(-1 if n is None else n for n in given)
        )
    if given is None:
        return None
    if kind.startswith("list("):
        return tuple(_attribute(kind[5:-1], item) for item in given)
    if kind == "tensor":
        return TfBuilder(Block()).const(given).constant
    return _CONVERSIONS[kind](given)
