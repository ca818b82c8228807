"""Parts of a model, as models: those that begin or end at tensors inside its functions."""

from __future__ import annotations

import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from tflower.dialects.tf_saved_model import named_inputs, named_outputs, set_outputs, signature_key
from tflower.frontends.mlir import ModuleSource
from tflower.frontends.selection import Selection
from tflower.frontends.source import Source
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import error, listed, require_names
from tflower.ir.names import ENTRY_FUNCTION
from tflower.ir.pass_manager import PassManager
from tflower.ir.rewrite import RuleSet
from tflower.ir.symbols import entry_functions
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.registry import SIMPLIFICATIONS
from tflower.passes import pipeline
from tflower.passes.cutting import (
    InnerTensors,
    end_at,
    first_conditions,
    make_inputs,
    mixed_loops,
    remove_unbound_globals,
    replace_with_body,
)
from tflower.passes.freeze_variables import freeze_variables
from tflower.passes.lower_lists import LIST_RULES
from tflower.passes.simplify import simplify_with
from tflower.passes.track_list_lengths import track_list_lengths

_FIRST_CHANGE = pipeline.PASSES.index(freeze_variables)


class Derived(ModuleSource):
    """A changed copy of a model."""

    def __init__(self, module: Op, original: Source) -> None:
        remove_unbound_globals(module)
        for function in entry_functions(module):
            function.attrs.pop(ENTRY_FUNCTION, None)
        super().__init__(module, original.format)
        self.format, self._original = original.format, original

    def trainable_variables(self) -> Collection[str] | None:
        return self._original.trainable_variables()


def derived(model: Selection, module: Op) -> Selection:
    """`module` was imported from `model`, and so has its choices in place."""
    source = Derived(module, model.source)
    inputs = {name for function in entry_functions(module) for name in named_inputs(function)}
    keys = [key for key in model.named_signatures if key in source.signatures]
    shapes = {name: shape for name, shape in model.shapes.items() if name in inputs}
    return Selection(source, model.located, keys, shapes)


def inlined(model: Selection) -> Op:
    """With every node still in it, as it is in the source."""
    PassManager().run(module := model.import_module(), pipeline.PASSES[:_FIRST_CHANGE])
    return module


def by_key(module: Op) -> dict[str, Op]:
    return {signature_key(function): function for function in entry_functions(module)}


