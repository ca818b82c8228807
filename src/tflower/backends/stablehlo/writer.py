"""Writes a lowered function as the text of a module with one `@main`."""

from __future__ import annotations

import io
from collections.abc import Mapping
from typing import TextIO

from tflower.dialects.tf_saved_model import bound_inputs, named_inputs, named_outputs
from tflower.ir.core import Op, Value
from tflower.ir.literals import quote
from tflower.ir.text.printer import Printer


def is_dynamic(function: Op) -> bool:
    return not all(argument.is_static for argument in function.body.arguments)


def write(function: Op, stream: TextIO) -> None:
    """An op at a time, so that no more weights are in memory than one constant's."""
    printer = Printer(function, generic=False, locations=False)
    printer.write = stream.write  # type: ignore[assignment]
    names: Mapping[Value, str] = {x: name for name, x in named_inputs(function).items()}
    names = {**names, **bound_inputs(function)}
    arguments = (f"{printer.value(x)}: {_named(x, names[x])}" for x in function.body.arguments)
    results = (_named(x, name) for name, x in named_outputs(function).items())
    # XlaCallModule refines only a module that has this attribute.
    attributes = "attributes {jax.uses_shape_polymorphism = true} " * is_dynamic(function)
    stream.write(f"module {attributes}{{\n")
    stream.write(f"func.func public @main({', '.join(arguments)}) -> ({', '.join(results)}) ")
    printer.region(function.regions[0], arguments=False)
    stream.write("\n}\n")


def text_of(function: Op) -> str:
    write(function, stream := io.StringIO())
    return stream.getvalue()


def _named(value: Value, name: str) -> str:
    return f"{value.type} {{tflower.name = {quote(name)}}}"
