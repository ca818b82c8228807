"""How XLA computations run: a launch is a call, beside which its host function may run."""

from __future__ import annotations

import contextvars
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tflower.ir.attributes import symbols_in
from tflower.ir.core import Op
from tflower.ir.types import Array
from tflower.ops.core.registry import Scope, evaluation, nested_kernel
from tflower.ops.xla.turns import Mail, in_turns

LAUNCHES = ("tf.XlaLaunch", "tf.XlaLaunchV2")
HOST_FUNCTION = "_xla_host_function"
"""On a launch: the function that serves its XlaHostCompute ops. It takes the computation's key."""
_TO_HOST, _TO_DEVICE = "host", "device"
_MAIL: contextvars.ContextVar[Mail] = contextvars.ContextVar("mail")


def run_together(works: Sequence[Callable[[], Any]]) -> list[Any]:
    """Their results. They may exchange values by the ops that join a device to its host."""
    context = contextvars.copy_context()
    context.run(_MAIL.set, Mail())
    return context.run(in_turns, works)


def _mail() -> Mail:
    if (mail := _MAIL.get(None)) is None:
        raise ValueError("it exchanges values with a host or a device, and none runs beside it")
    return mail


def _receive(side: str, key: str) -> list[Any]:
    return _mail().receive((side, key), f"nothing is sent to the {side} under the key '{key}'")


@nested_kernel(*LAUNCHES)
def launch(op: Op, scope: Scope) -> Callable[..., list[Any]]:
    device = scope.function_runner(op, symbols_in(op.attrs["function"])[0])
    if HOST_FUNCTION not in op.attrs:
        return lambda *arguments: device(arguments)
    host, key = scope.function_runner(op, op.attrs[HOST_FUNCTION].name), np.array(b"", object)
    return lambda *arguments: run_together([lambda: device(arguments), lambda: host([key])])[0]


@evaluation("tf.XlaHostCompute")
def host_compute(*inputs: Array, key: str) -> list[Array]:
    _mail().send((_TO_HOST, key), inputs)
    return _receive(_TO_DEVICE, key)


@evaluation("tf._XlaHostComputeMlir")
def exchange_with_host(*inputs: Array, send_key: str, recv_key: str, op: Op) -> list[Array]:
    if inputs:
        _mail().send((_TO_HOST, send_key), inputs)
    return _receive(_TO_DEVICE, recv_key) if op.results else []


@evaluation("tf._XlaCompileMlirPlaceholderProgramKey")
def program_key() -> Array:
    """It only has to be passed on: there is one device, and one program on it."""
    return np.array([b""] * 3, object)


@evaluation("tf._TPUDeviceOrdinalPlaceholder")
def device_ordinal() -> int:
    return 0


@evaluation("tf.XlaSendToHost")
def send_to_host(x: Array, *, key: str) -> None:
    _mail().send((_TO_HOST, key), [x])


@evaluation("tf.XlaRecvFromHost")
def receive_from_host(*, key: str) -> list[Array]:
    return _receive(_TO_DEVICE, key)


@evaluation("tf._XlaRecvAtHost", "tf._XlaRecvAtHostV2")
def receive_at_host(*address: Array, key: str) -> list[Array]:
    return _receive(_TO_HOST, key)


@evaluation("tf._XlaSendFromHost", "tf._XlaSendFromHostV2")
def send_from_host(*inputs: Array, key: str, op: Op) -> None:
    """The last operands are the computation's key and, in V2, the device's ordinal."""
    _mail().send((_TO_DEVICE, key), inputs[: -2 if op.name.endswith("V2") else -1])