class Cutter:
    def __init__(self, model: Selection) -> None:
        self.model, self._module = model, inlined(model)
        for loop in filter(self._runs_once, mixed_loops(self._module)):
            replace_with_body(loop)
        self.tensors = {key: InnerTensors(f) for key, f in by_key(self._module).items()}

    def _runs_once(self, loop: Op) -> bool:
        module, copies = self._copy()
        twin = copies[loop.results[0]].op
        assert twin and twin.parent
        function = twin.parent
        set_outputs(function, dict(zip(("first", "second"), first_conditions(twin), strict=True)))
        _simplified(module)
        return [x.filled_with() for x in function.body.terminator.operands] == [True, False]

    @functools.cached_property
    def simplified(self) -> Op:
        """With all that is known of shapes, and with origins."""
        module, copies = self._copy()
        for old, new in copies.items():
            new.origin = old.origin
        return _simplified(module)

    def _copy(self) -> tuple[Op, dict[Value, Value]]:
        copies: dict[Value, Value] = {}
        module = self._module.clone(copies)
        # A copy forgets which sizes the user has named as equal.
        for function in entry_functions(self._module):
            for x in function.body.arguments:
                copies[x].type = x.type
        return module, copies

    def _found(
        self, key: str, names: Sequence[str], copies: Mapping[Value, Value]
    ) -> dict[str, Value]:
        own = self.tensors[key].values
        return {name: copies[own[name]] for name in names if name in own}

    def before(self, cuts: Mapping[str, Sequence[str]], passed: Mapping[str, Sequence[str]]) -> Op:
        """By signature: the tensors to give, and the inputs to give back beside them."""
        module, copies = self._copy()
        for key, function in by_key(module).items():
            if key in cuts:
                kept = {
                    name: x for name, x in named_inputs(function).items() if name in passed[key]
                }
                end_at(function, kept | self._found(key, cuts[key], copies))
            else:
                function.detach()
        return module

    def between(self, inputs: Mapping[str, Sequence[str]], outputs: Sequence[str] = ()) -> Op:
        """The source's own nodes, unless only simplifying frees them from what is cut off."""
        (plain, cuts), (simple, same) = (self._ending(inputs, outputs) for _ in range(2))
        ends = {key: named_outputs(function) for key, function in by_key(simple).items()}
        for key, function in by_key(simple).items():
            function.body.terminator.set_operands([*ends[key].values(), *same[key].values()])
            function.attrs["res_attrs"] += ({},) * len(same[key])
        _simplified(simple)
        is_separable = True
        for key, function in by_key(simple).items():
            values, count = function.body.terminator.operands, len(ends[key])
            found = dict(zip(same[key], values[count:], strict=True))
            set_outputs(function, dict(zip(ends[key], values[:count], strict=True)))
            is_separable &= len({x for x in found.values() if x.op and not x.constant}) == len(
                found
            )
            shaped = {name: x.tensor_type for name, x in found.items()}
            if found:
                make_inputs(function, found, shaped)
                make_inputs(by_key(plain)[key], cuts[key], shaped)
        return simple if is_separable and _input_count(simple) < _input_count(plain) else plain

    def _ending(
        self, inputs: Mapping[str, Sequence[str]], outputs: Sequence[str]
    ) -> tuple[Op, dict[str, dict[str, Value]]]:
        (module, copies), cuts = self._copy(), {}
        for key, function in by_key(module).items():
            cuts[key] = self._found(key, inputs.get(key, ()), copies)
            if len(set(cuts[key].values())) < len(cuts[key]):
                raise error(
                    "bad-input", f"two of the inputs {listed(cuts[key])} are the same tensor"
                )
            own = self._found(key, outputs, copies) | named_outputs(function)
            kept = {name: own[name] for name in outputs if name in own} if outputs else own
            set_outputs(function, kept)
            if outputs and not kept:
                function.detach()
        return module, cuts


def _simplified(module: Op) -> Op:
    """Only a list that has become a tensor shows the shape of its elements."""
    PassManager().run(module, [*pipeline.PASSES[_FIRST_CHANGE:], track_list_lengths])
    simplify_with(module, RuleSet(SIMPLIFICATIONS, LIST_RULES), TfBuilder)
    return module


def _input_count(module: Op) -> int:
    return sum(len(named_inputs(function)) for function in entry_functions(module))


def with_cuts(model: Selection) -> Selection:
    """The same choice, where it names tensors that are not the signatures' inputs and outputs."""
    if (ends := model.source.named_ends(model.signatures)) is None:
        return model
    inputs = [name for name in (*model.shapes, *model.constants) if name not in ends[0]]
    if not inputs and set(model.outputs) <= set(ends[1]):
        return model
    whole = replace(
        model,
        shapes={name: x for name, x in model.shapes.items() if name not in inputs},
        constants={name: x for name, x in model.constants.items() if name not in inputs},
        outputs=(),
    )
    cutter = Cutter(whole)
    inner = dict.fromkeys(name for own in cutter.tensors.values() for name in own.values)
    for noun, names, own in zip(("input", "output"), (inputs, model.outputs), ends, strict=True):
        for name in (name for name in names if name not in inner):
            require_names([name], [*own, *(inner if "/" in name else ())], noun)
    module = cutter.between(dict.fromkeys(cutter.tensors, inputs), model.outputs)
    constants = {name: x for name, x in model.constants.items() if name in inputs}
    part = derived(model, module)
    return replace(part, constants=constants, outputs=model.outputs)
