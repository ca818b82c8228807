"""How a training step changes the weights. The formulas and defaults are those of Keras."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from tflower.ir import types
from tflower.ir.core import Value
from tflower.ir.types import TensorType
from tflower.ops.core.builder import TfBuilder

_BETAS, _EPSILON = (0.9, 0.999), 1e-7


class Weight(NamedTuple):
    name: str
    type: TensorType
    handle: Value
    gradient: Value


class NewVariable(Protocol):
    def __call__(self, name: str, type: TensorType, start: float = 0) -> Value: ...


@dataclass(frozen=True)
class Step:
    tf: TfBuilder
    new_variable: NewVariable
    rate: float
    momentum: float


def sgd(step: Step, weights: Sequence[Weight]) -> None:
    for weight in weights:
        step.tf.call("ResourceApplyGradientDescent", weight.handle, step.rate, weight.gradient)


def momentum(step: Step, weights: Sequence[Weight]) -> None:
    for name, type, handle, gradient in weights:
        speed = step.new_variable(f"{name}/momentum", type)
        step.tf.call(
            "ResourceApplyKerasMomentum", handle, speed, step.rate, gradient, step.momentum
        )


def adam(step: Step, weights: Sequence[Weight]) -> None:
    tf, powers = step.tf, []
    for number, beta in enumerate(_BETAS, 1):
        variable = step.new_variable(f"adam/beta{number}_power", TensorType((), types.f32), 1)
        powers.append(tf.Mul(tf.ReadVariableOp(variable, dtype=types.f32), beta))
        tf.call("AssignVariableOp", variable, powers[-1])
    for name, type, handle, gradient in weights:
        moments = [step.new_variable(f"{name}/adam_{kind}", type) for kind in "mv"]
        settings = [*(tf.cast(power, type.dtype) for power in powers), step.rate, *_BETAS, _EPSILON]
        tf.call("ResourceApplyAdam", handle, *moments, *settings, gradient)


class Optimizer(NamedTuple):
    apply: Callable[[Step, Sequence[Weight]], None]
    default_rate: float


OPTIMIZERS = {
    "sgd": Optimizer(sgd, 0.01),
    "momentum": Optimizer(momentum, 0.01),
    "adam": Optimizer(adam, 0.001),
}
