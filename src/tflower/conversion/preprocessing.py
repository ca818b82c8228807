"""Parts a model that starts from bytes or text: into its preprocessing, and the rest."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from tflower.analysis.preprocessing import (
    TABLE_READERS,
    Preprocessing,
    has_weights,
    needed_by,
    preprocessing_of,
)
from tflower.conversion.request import Target
from tflower.dialects.tf_saved_model import bound_inputs, named_inputs, named_outputs
from tflower.formats.inputs import shape_text
from tflower.frontends.cutting import Cutter, by_key, derived, with_cuts
from tflower.frontends.selection import Selection
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import Diagnostic, Error, error
from tflower.ir.locations import nodes
from tflower.ir.pass_manager import PassManager
from tflower.passes import pipeline

_REFUSALS = ("unsupported-op", "unknown-op", "unsupported-type")
_MOST_LISTED = 8


class Cut:
    """Where each signature's preprocessing ends. Raises Error if one cannot be parted."""

    def __init__(self, model: Selection) -> None:
        self.cutter = Cutter(model)
        self.functions = by_key(self.cutter.simplified)
        self.fronts = {key: x for key in self.functions if (x := self._front(key)).ops}
        self.tensors = {
            key: {self.cutter.tensors[key].names[x.origin]: x for x in front.results if x.origin}
            for key, front in self.fronts.items()
        }

    def _front(self, key: str) -> Preprocessing:
        function, names = self.functions[key], self.cutter.tensors[key].names
        front = preprocessing_of(function, lambda x: x.origin in names)
        if front is None:
            message = f"in signature '{key}', no named tensors lie between strings and arithmetic"
            raise error("cannot-cut", message, hint="export the preprocessing on its own")
        first = set(front.ops)
        rest = (op for op in function.body if op not in first)
        if (loop := next(filter(has_weights, front.ops), None)) and not any(map(has_weights, rest)):
            message = "this loop or branch both reads the strings and runs the model's layers"
            hint = "export the model with its decoding in a map_fn of its own"
            if pins := _flags("--input", [f"{name}=1" for name in _batches(function)]):
                hint = f"fix the batch at one with {shlex.join(pins)}, or {hint}"
            raise error("cannot-cut", message, loop.location, hint=hint)
        changing = {
            name
            for other in self.functions.values()
            for x, name in bound_inputs(other).items()
            if any(op.name not in TABLE_READERS for op in x.users)
        }
        inside = {inner for op in needed_by(front.ops) for inner in op.walk()}
        for x, name in bound_inputs(function).items():
            if name in changing and not inside.isdisjoint(x.users):
                message = f"the preprocessing reads '{name}', which the model changes"
                raise error("cannot-cut", message, hint="choose signatures that do not change it")
        return front

    def halves(self) -> tuple[Selection, Selection]:
        """The first takes the whole model's inputs, and gives exactly those of the second."""
        names = {key: list(tensors) for key, tensors in self.tensors.items()}
        rest = self.cutter.between(names)
        passed = {key: list(named_inputs(function)) for key, function in by_key(rest).items()}
        front = self.cutter.before(names, passed)
        return derived(self.cutter.model, front), derived(self.cutter.model, rest)


def _batches(function: Op) -> list[str]:
    """The inputs that are any number of strings."""
    inputs = ((name, x) for name, x in named_inputs(function).items() if x.dtype is types.string)
    return [name for name, x in inputs if x.has_rank and x.rank == 1 and not x.is_static]


def meaning(x: Value) -> str:
    """Its type, and for a parsed feature its key, which the tensor's name does not tell."""
    found = f"{x.dtype.user_name} {shape_text(x.tensor_type.erased.shape)}"
    if op := x.producer("tf.ParseExample", "tf.ParseExampleV2", "tf.ParseSingleExample"):
        from tflower.ops.text.examples import features_of

        keys = (feature.key for feature in features_of(op) if feature.values is x)
        return found + "".join(f", the feature '{key}'" for key in keys)
    return found


