"""The tfl dialect: TFLite's builtin ops. The back end declares how each is stored."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import partial

from tflower.dialects.syntax import (
    is_plain_name,
    named,
    parse_holder,
    parse_same_types,
    print_holder,
    print_same_types,
)
from tflower.ir.attributes import Attributes
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.definitions import Dialect, OpInfo, register
from tflower.ir.symbols import function_named, functions, symbol_table
from tflower.ir.types import ScalarType

CONST, NO_VALUE = "tfl.pseudo_const", "tfl.no_value"
COMPOSITE = "tfl.stablehlo_composite"
ACTIVATION = "fused_activation_function"
TENSOR = "tfl.pseudo_tensor"
"""Our addition: a file's tensor that no op makes, and that is no plain constant."""
INTERMEDIATES = "tfl.intermediates"
"""How many of an op's last operands only give the scales of what is inside its kernel."""

# What the reader records so that the writer can give the same file back. Each is optional.
FILE = "tfl.file"
"""On a module: its `description`, `metadata`, appended `files` and the `rest`."""
SUBGRAPHS = "tfl.subgraphs"
"""On a function, or an op with regions: each one's `name`, `index` and the records of `inputs`."""
TENSORS = "tfl.tensors"
"""On an op: a record of each result, with its `name`, `index` and what its type does not say."""
VERSION = "tfl.version"
"""An op's version, and a checksum of what that depends on."""
OPTIONS_TABLE, REST = "tfl.options_table", "tfl.rest"
OMITTED = "tfl.omitted"
"""On a layer whose absent bias the file does not even list."""
NARROWED = "tfl.narrowed"
"""On a function: the outputs that are int32, though the source's are int64."""
IS_VARIABLE = "tfl.is_variable"
"""On a constant in TensorFlow's text that stands for a variable tensor."""
UNSIGNED = "tfl.unsigned"
"""On a public function that the file gives no signature."""

BODIES = {
    "tfl.stablehlo_reduce": "body_subgraph_index",
    "tfl.stablehlo_reduce_window": "body_subgraph_index",
    "tfl.stablehlo_scatter": "update_computation_subgraph_index",
    "tfl.stablehlo_sort": "comparator_subgraph_index",
}
"""The option that names each op's function of scalars."""

_SHORT_FORM = {
    "add", "div", "floor_div", "greater", "greater_equal", "less", "less_equal", "logical_and",
    "logical_or", "mul", "not_equal", "pow", "squared_difference", "sub",
}  # fmt: skip
_READ_ONLY = {
    "if", "while", "var_handle", "read_variable", "hashtable", "hashtable_find", "hashtable_size",
    "random_uniform", "random_standard_normal", "multinomial", "pseudo_tensor",
}  # fmt: skip
_INHERENT: dict[str, Collection[str]] = {
    "basic_lstm": ("cell_clip", ACTIVATION, "kernel_type", "proj_clip"),
    "custom_tf": (),
    "while": ("is_stateless",),
}
_WRITES = {
    "assign_variable", "call_once", "custom", "custom_tf", "hashtable_import",
    "stablehlo_custom_call",
}  # fmt: skip


def is_state(value: Value) -> bool:
    """Whether it is a variable tensor: one that ops change in place, and that outlasts a call."""
    return (op := value.producer(TENSOR)) is not None and "is_variable" in record_of(op.result)


def record_of(value: Value) -> Attributes:
    """What the reader recorded of an op's result, if anything."""
    records = value.op.attrs.get(TENSORS, ()) if value.op else ()
    return records[value.index] if value.index < len(records) else {}


def without_records(attrs: Attributes) -> Attributes:
    """For an op that is like another, but is not the one that the file had."""
    return {name: value for name, value in attrs.items() if name not in (TENSORS, VERSION, OMITTED)}


def true_operands(op: Op) -> list[Value]:
    return op.operands[: len(op.operands) - op.attrs.get(INTERMEDIATES, 0)]


def callee(op: Op, option: str) -> Op:
    """The function that an option names."""
    module = op
    while module.parent:
        module = module.parent
    if module is op:
        raise Unknown("it is in no module")
    return function_named(op.attrs[option].name, op, symbol_table(module), 0)


def running_functions(module: Op) -> list[Op]:
    """Without the functions of scalars. A kernel recognizes their ops, and does not run them."""
    bodies = {op.attrs[BODIES[op.name]].name for op in module.walk() if op.name in BODIES}
    return [function for function in functions(module) if function.attrs["sym_name"] not in bodies]


def _verify_control_node(op: Op) -> Iterator[str]:
    if len(op.regions) != 1 or not op.regions[0].blocks or not op.results:
        yield "requires one region and a control result"


_CONTROL_NODE = OpInfo(
    result_names=named("outputs", "control"),
    parse=partial(parse_holder, "controls", "tfl.yield", ScalarType("!tfl.control")),
    print=partial(print_holder, "controls"),
    verify=_verify_control_node,
)


def _lookup(name: str) -> OpInfo:
    if name == "control_node":
        return _CONTROL_NODE
    is_short = name in _SHORT_FORM
    name = name.partition(".")[0]
    return OpInfo(
        pure=name not in _READ_ONLY | _WRITES,
        read_only=name in _READ_ONLY,
        constant=name in ("pseudo_const", "pseudo_qconst"),
        terminator=name == "yield",
        inherent=_INHERENT.get(name, is_plain_name),
        parse=parse_same_types if is_short else None,
        print=print_same_types if is_short else None,
    )


register(Dialect("tfl", _lookup))
_STATISTICS = OpInfo(read_only=True, inherent=is_plain_name)
register(Dialect("quantfork", {"stats": _STATISTICS}.get))
