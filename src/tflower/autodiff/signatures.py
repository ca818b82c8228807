"""What the gradient model and the training step both do to a signature."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Collection

import numpy as np

from tflower.autodiff import custom
from tflower.dialects.gradient_marks import REREAD, SHAPES_INPUT
from tflower.dialects.tf_saved_model import BOUND_INPUT, INDEX_PATH, global_tensor, named_inputs
from tflower.ir import types
from tflower.ir.attributes import SymbolRef
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Value
from tflower.ir.locations import CallSiteLoc, Location, NameLoc, node_name
from tflower.ir.symbols import entry_functions
from tflower.ir.types import handle_type
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.size_sources import SizeSources
from tflower.passes.prune import remove_dead_functions, remove_dead_ops
from tflower.passes.signatures import add_argument


def unused_name(name: str, taken: Collection[str]) -> str:
    candidates = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))
    return next(candidate for candidate in candidates if candidate not in taken)


def add_variable(module: Op, function: Op, name: str, value: Constant) -> Value:
    """Returns its handle."""
    module.body.insert(global_tensor(name, value, None, NameLoc(name)))
    type = handle_type(types.resource, value.type)
    return add_argument(function, type, {BOUND_INPUT: SymbolRef(name)})


def add_input(function: Op, name: str, like: Value) -> Value:
    """One that must have the shape of `like`. Broadcasting would hide that it does not."""
    name, sizes = unused_name(name, named_inputs(function)), SizeSources(function.body.arguments)
    given = add_argument(function, like.type.erased, {INDEX_PATH: (name,)})
    tf = TfBuilder(function.body, function.body.terminator, NameLoc(name))
    if like.is_static:
        return given
    if not like.has_rank:
        return tf.Reshape(given, tf.Shape(like))
    shape = sizes.of(tf, like)
    fits = tf.All(tf.Equal(tf.Shape(given), shape), 0)
    message = np.array(f"input '{name}' must have the shape".encode(), object)
    tf.call("Assert", fits, [message, shape], **{SHAPES_INPUT: name})
    return sizes.tie(tf, given, like)


def tidy(module: Op) -> None:
    custom.forget_gradients(module)
    for op in (op for op in module.walk() if op.name == REREAD):
        op.replace_with(op.operands[:1])
    remove_dead_ops(module)
    remove_dead_functions(module)
    for function in entry_functions(module):
        _tell_nodes_apart(function)


def _tell_nodes_apart(function: Op) -> None:
    """Verification finds a tensor by its op's location, and one rule builds many ops."""
    counts: Counter[Location] = Counter()
    for op in (op for op in function.body if not op.info.constant):
        counts[location := op.location] += 1
        if counts[location] > 1:
            name = node_name(location) or "node"
            op.location = CallSiteLoc(NameLoc(f"{name}_{counts[location]}"), location)
