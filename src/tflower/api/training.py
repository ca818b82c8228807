"""`tflower.train_step`"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from typing import Literal

from tflower.api.derived import DerivedModel, find_output, import_with_gradients, settle_overrides
from tflower.api.model import Model, selection_of
from tflower.autodiff.gradient_model import UNREACHED_HINT
from tflower.autodiff.losses import LOSSES
from tflower.autodiff.optimizers import OPTIMIZERS
from tflower.autodiff.training import Recipe, add_training
from tflower.autodiff.variables import float_variables, thaw_constants
from tflower.formats.files import PathLike
from tflower.frontends.selection import Selection
from tflower.ir.collector import collector_paused
from tflower.ir.core import Op
from tflower.ir.diagnostics import error, suggestion
from tflower.ir.pass_manager import PassManager

Loss = Literal["cross-entropy", "soft-cross-entropy", "binary-cross-entropy", "squared-error"]
Optimizer = Literal["sgd", "momentum", "adam"]
_DEFAULT_MOMENTUM = 0.9


def train_step(
    model: Model | PathLike,
    *,
    loss: Loss,
    of: str | None = None,
    probabilities: bool | None = None,
    optimizer: Optimizer = "sgd",
    learning_rate: float | None = None,
    momentum: float | None = None,
    train: str | Sequence[str] = (),
    ordinary_gradients: bool = False,
) -> DerivedModel:
    """The model, with the signatures `train`, `read_weights` and `restore_weights` added.

    `train` takes the inputs and `labels`, updates the weights once, and returns the `loss`.

    Args:
        model: From `tflower.load`, or a path to give to it.
        loss: "cross-entropy" (the labels are int32 classes), "soft-cross-entropy" (they are
            distributions), "binary-cross-entropy" or "squared-error".
        of: The output that the loss is of. By default, the only one that holds floats.
        probabilities: The output holds probabilities, though no Softmax or Sigmoid ends the model.
            False says that it holds logits, though it is computed from probabilities.
        optimizer: "sgd", "momentum" or "adam".
        learning_rate: By default 0.001 for Adam, and else 0.01.
        momentum: For the optimizer of that name; by default 0.9.
        train: Variables' names, in which `*` stands for anything. By default, all the trainable
            ones that the loss depends on. In a frozen graph they are the names of constants.
        ordinary_gradients: Where the model does not carry a custom gradient, differentiate the
            forward ops. By default that is an error.
    """
    _check_settings(loss, optimizer, learning_rate, momentum)
    chosen = selection_of(model)
    patterns = [train] if isinstance(train, str) else list(train)
    rate = OPTIMIZERS[optimizer].default_rate if learning_rate is None else learning_rate
    with collector_paused(), PassManager().stage("differentiate"):
        module = import_with_gradients(chosen, of)
        function, output = find_output(chosen, module, of)
        if chosen.source.is_bare_graph:
            thaw_constants(module, function, lambda name: _matches(name, patterns))
        decay = _DEFAULT_MOMENTUM if momentum is None else momentum
        recipe = Recipe(output, loss, probabilities, optimizer, rate, decay)
        warnings = settle_overrides(chosen, module, ordinary_gradients)
        trained, notes = add_training(module, function, _to_train(chosen, module, patterns), recipe)
        for pattern in patterns or ["*"]:
            if not any(_matches(name, [pattern]) for name in trained):
                which = f"variable that matches '{pattern}'" if patterns else "trainable variable"
                message = f"no {which} reaches the output '{output}'"
                raise error("no-gradient", message, hint=UNREACHED_HINT)
        return DerivedModel(chosen, module, warnings + notes)


def _check_settings(loss: str, optimizer: str, rate: float | None, momentum: float | None) -> None:
    if loss not in LOSSES:
        raise error("bad-usage", f"'{loss}' is not a loss", hint=suggestion(loss, LOSSES, "losses"))
    if optimizer not in OPTIMIZERS:
        hint = suggestion(optimizer, OPTIMIZERS, "optimizers")
        raise error("bad-usage", f"'{optimizer}' is not an optimizer", hint=hint)
    if rate is not None and not 0 < rate < math.inf:
        raise error("bad-usage", f"the learning rate must be above 0, not {rate}")
    if momentum is not None and optimizer != "momentum":
        raise error("bad-usage", f"the optimizer '{optimizer}' takes no momentum")
    if momentum is not None and not 0 <= momentum < 1:
        raise error("bad-usage", f"the momentum must be at least 0 and below 1, not {momentum}")


def _matches(name: str, patterns: Collection[str]) -> bool:
    return name in patterns or any(fnmatchcase(name, pattern) for pattern in patterns)


def _to_train(chosen: Selection, module: Op, patterns: Sequence[str]) -> list[str]:
    names = list(float_variables(module))
    for pattern in patterns:
        if not any(_matches(name, [pattern]) for name in names):
            hint = suggestion(pattern, names, "float variables")
            raise error("unknown-name", f"no variable matches '{pattern}'", hint=hint)
    if patterns:
        return [name for name in names if _matches(name, patterns)]
    marked = chosen.source.trainable_variables()
    if not (names := [name for name in names if marked is None or name in marked]):
        hint = "name variables with --train, or in a frozen graph the constants to train"
        raise error("bad-input", "the model has no trainable variable", hint=hint)
    return names
