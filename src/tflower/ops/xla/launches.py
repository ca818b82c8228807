"""How XLA computations run: a launch is a call, beside which its host function may run."""

from __future__ import annotations

import contextvars
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from tflower.ir.attributes import symbols_in
from tflower.ir.core import Op
from tflower.ir.types import Array
from tflower.ops.core.registry import Scope, evaluation, nested_kernel

LAUNCHES = ("tf.XlaLaunch", "tf.XlaLaunchV2")
HOST_FUNCTION = "_xla_host_function"
"""On a launch: the function that serves its XlaHostCompute ops. It takes the computation's key."""
_TO_HOST, _TO_DEVICE = "host", "device"


class _Channels:
    """Queues between threads that take turns, so that every run does the same."""

    def __init__(self, parties: int) -> None:
        self._queues: dict[Hashable, deque[list[Any]]] = defaultdict(deque)
        self._changed, self._running = threading.Condition(), parties
        self._awaited: list[Hashable] = []
        self.first_fault: BaseException | None = None

    def take_part(self, work: Callable[[], Any]) -> Any:
        with self._changed:
            _CHANNELS.set(self)
            try:
                return work()
            except BaseException as fault:
                self.first_fault = self.first_fault or fault
                raise
            finally:
                self._running -= 1
                self._changed.notify_all()

    def send(self, channel: Hashable, values: Sequence[Any]) -> None:
        self._queues[channel].append(list(values))

    def receive(self, channel: tuple[str, str]) -> list[Any]:
        self._awaited.append(channel)
        self._changed.notify_all()
        self._changed.wait_for(lambda: self._queues[channel] or self._is_stuck())
        self._awaited.remove(channel)
        if not self._queues[channel]:
            raise ValueError(f"nothing is sent to the {channel[0]} under the key '{channel[1]}'")
        return self._queues[channel].popleft()

    def _is_stuck(self) -> bool:
        return sum(not self._queues[channel] for channel in self._awaited) >= self._running


_CHANNELS: contextvars.ContextVar[_Channels] = contextvars.ContextVar("channels")


def run_together(works: Sequence[Callable[[], Any]]) -> list[Any]:
    """Their results. They may exchange values by the ops that join a device to its host."""
    channels = _Channels(len(works))
    with ThreadPoolExecutor(len(works)) as pool:
        runs = [pool.submit(contextvars.copy_context().run, channels.take_part, x) for x in works]
    if channels.first_fault:
        raise channels.first_fault
    return [run.result() for run in runs]


def _channels() -> _Channels:
    if (channels := _CHANNELS.get(None)) is None:
        raise ValueError("it exchanges values with a host or a device, and none runs beside it")
    return channels


@nested_kernel(*LAUNCHES)
def launch(op: Op, scope: Scope) -> Callable[..., list[Any]]:
    device = scope.function_runner(op, symbols_in(op.attrs["function"])[0])
    if HOST_FUNCTION not in op.attrs:
        return lambda *arguments: device(arguments)
    host, key = scope.function_runner(op, op.attrs[HOST_FUNCTION].name), np.array(b"", object)
    return lambda *arguments: run_together([lambda: device(arguments), lambda: host([key])])[0]


@evaluation("tf.XlaHostCompute")
def host_compute(*inputs: Array, key: str) -> list[Array]:
    _channels().send((_TO_HOST, key), inputs)
    return _channels().receive((_TO_DEVICE, key))


@evaluation("tf._XlaHostComputeMlir")
def exchange_with_host(*inputs: Array, send_key: str, recv_key: str, op: Op) -> list[Array]:
    if inputs:
        _channels().send((_TO_HOST, send_key), inputs)
    return _channels().receive((_TO_DEVICE, recv_key)) if op.results else []


@evaluation("tf._XlaCompileMlirPlaceholderProgramKey")
def program_key() -> Array:
    """It only has to be passed on: there is one device, and one program on it."""
    return np.array([b""] * 3, object)


@evaluation("tf._TPUDeviceOrdinalPlaceholder")
def device_ordinal() -> int:
    return 0


@evaluation("tf.XlaSendToHost")
def send_to_host(x: Array, *, key: str) -> None:
    _channels().send((_TO_HOST, key), [x])


@evaluation("tf.XlaRecvFromHost")
def receive_from_host(*, key: str) -> list[Array]:
    return _channels().receive((_TO_DEVICE, key))


@evaluation("tf._XlaRecvAtHost", "tf._XlaRecvAtHostV2")
def receive_at_host(*address: Array, key: str) -> list[Array]:
    return _channels().receive((_TO_HOST, key))


@evaluation("tf._XlaSendFromHost", "tf._XlaSendFromHostV2")
def send_from_host(*inputs: Array, key: str, op: Op) -> None:
    """The last operands are the computation's key and, in V2, the device's ordinal."""
    _channels().send((_TO_DEVICE, key), inputs[: -2 if op.name.endswith("V2") else -1])
