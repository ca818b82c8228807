"""A TensorFlow 2 SavedModel's functions, variables and constants, by their Python names."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Collection, Iterator, Mapping, Sequence

from tflower.analysis.callees import partitioned_call_attrs
from tflower.dialects import tf_saved_model as saved
from tflower.formats.protos import Message
from tflower.frontends.tensorflow import values
from tflower.frontends.tensorflow.meta_graph import MetaGraph
from tflower.frontends.tensorflow.object_graph import IndexPath, leaves
from tflower.ir import types
from tflower.ir.attributes import Attributes, SymbolRef
from tflower.ir.constants import Constant
from tflower.ir.core import Block, Op
from tflower.ir.diagnostics import Error, error, suggestion
from tflower.ir.locations import UNKNOWN
from tflower.ir.symbols import (
    argument_attrs,
    new_function,
    referenced_symbols,
    symbol_table,
    update_type,
)
from tflower.ir.types import handle_type
from tflower.tfcompat.translate.importer.finishing import finish
from tflower.tfcompat.translate.importer.module import ModuleBuilder, as_saved_model
from tflower.tfcompat.translate.importer.options import GraphOptions

_NAMED_KINDS = ("constant", "function", "variable")
# Objects that share children have exponentially many paths.
_MOST_PATHS = 32
_HINT = "give it @tf.function(input_signature=[...]), or leave it out of the exported names"


def import_objects(model: MetaGraph, exported: Collection[str] = ()) -> Op:
    """`exported` are dotted paths from the saved object. With none, everything is exported."""
    objects = model.proto.object_graph_def
    if not objects.nodes:
        hint = "TensorFlow 1 saved it; use -savedmodel-signaturedefs-to-mlir"
        raise error("bad-file", f"{model.folder} has no object graph", hint=hint)
    paths = _paths(objects.nodes, exported)
    known = sorted(path for listed in paths.values() for path in listed)
    for name in (name for name in exported if name not in known):
        hint = suggestion(name, known, "names")
        raise error("unknown-name", f"there is no function or variable '{name}'", hint=hint)
    public = {
        number: tuple(path for path in listed if not exported or path in exported)
        for number, listed in paths.items()
    }
    builder = ModuleBuilder(model.program, GraphOptions(infer_shapes=True), ())
    try:
        tensors = {
            number: builder.module.body.insert(_global(model, number, public[number], listed[0]))
            for number, listed in paths.items()
            if not objects.nodes[number].HasField("function")
        }
        wanted = {
            names: _concrete_function(objects, number, names[0])
            for number, names in public.items()
            if names and number not in tensors
        }
        symbols = {names: builder.function(name).name for names, name in wanted.items()}
    except ValueError as fault:
        raise error("bad-graph", f"the object graph is malformed: {fault}") from None
    module = builder.finish()
    table, uses = symbol_table(module), Counter([*referenced_symbols(module), *symbols.values()])
    for names, symbol in symbols.items():
        function = table[symbol]
        if uses[symbol] > 1:
            name = builder.names.claim(f"__sm_exported_{symbol}", "_")
            function = module.body.insert(_caller_of(function, name))
        _export(function, names, objects.concrete_functions[wanted[names]], tensors)
    return as_saved_model(finish(module, builder.options))


def _paths(nodes: Sequence[Message], wanted: Collection[str]) -> dict[int, list[str]]:
    """The dotted names of each object that has a symbol, the most readable first."""
    paths: dict[int, list[str]] = {}
    visits: Counter[int] = Counter()
    pending: deque[tuple[str, tuple[int, ...]]] = deque([("", (0,))])
    while pending:
        path, chain = pending.popleft()
        if nodes[chain[-1]].WhichOneof("kind") in _NAMED_KINDS:
            paths.setdefault(chain[-1], []).append(path)
        for child in nodes[chain[-1]].children:
            number, name = child.node_id, f"{path}.{child.local_name}" if path else child.local_name
            is_due = visits[number] < _MOST_PATHS or any(x.startswith(name) for x in wanted)
            if is_due and 0 <= number < len(nodes) and number not in chain:
                visits[number] += 1
                pending.append((name, (*chain, number)))
    return {
        number: sorted(paths[number], key=lambda path: (path[-1:].isdigit(), len(path), path))
        for number in sorted(paths)
    }


def _global(model: MetaGraph, number: int, names: Sequence[str], path: str) -> Op:
    node = model.proto.object_graph_def.nodes[number]
    symbol = f"__sm_node{number}__{names[0] if names else path}"
    if node.HasField("variable"):
        tensor = saved.global_tensor(symbol, model.variables.of_object(number), None, UNKNOWN)
        tensor.attrs["type"] = tensor.attrs["type"].with_shape(values.shape(node.variable.shape))
    else:
        source = model.program.main.nodes.get(node.constant.operation)
        value = source and values.tensor(source.attr["value"].tensor, UNKNOWN)
        if not isinstance(value, Constant):
            raise ValueError(f"the constant '{path}' has no value")
        tensor = saved.global_tensor(symbol, value, None, UNKNOWN)
        del tensor.attrs["is_mutable"]
    tensor.attrs[saved.EXPORTED_NAMES] = tuple(names)
    return tensor


def _concrete_function(objects: Message, number: int, name: str) -> str:
    traces = objects.nodes[number].function.concrete_functions
    if len(traces) != 1:
        raise _unexportable(name, f"it has {len(traces)} concrete functions, not one")
    return str(traces[0])


def _caller_of(callee: Op, name: str) -> Op:
    """An exported function may not be called, so one that is gets a wrapper."""
    type = callee.attrs["function_type"]
    block = Block(type.inputs)
    attrs = partitioned_call_attrs(callee.attrs["sym_name"])
    call = block.insert(Op("tf.StatefulPartitionedCall", block.arguments, type.results, attrs))
    return new_function(name, block, call.results, callee.attrs | {"sym_name": name})


def _export(
    function: Op, names: tuple[str, ...], concrete: Message, tensors: Mapping[int, Op]
) -> None:
    if not all(number in tensors for number in concrete.bound_inputs):
        why = "it captures a table, an asset or a tensor that is no attribute of the model"
        hint = "use -savedmodel-signaturedefs-to-mlir"
        raise error("unsupported-signature", f"cannot export '{names[0]}': {why}", hint=hint)
    bound = [tensors[number] for number in concrete.bound_inputs]
    positional = concrete.canonicalized_input_signature.tuple_value.values[:1]
    inputs = [path for value in positional for path in _tensor_paths(value, names[0])]
    outputs = list(_tensor_paths(concrete.output_signature, names[0]))
    type = function.attrs["function_type"]
    if (len(inputs) + len(bound), len(outputs)) != (len(type.inputs), len(type.results)):
        raise _unexportable(names[0], "its signature does not account for all its tensors")
    roles: list[Attributes] = [{saved.INDEX_PATH: path} for path in inputs]
    roles += [{saved.BOUND_INPUT: SymbolRef(tensor.attrs["sym_name"])} for tensor in bound]
    function.attrs |= {
        "arg_attrs": tuple(a | b for a, b in zip(argument_attrs(function), roles, strict=True)),
        "res_attrs": tuple({saved.INDEX_PATH: path} for path in outputs),
        saved.EXPORTED_NAMES: names,
    }
    del function.attrs["sym_visibility"]
    _bind(function, bound)


def _bind(function: Op, tensors: Sequence[Op]) -> None:
    """The trailing arguments become handles of these global tensors."""
    body, first = function.body, function.body.first
    arguments = body.arguments[len(body.arguments) - len(tensors) :]
    for argument, tensor in zip(arguments, tensors, strict=True):
        is_variable = "is_mutable" in tensor.attrs
        name, attrs = ("tf.Cast", {"Truncate": False}) if is_variable else ("tf.ReadVariableOp", {})
        adapter = body.insert(Op(name, (), [argument.type.erased], attrs), first)
        argument.replace_uses(adapter.result)
        argument.type = handle_type(types.resource, tensor.attrs["type"])
        adapter.set_operands([argument])
    update_type(function)


def _tensor_paths(nest: Message, function: str) -> Iterator[IndexPath]:
    for path, leaf in leaves(nest):
        if (kind := leaf.WhichOneof("kind")) == "tensor_spec_value":
            yield path
        elif kind != "none_value":
            raise _unexportable(function, f"it has a {kind}, not a tensor, at {list(path)}")


def _unexportable(name: str, why: str) -> Error:
    return error("unsupported-signature", f"cannot export '{name}': {why}", hint=_HINT)
