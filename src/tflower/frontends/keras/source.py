"""A Keras model, which JAX traces to StableHLO for that front end to import."""

from __future__ import annotations

import copy
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from tflower.dialects.tf_saved_model import (
    BOUND_INPUT,
    DEFAULT_SIGNATURE,
    EXPORTED_NAMES,
    INDEX_PATH,
    global_tensor,
    named_inputs,
    set_outputs,
)
from tflower.frontends.source import Source, with_signatures
from tflower.frontends.stablehlo.importer import import_main
from tflower.frontends.stablehlo.reading import read_main
from tflower.ir import types
from tflower.ir.attributes import SymbolRef
from tflower.ir.constants import Constant
from tflower.ir.core import Block, Op, Value
from tflower.ir.diagnostics import error
from tflower.ir.dims import ANY, Dim, Shape
from tflower.ir.locations import UNKNOWN, Location, NameLoc, nodes
from tflower.ir.names import Names
from tflower.ir.pass_manager import PassManager
from tflower.ir.symbols import entry_functions, update_type
from tflower.ir.types import handle_type
from tflower.ops.stablehlo.rules import needed_ops
from tflower.runtimes.keras.process import Process
from tflower.runtimes.keras.runtime import Keras
from tflower.runtimes.keras.traced import Engine, Pins, Traced, Variable
from tflower.runtimes.runtime import Runtime


class KerasModel(Source):
    format = "Keras"
    signatures = (DEFAULT_SIGNATURE,)

    def __init__(self, path: Path, engine: Engine | None = None) -> None:
        """`engine` has the model live. Without one, a child process loads the file."""
        self._engine = engine or Process(f"{__package__}.loading:program", path)
        self._pins: Pins = {}

    def with_shapes(self, shapes: Mapping[str, Shape | None]) -> Self:
        pins = {
            name: [_pin(size, f"{name} {axis}") for axis, size in enumerate(shape)]
            for name, shape in shapes.items()
            if shape is not None
        }
        if pins == self._pins:
            return self
        pinned = copy.copy(self)
        pinned._pins = pins
        vars(pinned).pop("_read", None)
        return pinned

    @functools.cached_property
    def _read(self) -> tuple[Op, list[str]]:
        with PassManager().stage("read"):
            traced = self._engine.trace(self._pins)
            return _imported(traced), [variable.name for variable in traced.variables]

    @property
    def _module(self) -> Op:
        return self._read[0]

    def variable_names(self) -> Sequence[str]:
        return self._read[1]

    @property
    def declared_inputs(self) -> list[str]:
        """In the model's own order."""
        return list(named_inputs(entry_functions(self._module)[0]))

    def import_module(
        self,
        signatures: Sequence[str],
        inputs: Sequence[str],
        outputs: Sequence[str],
        islands: bool = False,
    ) -> Op:
        """`inputs` come first among the inputs; `outputs`, if any, are all that it keeps."""
        module = with_signatures(self._module, self.signatures, outputs)
        [function] = entry_functions(module)
        pairs = list(zip(function.body.arguments, function.attrs["arg_attrs"], strict=True))
        order = dict.fromkeys([*inputs, *sorted(self.declared_inputs)])
        places = {(name,): place for place, name in enumerate(order)}
        pairs.sort(key=lambda pair: places.get(pair[1].get(INDEX_PATH), len(places)))
        function.body.arguments = [argument for argument, _ in pairs]
        function.attrs["arg_attrs"] = tuple(attrs for _, attrs in pairs)
        for index, argument in enumerate(function.body.arguments):
            argument.index = index
        update_type(function)
        return module

    def reference(self) -> Runtime:
        return Keras(self._module, self._engine)


def _pin(size: Dim, place: str) -> int | str:
    return size if isinstance(size, int) else place if size is ANY else str(hash(size))


def _imported(traced: Traced) -> Op:
    main = read_main(traced.text.encode(), "the traced model")
    body, count = main.function.body, len(traced.inputs)
    for op in body.walk():
        op.location = _layer_at(op.location, traced.layers)
    arguments, results = list(main.inputs.values()), list(main.outputs.values())
    variables = dict(zip(arguments[count:], traced.variables, strict=True))
    _require_no_randomness(body, results, variables)
    state = {x: variables[x] for x in (arguments[count + index] for index in traced.written)}
    weights = [x for x in variables if x not in state]
    for x in weights:
        attrs = {"value": Constant.of(variables[x].value)}
        weight = Op("stablehlo.constant", (), [x.type], attrs, location=NameLoc(variables[x].name))
        x.replace_uses(body.insert(weight, body.first).result)
    body.remove_arguments(weights)
    inputs = dict(zip(traced.inputs, arguments, strict=False))
    inputs |= {f"state {index}": x for index, x in enumerate(state)}
    function = import_main(main._replace(inputs=inputs), results)
    function.attrs[EXPORTED_NAMES] = (DEFAULT_SIGNATURE,)
    function.attrs["arg_attrs"] = tuple({INDEX_PATH: (name,)} for name in traced.inputs)
    _bind_state(function, list(state.values()))
    outputs = dict(zip(traced.outputs, function.body.terminator.operands, strict=False))
    set_outputs(function, dict(sorted(outputs.items())))
    assert function.parent is not None
    return function.parent


def _layer_at(location: Location, layers: Mapping[str, str]) -> Location:
    """JAX writes `jit(call)/model/layer/primitive`, and then the calls that lead there."""
    steps = [
        step
        for node in nodes(location)[:1]
        for call in (*reversed(node.callers), node)
        for step in call.name.split("/")
    ]
    names = [layers[step] for step in dict.fromkeys(steps) if layers.get(step)]
    return NameLoc("/".join(names or steps[-1:])) if steps else UNKNOWN


def _require_no_randomness(
    body: Block, results: Sequence[Value], variables: Mapping[Value, Variable]
) -> None:
    needed = (inner for op in needed_ops(body, results) for inner in op.walk())
    for op in needed:
        if any(x in variables and variables[x].is_seed for x in op.operands):
            message = "the layer draws random numbers as it predicts"
            hint = "build the model without it, or make the noise an input"
            raise error("unsupported-op", message, op.location, hint=hint)


def _bind_state(function: Op, state: Sequence[Variable]) -> None:
    """Its last arguments become reads of variables, and its last results are written to those."""
    body, names, module = function.body, Names([function.attrs["sym_name"]]), function.parent
    assert module is not None
    olds = body.arguments[len(body.arguments) - len(state) :]
    handles = []
    for variable, old in zip(state, olds, strict=True):
        name, place = names.claim(variable.name, "_"), NameLoc(variable.name)
        module.body.insert(global_tensor(name, Constant.of(variable.value), None, place), function)
        function.attrs["arg_attrs"] += ({BOUND_INPUT: SymbolRef(name)},)
        handles.append(body.add_argument(handle_type(types.resource, old.tensor_type)))
        read = Op("tf.ReadVariableOp", handles[-1:], [old.type], location=place)
        old.replace_uses(body.insert(read, body.first).result)
    body.remove_arguments(olds)
    news = body.terminator.operands[len(body.terminator.operands) - len(state) :]
    for pair in zip(handles, news, strict=True):
        body.insert(Op("tf.AssignVariableOp", pair, location=read.location), body.terminator)