def with_cut_offered(model: Selection, to: Target, faults: list[Diagnostic]) -> list[Diagnostic]:
    """Where a target has refused the preprocessing, one hint replaces those of its ops."""
    if not any(fault.code in _REFUSALS for fault in faults) or not _has_strings(model):
        return faults
    try:
        with PassManager().stage("cut"):
            cut = Cut(model.only(model.only_signature()) if to == "stablehlo" else model)
            early = _node_names([op for front in cut.fronts.values() for op in front.ops])
            solved = [x for x in faults if x.node in early or x.code == "unsupported-type"]
            if not (solved and early):
                return faults
            flags = _flags_that_cut(cut)
    except Error as failure:
        return [*faults, *(x for x in failure.diagnostics if x.code == "cannot-cut")]
    others = [x for x in faults if x.node not in early]
    kept = _outputs_to_keep(cut, {fault.node for fault in others}, to == "tflite")
    outputs = _flags("--output", kept)
    ways = [f"to leave that to the app, pass: {shlex.join(flags + outputs)}"] * bool(flags)
    ways += [
        f"to write it as a SavedModel, pass: {shlex.join(['--preprocessing', 'DIR', *outputs])}"
    ]
    if all("--allow-flex" in fault.hint for fault in solved):
        ways.append("if the app can link the Flex delegate, pass: --allow-flex")
    if all("--allow-custom-ops" in fault.hint for fault in solved):
        ways.append("if the app can register the kernels, pass: --allow-custom-ops")
    tensors = {name: x for own in cut.tensors.values() for name, x in own.items()}
    ends = [f"'{name}' ({meaning(x)})" for name, x in list(tensors.items())[:_MOST_LISTED]]
    more = f" and {len(tensors) - len(ends)} more" * (len(tensors) > len(ends))
    message = f"the work on bytes or text ends at {', '.join(ends)}{more}"
    offer = Diagnostic("preprocessing", message, hint="\n        ".join(ways), severity="note")
    quiet = [replace(x, hint="") if x in solved else x for x in faults]
    return [*quiet, offer]


def _has_strings(model: Selection) -> bool:
    with suppress(Error):
        values = (x for op in model.import_module().walk() for x in (*op.operands, *op.results))
        return any(isinstance(x.type, types.TensorType) and x.dtype is types.string for x in values)
    return False


def _node_names(ops: Sequence[Op]) -> set[str]:
    return {node.name for op in ops for x in op.walk() for node in nodes(x.location) if node.name}


def _outputs_to_keep(cut: Cut, refused: set[str], holds_strings: bool) -> list[str]:
    """None, unless the target also refuses some outputs of strings, such as class names."""
    kept: dict[str, bool] = {}
    for function in cut.functions.values():
        for name, x in named_outputs(function).items():
            is_refused = not refused.isdisjoint(_node_names([*needed_by([x.op] if x.op else [])]))
            kept[name] = x.dtype is not types.string or (holds_strings and not is_refused)
    return [] if all(kept.values()) else [name for name in kept if kept[name]]


def _flags_that_cut(cut: Cut) -> list[str]:
    """They are tried first. A name may mean another tensor in another signature."""
    model = cut.cutter.model
    for keys in dict.fromkeys([tuple(cut.functions), tuple(cut.fronts)[:1]]):
        tensors = {name: x for key in keys for name, x in cut.tensors.get(key, {}).items()}
        shapes = {name: x.tensor_type.erased.shape for name, x in tensors.items()}
        choice = replace(model, named_signatures=keys, shapes={**model.shapes, **shapes})
        with suppress(Error):
            PassManager().run(module := with_cuts(choice).import_module(), pipeline.PASSES)
            if all(_is_cut(f, tensors, cut.tensors.get(k, {})) for k, f in by_key(module).items()):
                chosen = _flags("--signature", keys if len(keys) < len(cut.functions) else ())
                inputs = [k if x is None else f"{k}={shape_text(x)}" for k, x in shapes.items()]
                return chosen + _flags("--input", inputs)
    return []


def _is_cut(function: Op, names: dict[str, Value], own: dict[str, Value]) -> bool:
    front = preprocessing_of(function, lambda x: True)
    takes_strings = any(x.dtype is types.string for x in own.values())
    is_clear = takes_strings or not (front and front.ops)
    return is_clear and names.keys() & named_inputs(function).keys() == own.keys()


def _flags(flag: str, values: Sequence[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]
