"""What `grad` and `train_step` share: importing a model to differentiate, and the result."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Self

from tflower.api.model import Model
from tflower.autodiff.activity import is_differentiable
from tflower.autodiff.custom import mark_overrides
from tflower.dialects.tf_saved_model import named_inputs, named_outputs, signature_key
from tflower.frontends.opening import ModuleSource
from tflower.frontends.tensorflow.frozen import FrozenGraph
from tflower.frontends.tensorflow.saved_model import SavedModel
from tflower.frontends.tensorflow.training_facts import with_custom_gradients
from tflower.ir.core import Op
from tflower.ir.diagnostics import Diagnostic, error, listed, suggestion
from tflower.ir.symbols import entry_functions


class DerivedModel(Model):
    """A model that was made from another. It is in memory until `tflower.convert` writes it."""

    def __init__(self, source: Model, module: Op, diagnostics: Sequence[Diagnostic]) -> None:
        # With its source's path, no conversion can overwrite the files that hold its weights.
        result = ModuleSource(module, "the result")
        super().__init__(source._path, (), (), {}, {}, (), result, source._located)
        inputs = {name for function in entry_functions(module) for name in named_inputs(function)}
        # The new ops rely on the sizes that the user named as equal.
        self._shapes = {name: shape for name, shape in source._shapes.items() if name in inputs}
        self.diagnostics = list(diagnostics)
        """Notes and warnings."""

    def only(self, *signatures: str) -> Self:
        """With just these signatures. A StableHLO file, for instance, holds one."""
        model = copy.copy(self)
        model._signatures = [self._choose(key) for key in signatures]
        model._sessions, model._state = {}, {}
        return model


def import_with_gradients(model: Model, output: str | None, signatures: Sequence[str] = ()) -> Op:
    """In a GraphDef, `output` may be any tensor."""
    model = copy.copy(model)
    if isinstance(model._source, SavedModel):
        model._source = with_custom_gradients(model._source)
    elif isinstance(model._source, FrozenGraph) and output:
        model._outputs = list(dict.fromkeys([*model._outputs, output]))
    return model._import(signatures)


def find_output(model: Model, module: Op, output: str | None) -> tuple[Op, str]:
    """The signature that has it. By default it is the only float output."""
    functions = {signature_key(function): function for function in entry_functions(module)}
    having = [function for function in functions.values() if output in named_outputs(function)]
    function = having[0] if len(having) == 1 else functions[model._choose(None)]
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


def settle_overrides(model: Model, module: Op, ordinary: bool) -> list[Diagnostic]:
    """TensorFlow 1 could also give a function a gradient of its own."""
    source = model._source
    overridden = source.program.gradients if isinstance(source, SavedModel | FrozenGraph) else {}
    return mark_overrides(module, overridden, ordinary)
