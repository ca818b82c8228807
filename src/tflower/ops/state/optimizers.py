"""The optimizers' ops as reads, arithmetic and assignments.

Each rule takes the op's inputs by their names in the registry, with a `Slot` for each variable.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ops.core.builder import Outcome, Skip, TfBuilder
from tflower.ops.core.registry import decomposition
from tflower.ops.state.optimizer_steps import by_name, ops_of
from tflower.ops.state.variable_updates import Slot

Step = TypeVar("Step", bound=Callable[..., None])


def _optimizer(*names: str) -> Callable[[Step], Step]:
    def add(step: Step) -> Step:
        @decomposition(*ops_of(*names))
        def apply(tf: TfBuilder, op: Op) -> Outcome:
            given = by_name(op, op.operands)
            rows, dtype = given.pop("indices", None), given["grad"].dtype
            if rows is not None and not _are_distinct(rows):
                return Skip("its indices may repeat; pass them through tf.unique first")
            for name, x in given.items():
                if isinstance(x, Value) and x.dtype is types.resource:
                    given[name] = Slot(tf, x, dtype, rows)
            step(tf, **given)
            return []

        return step

    return add


def _are_distinct(rows: Value) -> bool:
    """TensorFlow takes one step for each mention of a row, each from where the last ended."""
    if rows.constant is not None:
        return len(set(rows.ints())) == len(rows.ints())
    return rows.index == 0 and rows.producer("tf.Unique") is not None


def _average(
    tf: TfBuilder, slot: Slot, decay: Value, x: Value, squared: bool = False, one: Value | int = 1
) -> Value:
    """The next moving average of `x`, or of its square."""
    kept, weight = tf.Mul(decay, slot.read()), tf.Sub(one, decay)
    return tf.AddV2(kept, tf.Mul(weight, tf.Square(x) if squared else x))


def _shrunk(tf: TfBuilder, x: Value, rate: Value, l1: Value) -> Value:
    """Toward zero by `rate * l1`, and no further."""
    zero = tf.const(0, x.dtype)
    shrunk = tf.Mul(tf.Sign(x), tf.Maximum(tf.Sub(tf.Abs(x), tf.Mul(rate, l1)), zero))
    return tf.SelectV2(tf.Greater(l1, zero), shrunk, x)


@_optimizer("GradientDescent")
def descend(tf: TfBuilder, var: Slot, alpha: Value, grad: Value) -> None:
    var.write(tf.Sub(var.read(), tf.Mul(grad, alpha)))


@_optimizer("ProximalGradientDescent")
def descend_proximally(
    tf: TfBuilder, var: Slot, alpha: Value, l1: Value, l2: Value, grad: Value
) -> None:
    moved = _shrunk(tf, tf.Sub(var.read(), tf.Mul(grad, alpha)), alpha, l1)
    var.write(tf.Div(moved, tf.Add(1, tf.Mul(alpha, l2))))


@_optimizer("Momentum")
def classic_momentum(
    tf: TfBuilder, var: Slot, accum: Slot, lr: Value, grad: Value, momentum: Value,
    use_nesterov: bool,
) -> None:  # fmt: skip
    speed = accum.write(tf.AddV2(tf.Mul(accum.read(), momentum), grad))
    if use_nesterov:
        var.subtract(tf.AddV2(tf.Mul(grad, lr), tf.Mul(speed, tf.Mul(momentum, lr))))
    else:
        var.subtract(tf.Mul(speed, lr))


@_optimizer("KerasMomentum")
def keras_momentum(
    tf: TfBuilder, var: Slot, accum: Slot, lr: Value, grad: Value, momentum: Value,
    use_nesterov: bool,
) -> None:  # fmt: skip
    kept, push = tf.Mul(accum.read(), momentum), tf.Mul(grad, lr)
    speed = accum.write(tf.Sub(kept, push))
    var.add(tf.Sub(tf.Mul(speed, momentum), push) if use_nesterov else speed)


@_optimizer("Adagrad", "AdagradV2")
def adagrad(
    tf: TfBuilder, var: Slot, accum: Slot, lr: Value, grad: Value, update_slots: bool,
    epsilon: Value | None = None,
) -> None:  # fmt: skip
    squares = tf.AddV2(accum.read(), tf.Mul(grad, grad)) if update_slots else accum.read()
    push, norm = tf.Mul(lr, grad), tf.Sqrt(squares)
    var.subtract(tf.Div(push, norm if epsilon is None else tf.AddV2(norm, epsilon)))
    if update_slots:
        accum.write(squares)


@_optimizer("ProximalAdagrad")
def proximal_adagrad(
    tf: TfBuilder, var: Slot, accum: Slot, lr: Value, l1: Value, l2: Value, grad: Value
) -> None:
    squares = tf.AddV2(accum.read(), tf.Square(grad))
    descend_proximally(tf, var, tf.Mul(lr, tf.Rsqrt(squares)), l1, l2, grad)
    accum.write(squares)


@_optimizer("AdagradDA")
def dual_averaging(
    tf: TfBuilder, var: Slot, gradient_accumulator: Slot, gradient_squared_accumulator: Slot,
    grad: Value, lr: Value, l1: Value, l2: Value, global_step: Value,
) -> None:  # fmt: skip
    total = gradient_accumulator.add(grad)
    squares = gradient_squared_accumulator.add(tf.Square(grad))
    steps = tf.cast(global_step, grad.dtype)
    norm = tf.AddV2(tf.Mul(l2, tf.Mul(steps, lr)), tf.Sqrt(squares))
    var.write(tf.Div(tf.Mul(tf.Neg(lr), _shrunk(tf, total, steps, l1)), norm))


@_optimizer("Adadelta")
def adadelta(
    tf: TfBuilder, var: Slot, accum: Slot, accum_update: Slot, lr: Value, rho: Value,
    epsilon: Value, grad: Value,
) -> None:  # fmt: skip
    squares = accum.write(_average(tf, accum, rho, grad, squared=True))
    past = tf.Sqrt(tf.AddV2(accum_update.read(), epsilon))
    update = tf.Mul(tf.Div(past, tf.Sqrt(tf.AddV2(squares, epsilon))), grad)
    var.subtract(tf.Mul(update, lr))
    accum_update.write(_average(tf, accum_update, rho, update, squared=True))


@_optimizer("Adam", "AdamWithAmsgrad")
def adam(
    tf: TfBuilder, var: Slot, m: Slot, v: Slot, beta1_power: Value, beta2_power: Value, lr: Value,
    beta1: Value, beta2: Value, epsilon: Value, grad: Value, use_nesterov: bool = False,
    vhat: Slot | None = None,
) -> None:  # fmt: skip
    one = tf.const(1, grad.dtype)
    rate = tf.Mul(lr, tf.Div(tf.Sqrt(tf.Sub(one, beta2_power)), tf.Sub(one, beta1_power)))
    direction = mean = _average(tf, m, beta1, grad, one=one)
    scale = squares = _average(tf, v, beta2, grad, squared=True, one=one)
    if use_nesterov:
        direction = tf.AddV2(tf.Mul(mean, beta1), tf.Mul(tf.Sub(one, beta1), grad))
    if vhat is not None:
        scale = vhat.write(tf.Maximum(vhat.read(), squares))
    var.subtract(tf.Div(tf.Mul(rate, direction), tf.AddV2(tf.Sqrt(scale), epsilon)))
    m.write(mean)
    v.write(squares)


@_optimizer("AdaMax")
def adamax(
    tf: TfBuilder, var: Slot, m: Slot, v: Slot, beta1_power: Value, lr: Value, beta1: Value,
    beta2: Value, epsilon: Value, grad: Value,
) -> None:  # fmt: skip
    mean = m.write(_average(tf, m, beta1, grad))
    largest = v.write(tf.Maximum(tf.Mul(beta2, v.read()), tf.Abs(grad)))
    rate = tf.Div(lr, tf.Sub(1, beta1_power))
    var.subtract(tf.Mul(rate, tf.Div(mean, tf.AddV2(largest, epsilon))))


@_optimizer("RMSProp", "CenteredRMSProp")
def rms_prop(
    tf: TfBuilder, var: Slot, ms: Slot, mom: Slot, lr: Value, rho: Value, momentum: Value,
    epsilon: Value, grad: Value, mg: Slot | None = None,
) -> None:  # fmt: skip
    one = tf.const(1, grad.dtype)

    def blend(slot: Slot, new: Value) -> Value:
        return slot.write(tf.AddV2(tf.Mul(new, tf.Sub(one, rho)), tf.Mul(slot.read(), rho)))

    if mg is None:
        kept = tf.Mul(ms.read(), rho)
        squares, mean = ms.write(tf.AddV2(kept, tf.Mul(tf.Square(grad), tf.Sub(one, rho)))), None
    else:
        squares, mean = blend(ms, tf.Mul(grad, grad)), blend(mg, grad)
    speed, push = tf.Mul(momentum, mom.read()), tf.Mul(lr, grad)
    variance = squares if mean is None else tf.Sub(squares, tf.Square(mean))
    var.subtract(mom.write(tf.AddV2(speed, tf.Div(push, tf.Sqrt(tf.AddV2(variance, epsilon))))))


@_optimizer("Ftrl", "FtrlV2")
def follow_the_leader(
    tf: TfBuilder, var: Slot, accum: Slot, linear: Slot, grad: Value, lr: Value, l1: Value,
    l2: Value, lr_power: Value, multiply_linear_by_lr: bool, l2_shrinkage: Value | None = None,
) -> None:  # fmt: skip
    weights, old_squares = var.read(), accum.read()
    squares = accum.write(tf.AddV2(old_squares, tf.Square(grad)))
    old_norm, norm = (tf.Pow(x, tf.Neg(lr_power)) for x in (old_squares, squares))
    growth = tf.Sub(norm, old_norm)
    if l2_shrinkage is not None:
        grad = tf.AddV2(grad, tf.Mul(tf.Mul(l2_shrinkage, 2), weights))
    if multiply_linear_by_lr:
        grad, l1, l2 = (tf.Mul(x, lr) for x in (grad, l1, l2))
    else:
        growth, norm = tf.Div(growth, lr), tf.Div(norm, lr)
    total = linear.add(tf.Sub(grad, tf.Mul(growth, weights)))
    pulled = tf.Div(tf.Sub(tf.Mul(l1, tf.Sign(total)), total), tf.AddV2(norm, tf.Mul(l2, 2)))
    var.write(tf.SelectV2(tf.Greater(tf.Abs(total), l1), pulled, 0))


@_optimizer("AddSign", "PowerSign")
def follow_sign(
    tf: TfBuilder, var: Slot, m: Slot, lr: Value, sign_decay: Value, beta: Value, grad: Value,
    alpha: Value | None = None, logbase: Value | None = None,
) -> None:  # fmt: skip
    mean = m.write(_average(tf, m, beta, grad))
    agreement = tf.Mul(sign_decay, tf.Mul(tf.Sign(grad), tf.Sign(mean)))
    scale = tf.Exp(tf.Mul(logbase, agreement)) if alpha is None else tf.AddV2(alpha, agreement)
    var.subtract(tf.Mul(tf.Mul(lr, scale), grad))
