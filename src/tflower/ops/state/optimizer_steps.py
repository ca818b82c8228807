"""The optimizers' ops in NumPy. `optimizers.py` has the same ops in terms of other ops.

Each formula takes the op's inputs by their names in the registry, with arrays for the variables,
and returns the variables' new values in the op's order. A sparse op applies it row by row.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir.core import Op
from tflower.ir.types import Array
from tflower.ops.core.arguments import definition_of
from tflower.ops.core.registry import evaluation
from tflower.ops.core.rows import require_within
from tflower.ops.state.variables import Variable

Formula = TypeVar("Formula", bound=Callable[..., Sequence[Array]])


def ops_of(*optimizers: str) -> list[str]:
    """The dense op of each, and the sparse one where TensorFlow has it."""
    names = (f"Resource{form}Apply{name}" for name in optimizers for form in ("", "Sparse"))
    return [f"tf.{name}" for name in names if "Sparse" not in name or _has_sparse_form(name)]


def _has_sparse_form(name: str) -> bool:
    return not name.endswith(("ApplyGradientDescent", "Adam", "Amsgrad", "AdaMax", "Sign"))


def by_name(op: Op, operands: Sequence[Any]) -> dict[str, Any]:
    """The operands, and the attributes that change the result."""
    definition = definition_of(op)
    names = ["grad" if arg.name == "delta" else arg.name for arg in definition.inputs]
    options = {name: attribute(op, name) for name in definition.defaults if name != "use_locking"}
    return dict(zip(names, operands, strict=True)) | options


def _step(formula: Callable[..., Sequence[Array]], op: Op, operands: Sequence[Any]) -> None:
    given = by_name(op, operands)
    variables = {name: x for name, x in given.items() if isinstance(x, Variable)}
    values = {name: variable.read().copy() for name, variable in variables.items()}
    indices, grad, shape = given.pop("indices", None), given["grad"], values["var"].shape
    if any(value.shape != shape for value in values.values()):
        raise ValueError("the variable and its slots differ in shape")
    if grad.shape != (shape if indices is None else (*indices.shape, *shape[1:])):
        raise ValueError(f"the gradient does not fit a variable of shape {list(shape)}")
    parts: Any = [(..., grad)]
    if indices is not None:
        require_within(indices[:, None], np.array(shape[:1]))
        parts = zip(indices, grad, strict=True)
    for where, part in parts:
        old = {name: value[where].astype(grad.dtype) for name, value in values.items()}
        for value, new in zip(
            values.values(), formula(**given | old | {"grad": part}), strict=True
        ):
            value[where] = new
    for name, variable in variables.items():
        variable.value = values[name]


def _optimizer(*names: str) -> Callable[[Formula], Formula]:
    def add(formula: Formula) -> Formula:
        step = partial(_step, formula)
        evaluation(*ops_of(*names))(lambda *operands, op: step(op, operands))
        return formula

    return add


def _shrunk(x: Array, amount: Array) -> Array:
    """Toward zero, and no further."""
    shrunk: Array = np.sign(x) * np.maximum(np.abs(x) - np.maximum(amount, 0), 0)
    return shrunk


def _average(old: Array, new: Array, decay: Array) -> Array:
    average: Array = old + (new - old) * (1 - decay)
    return average


@_optimizer("GradientDescent")
def descend(var: Array, alpha: Array, grad: Array) -> Sequence[Array]:
    return [var - alpha * grad]


@_optimizer("ProximalGradientDescent")
def descend_proximally(
    var: Array, alpha: Array, l1: Array, l2: Array, grad: Array
) -> Sequence[Array]:
    return [_shrunk(var - alpha * grad, alpha * l1) / (1 + alpha * l2)]


@_optimizer("Momentum")
def classic_momentum(
    var: Array, accum: Array, lr: Array, grad: Array, momentum: Array, use_nesterov: bool
) -> Sequence[Array]:
    accum = accum * momentum + grad
    return var - lr * (grad + accum * momentum if use_nesterov else accum), accum


@_optimizer("KerasMomentum")
def keras_momentum(
    var: Array, accum: Array, lr: Array, grad: Array, momentum: Array, use_nesterov: bool
) -> Sequence[Array]:
    accum = accum * momentum - grad * lr
    return var + (accum * momentum - grad * lr if use_nesterov else accum), accum


@_optimizer("Adagrad", "AdagradV2")
def adagrad(
    var: Array, accum: Array, lr: Array, grad: Array, update_slots: bool, epsilon: Any = 0
) -> Sequence[Array]:
    accum = accum + grad * grad if update_slots else accum
    return var - grad * lr / (np.sqrt(accum) + epsilon), accum


@_optimizer("ProximalAdagrad")
def proximal_adagrad(
    var: Array, accum: Array, lr: Array, l1: Array, l2: Array, grad: Array
) -> Sequence[Array]:
    accum = accum + grad * grad
    return *descend_proximally(var, lr / np.sqrt(accum), l1, l2, grad), accum


@_optimizer("AdagradDA")
def dual_averaging(
    var: Array, gradient_accumulator: Array, gradient_squared_accumulator: Array, grad: Array,
    lr: Array, l1: Array, l2: Array, global_step: Array,
) -> Sequence[Array]:  # fmt: skip
    total, squares = gradient_accumulator + grad, gradient_squared_accumulator + grad * grad
    steps = global_step.astype(grad.dtype)
    return -lr * _shrunk(total, steps * l1) / (l2 * steps * lr + np.sqrt(squares)), total, squares


@_optimizer("Adadelta")
def adadelta(
    var: Array, accum: Array, accum_update: Array, lr: Array, rho: Array, epsilon: Array,
    grad: Array,
) -> Sequence[Array]:  # fmt: skip
    accum = _average(accum, grad * grad, rho)
    update = np.sqrt(accum_update + epsilon) / np.sqrt(accum + epsilon) * grad
    return var - update * lr, accum, _average(accum_update, update * update, rho)


@_optimizer("Adam", "AdamWithAmsgrad")
def adam(
    var: Array, m: Array, v: Array, beta1_power: Array, beta2_power: Array, lr: Array,
    beta1: Array, beta2: Array, epsilon: Array, grad: Array, use_nesterov: bool = False,
    vhat: Array | None = None,
) -> Sequence[Array]:  # fmt: skip
    m, v = _average(m, grad, beta1), _average(v, grad * grad, beta2)
    scales = [v] if vhat is None else [v, np.maximum(vhat, v)]
    direction = _average(m, grad, beta1) if use_nesterov else m
    rate = lr * np.sqrt(1 - beta2_power) / (1 - beta1_power)
    return var - direction * rate / (np.sqrt(scales[-1]) + epsilon), m, *scales


@_optimizer("AdaMax")
def adamax(
    var: Array, m: Array, v: Array, beta1_power: Array, lr: Array, beta1: Array, beta2: Array,
    epsilon: Array, grad: Array,
) -> Sequence[Array]:  # fmt: skip
    m, v = _average(m, grad, beta1), np.maximum(beta2 * v, np.abs(grad))
    return var - lr / (1 - beta1_power) * (m / (v + epsilon)), m, v


@_optimizer("RMSProp", "CenteredRMSProp")
def rms_prop(
    var: Array, ms: Array, mom: Array, lr: Array, rho: Array, momentum: Array, epsilon: Array,
    grad: Array, mg: Array | None = None,
) -> Sequence[Array]:  # fmt: skip
    ms, means = _average(ms, grad * grad, rho), [] if mg is None else [_average(mg, grad, rho)]
    mom = mom * momentum + grad * lr / np.sqrt(ms - sum(x * x for x in means) + epsilon)
    return var - mom, *means, ms, mom


@_optimizer("Ftrl", "FtrlV2")
def follow_the_leader(
    var: Array, accum: Array, linear: Array, grad: Array, lr: Array, l1: Array, l2: Array,
    lr_power: Array, multiply_linear_by_lr: bool, l2_shrinkage: Any = 0,
) -> Sequence[Array]:  # fmt: skip
    new_accum = accum + grad * grad
    scale, divisor = (lr, 1) if multiply_linear_by_lr else (1, lr)
    growth = (new_accum**-lr_power - accum**-lr_power) / divisor
    linear = linear + (grad + 2 * l2_shrinkage * var) * scale - growth * var
    quadratic = new_accum**-lr_power / divisor + 2 * l2 * scale
    pulled = (l1 * scale * np.sign(linear) - linear) / quadratic
    return np.where(np.abs(linear) > l1 * scale, pulled, 0), new_accum, linear


@_optimizer("AddSign", "PowerSign")
def follow_sign(
    var: Array, m: Array, lr: Array, sign_decay: Array, beta: Array, grad: Array,
    alpha: Any = None, logbase: Any = None,
) -> Sequence[Array]:  # fmt: skip
    m = _average(m, grad, beta)
    agreement = sign_decay * np.sign(grad) * np.sign(m)
    return var - lr * grad * (
        np.exp(logbase * agreement) if alpha is None else alpha + agreement
    ), m
