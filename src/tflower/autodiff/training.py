"""Adds a signature that trains, and two that read and restore the weights."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from tflower.autodiff.losses import ACTIVATIONS, LOSSES, activation_behind, source_of_probabilities
from tflower.autodiff.optimizers import OPTIMIZERS, Step, Weight
from tflower.autodiff.prepare import prepare
from tflower.autodiff.reverse import backpropagate
from tflower.autodiff.signatures import add_input, add_variable, tidy, unused_name
from tflower.autodiff.variables import initial_values
from tflower.dialects.tf_saved_model import (
    BOUND_INPUT,
    EXPORTED_NAMES,
    INDEX_PATH,
    bound_inputs,
    named_outputs,
    set_outputs,
    signature_key,
)
from tflower.ir.attributes import Attributes, SymbolRef
from tflower.ir.constants import Constant
from tflower.ir.core import Block, Op, Value
from tflower.ir.diagnostics import Diagnostic, error
from tflower.ir.locations import NameLoc
from tflower.ir.symbols import (
    entry_functions,
    new_function,
    symbol_table,
)
from tflower.ir.types import TensorType
from tflower.ops.core.builder import TfBuilder
from tflower.passes.simplify import in_signature

TRAIN, READ_WEIGHTS, RESTORE_WEIGHTS = "train", "read_weights", "restore_weights"


@dataclass(frozen=True)
class Recipe:
    output: str
    loss: str
    is_probability: bool | None
    """None if the user did not say."""
    optimizer: str
    rate: float
    momentum: float


def add_training(
    module: Op, serving: Op, variables: Sequence[str], recipe: Recipe
) -> tuple[list[str], list[Diagnostic]]:
    """Returns those of the variables that the loss depends on, which it trains, and notes."""
    for key in map(signature_key, entry_functions(module)):
        if key in (TRAIN, READ_WEIGHTS, RESTORE_WEIGHTS):
            hint = "leave it out, by naming the others with --signature"
            raise error("bad-input", f"the model has a signature '{key}' already", hint=hint)
    function = serving.clone({})
    function.attrs.pop("tf.entry_function", None)
    _export(module, function, TRAIN)
    set_outputs(function, {recipe.output: named_outputs(function)[recipe.output]})
    prepare(module, variables, [function])
    tf = TfBuilder(function.body, function.body.terminator, NameLoc("loss"))
    notes = _check_output(named_outputs(function)[recipe.output], recipe)
    loss = _add_loss(tf, function, recipe)
    set_outputs(function, {"loss": loss})
    weights = _weights(tf, function, loss, variables)
    tf.location = NameLoc(recipe.optimizer)
    new_variable = partial(_new_variable, module, function, set(symbol_table(module)))
    OPTIMIZERS[recipe.optimizer].apply(
        Step(tf, new_variable, recipe.rate, recipe.momentum), weights
    )
    _add_reader(module, weights)
    _add_restorer(module, weights)
    tidy(module)
    return [weight.name for weight in weights], notes


def _export(module: Op, function: Op, key: str) -> None:
    function.attrs |= {"sym_name": unused_name(key, symbol_table(module)), EXPORTED_NAMES: (key,)}
    module.body.insert(function)


def _check_output(output: Value, recipe: Recipe) -> list[Diagnostic]:
    activation, name = ACTIVATIONS.get(recipe.loss), recipe.output
    if not output.has_rank:
        hint = "pin the inputs' shapes with --input NAME=SHAPE"
        raise error("bad-input", f"the rank of the output '{name}' is unknown", hint=hint)
    if activation == "tf.Softmax" and output.shape[-1:] in ((), (1,)):
        message = f"the output '{name}' has no axis of classes for {recipe.loss}"
        raise error("bad-input", message, hint="for one probability, use binary-cross-entropy")
    if not activation or recipe.is_probability is not None or activation_behind(output, activation):
        return []
    if source := source_of_probabilities(output):
        message = f"the output '{name}' comes from this {source.name}, so it may not hold logits"
        hint = "say what it holds, with --probabilities or --logits"
        raise error("bad-input", message, source.location, hint=hint, op=source.name)
    message = f"the output '{name}' does not come from a {activation}, so it is taken as logits"
    hint = "if it holds probabilities, say --probabilities"
    return [Diagnostic("assumed-logits", message, hint=hint, severity="note")]


def _add_loss(tf: TfBuilder, function: Op, recipe: Recipe) -> Value:
    output, labels = named_outputs(function)[recipe.output], partial(add_input, function, "labels")
    losses = LOSSES[recipe.loss](tf, output, labels, bool(recipe.is_probability))
    return tf.Mean(losses, list(range(losses.rank))) if losses.rank else losses


def _weights(tf: TfBuilder, function: Op, loss: Value, variables: Sequence[str]) -> list[Weight]:
    values = initial_values(function)
    handles = {name: handle for handle, name in bound_inputs(function).items()}
    names = [name for name in variables if name in values]
    with in_signature(function):
        found = backpropagate(tf, [(loss, tf.const(1, loss.dtype))], [values[x] for x in names])
    weights = [
        Weight(name, values[name].tensor_type, handles[name], gradient)
        for name, gradient in zip(names, found, strict=True)
        if gradient is not None
    ]
    for weight in (weight for weight in weights if not weight.type.is_static):
        message = f"the variable '{weight.name}' may change shape, so it cannot be trained"
        raise error("bad-input", message, hint="choose the others with --train")
    return weights


def _new_variable(
    module: Op, function: Op, taken: set[str], name: str, type: TensorType, start: float = 0
) -> Value:
    taken.add(name := unused_name(name, taken))
    return add_variable(module, function, name, Constant.splat(start, type))


def _add_reader(module: Op, weights: Sequence[Weight]) -> None:
    tf = TfBuilder(Block(weight.handle.type for weight in weights), None, NameLoc(READ_WEIGHTS))
    outputs = {
        weight.name: tf.ReadVariableOp(handle, dtype=weight.type.dtype)
        for weight, handle in zip(weights, tf.block.arguments, strict=True)
    }
    _add_signature(module, READ_WEIGHTS, tf.block, _bindings(weights), outputs)


def _add_restorer(module: Op, weights: Sequence[Weight]) -> None:
    tf = TfBuilder(Block(weight.type for weight in weights), None, NameLoc(RESTORE_WEIGHTS))
    for weight, value in zip(weights, list(tf.block.arguments), strict=True):
        tf.call("AssignVariableOp", tf.block.add_argument(weight.handle.type), value)
    arguments = [*({INDEX_PATH: (weight.name,)} for weight in weights), *_bindings(weights)]
    # A signature must have an output.
    _add_signature(module, RESTORE_WEIGHTS, tf.block, arguments, {"count": tf.const(len(weights))})


def _bindings(weights: Sequence[Weight]) -> list[Attributes]:
    return [{BOUND_INPUT: SymbolRef(weight.name)} for weight in weights]


def _add_signature(
    module: Op, key: str, body: Block, arguments: Sequence[Attributes], outputs: Mapping[str, Value]
) -> None:
    function = new_function(key, body, [], {"arg_attrs": tuple(arguments)})
    set_outputs(function, outputs)
    _export(module, function, key)
