"""What tf-mlir-translate's flags say about importing a GraphDef."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tflower.formats import protos
from tflower.frontends.tensorflow import values
from tflower.ir import types
from tflower.ir.diagnostics import error
from tflower.ir.dims import Shape, from_sizes
from tflower.ir.types import HandleType, TensorType, Type

_COMMA_OUTSIDE_PARENTHESES = re.compile(r",(?![^()]*\))")
_DATA_TYPE = re.compile(r"(?P<outer>\w+)(?:\((?:(?P<shape>[^:()]*):)?(?P<held>\w+)\))?")


@dataclass(frozen=True)
class Feed:
    """A tensor that becomes an argument. With no `element`, the graph says what it holds."""

    name: str
    shape: Shape | None = ()
    element: Type | None = None


@dataclass(frozen=True)
class GraphOptions:
    feeds: Sequence[Feed] = ()
    outputs: Sequence[str] = ()
    control_outputs: Sequence[str] = ()
    prune: bool = False
    as_function: bool = False
    """`_Arg` and `_Retval` nodes become the arguments and results."""
    convert_legacy_fed_inputs: bool = False
    upgrade_legacy: bool = False
    infer_shapes: bool = False
    use_output_shapes: bool = False
    """Each node's `_output_shapes` go into its types."""
    compile_device_type: str = ""
    soft_placement: bool = False
    record_original_names: bool = False
    keep_names: bool = False
    """Functions and devices are named as in the graph, even functions that it does not define."""


def parse_feeds(names: str, data_types: str, shapes: str) -> list[Feed]:
    """From lists such as `a,b`, `DT_FLOAT,DT_RESOURCE(2,3:DT_INT32)` and `?,8:*`."""
    tensors = comma_list(names)
    elements = _COMMA_OUTSIDE_PARENTHESES.split(data_types) if data_types else [""] * len(tensors)
    sizes = shapes.split(":") if shapes else [""] * len(tensors)
    try:
        for what, given in (("data types", elements), ("shapes", sizes)):
            if len(given) != len(tensors):
                raise ValueError(f"there are {len(tensors)} input arrays, but {len(given)} {what}")
        return list(map(Feed, tensors, map(_shape, sizes), map(_element, elements)))
    except ValueError as fault:
        raise error("bad-usage", str(fault)) from None


def comma_list(text: str) -> list[str]:
    return [item for item in text.split(",") if item]


def _shape(text: str) -> Shape | None:
    if text == "*":
        return None
    sizes = [size.strip() for size in comma_list(text)]
    if not all(size in ("?", "-1") or size.isdecimal() for size in sizes):
        raise ValueError(f"'{text}' is not a shape such as 1,?,3 or *")
    return from_sizes(-1 if size == "?" else int(size) for size in sizes)


def _element(text: str) -> Type | None:
    if not text:
        return None
    if (parts := _DATA_TYPE.fullmatch(text)) is None:
        raise ValueError(f"'{text}' is not a data type such as DT_FLOAT or DT_RESOURCE(2:DT_INT32)")
    outer = values.data_type(protos.data_type_number(parts["outer"]))
    if not parts["held"]:
        return outer
    if outer not in (types.resource, types.variant):
        raise ValueError(f"{parts['outer']} takes no subtypes")
    held = values.data_type(protos.data_type_number(parts["held"]))
    return HandleType(outer, (TensorType(_shape(parts["shape"] or ""), held),))
