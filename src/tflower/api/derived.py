"""What `grad` and `train_step` share: importing a model to differentiate, and the result."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

from tflower.api.model import Model
from tflower.autodiff.activity import is_differentiable
from tflower.autodiff.custom import mark_overrides
from tflower.dialects.tf_saved_model import named_inputs, named_outputs, signature_key
from tflower.frontends.mlir import ModuleSource
from tflower.frontends.selection import Selection
from tflower.ir.core import Op
from tflower.ir.diagnostics import Diagnostic, error, listed, suggestion
from tflower.ir.symbols import entry_functions


class DerivedModel(Model):
    """A model that was made from another. It is in memory until `tflower.convert` writes it."""

    def __init__(self, origin: Selection, module: Op, diagnostics: Sequence[Diagnostic]) -> None:
        inputs = {name for function in entry_functions(module) for name in named_inputs(function)}
        # The new ops rely on the sizes that the user named as equal.
        shapes = {name: shape for name, shape in origin.shapes.items() if name in inputs}
        # With its origin's files, no conversion can overwrite those that hold its weights.
        super().__init__(Selection(ModuleSource(module, "the result"), origin.located, (), shapes))
        self.diagnostics = list(diagnostics)
        """Notes and warnings."""

    def only(self, *signatures: str) -> Self:
        """With just these signatures. A StableHLO file, for instance, holds one."""
        model = copy.copy(self)
        Model.__init__(model, self._selection.only(*signatures))
        return model


def import_with_gradients(
    model: Selection, output: str | None, signatures: Sequence[str] = ()
) -> Op:
    """In a GraphDef, `output` may be any tensor."""
    model = replace(model, source=model.source.with_custom_gradients())
    if model.source.is_bare_graph and output:
        model = replace(model, outputs=list(dict.fromkeys([*model.outputs, output])))
    return model.import_module(signatures)


def find_output(model: Selection, module: Op, output: str | None) -> tuple[Op, str]:
    """The signature that has it. By default it is the only float output."""
    functions = {signature_key(function): function for function in entry_functions(module)}
    having = [function for function in functions.values() if output in named_outputs(function)]
    function = having[0] if len(having) == 1 else functions[model.choose()]
    outputs = named_outputs(function)
    floats = [name for name, value in outputs.items() if is_differentiable(value)]
    if output is None and len(floats) != 1:
        message = f"the model has {len(floats)} float outputs"
        raise error("bad-usage", message, hint=f"choose with --of among: {listed(floats)}")
    if output is not None and output not in floats:
        hint = suggestion(output, floats, "float outputs")
        if output in outputs:
            raise error("no-gradient", f"the output '{output}' does not hold floats", hint=hint)
        raise error("unknown-name", f"there is no output '{output}'", hint=hint)
    return function, output or floats[0]


def settle_overrides(model: Selection, module: Op, ordinary: bool) -> list[Diagnostic]:
    """TensorFlow 1 could also give a function a gradient of its own."""
    return mark_overrides(module, model.source.functions_with_gradients(), ordinary)
