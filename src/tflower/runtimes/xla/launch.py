"""Runs a function's tf_device.cluster ops on XLA, and the ops between them on the interpreter."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tflower.backends.stablehlo import pipeline, writer, xla
from tflower.backends.stablehlo.semantics import Semantics
from tflower.dialects.tf_device import CLUSTER
from tflower.interpreter.program import Kernel, compile_function
from tflower.ir.constants import SMALL, Constant
from tflower.ir.core import Op, captured_values
from tflower.ir.diagnostics import Error
from tflower.ir.pass_manager import PassManager
from tflower.ir.symbols import update_type
from tflower.ir.types import Array, TensorType
from tflower.ops.core.registry import Scope
from tflower.runtimes.numpy.session import RunReport
from tflower.runtimes.xla.offloading import compile_time_inputs, computing_ops, offload_to_xla
from tflower.runtimes.xla.specialize import module_of, specialized

MOST_KEPT = 128
"""How many sets of input shapes stay compiled."""


@dataclass
class Accelerator:
    """A device, and the weights that are on it. Every compiled cluster shares them."""

    device: xla.Device = field(default_factory=xla.Device)
    weights: dict[Hashable, Any] = field(default_factory=dict)
    compilations: int = 0

    def compile(self, function: Op) -> Callable[..., list[Array]]:
        passes = [pipeline.prepare_for_stablehlo, *pipeline.lowering(self.device.platform)]
        PassManager().run(module_of(function), passes)
        weights = list(map(self._placed, _weights_to_arguments(function)))
        executable = self.device.compile(writer.text_of(function).encode())
        self.compilations += 1
        return lambda *arrays: self.device.run(executable, [*arrays, *weights])

    def _placed(self, constant: Constant) -> Any:
        if constant.key not in self.weights:
            self.weights[constant.key] = self.device.put(constant.array())
        return self.weights[constant.key]


def _weights_to_arguments(function: Op) -> list[Constant]:
    weights = []
    for op in function.body.walk():
        constant = op.result.constant if op.info.constant else None
        if constant is not None and constant.size > SMALL and constant.single_value() is None:
            weights.append(constant)
            op.replace_with([function.body.add_argument(constant.type)])
    update_type(function)
    return weights


class _Launch:
    """The kernel of one cluster."""

    def __init__(self, cluster: Op, scope: Scope, accelerator: Accelerator) -> None:
        self._cluster, self._accelerator = cluster, accelerator
        self._inputs, self._fixed = captured_values(cluster), compile_time_inputs(cluster)
        self._interpret = scope.runner(cluster.body, self._inputs)
        self._compiled: dict[Hashable, Callable[..., list[Array]] | str] = {}
        self.refusal = ""
        """Why the latest call had to be interpreted, if it had to."""

    def __call__(self, *arrays: Array) -> list[Array]:
        given = [
            Constant.of(array.copy(), x.dtype)
            if x in self._fixed
            else TensorType(array.shape, x.dtype)
            for x, array in zip(self._inputs, arrays, strict=True)
        ]
        key = tuple(known.key if isinstance(known, Constant) else known for known in given)
        # The latest goes last, so the first is the one to forget.
        run = self._compiled[key] = self._compiled.pop(key, "") or self._compile(given)
        if len(self._compiled) > MOST_KEPT:
            del self._compiled[next(iter(self._compiled))]
        self.refusal = run if isinstance(run, str) else ""
        if isinstance(run, str):
            return self._interpret(arrays)
        try:
            return run(
                *(
                    x
                    for x, known in zip(arrays, given, strict=True)
                    if isinstance(known, TensorType)
                )
            )
        except xla.XlaError as fault:
            raise ValueError(fault) from None

    def _compile(self, given: Sequence[TensorType | Constant]) -> Callable[..., list[Array]] | str:
        """The interpreter then gives the result, or names the node that the inputs do not fit."""
        try:
            return self._accelerator.compile(specialized(self._cluster.body, self._inputs, given))
        except (Error, xla.XlaError) as refusal:
            return str(refusal).partition("\n")[0]


class OffloadedFunction(Semantics):
    """A function for arguments of fixed types. Its ops on the host may call the `symbols`."""

    def __init__(self, function: Op, symbols: Mapping[str, Op], accelerator: Accelerator) -> None:
        PassManager().run(module_of(function), pipeline.PREPARATION)
        self._function, self._accelerator = function, accelerator
        self._clusters = offload_to_xla(function.body)
        self._launches: dict[Op, _Launch] = {}
        self.program = compile_function(function, symbols, self)

    def runs_in_place(self, op: Op, /) -> bool:
        return op.name != CLUSTER and super().runs_in_place(op)

    def nested_kernel(self, op: Op, scope: Scope, /) -> Kernel | None:
        if op.name != CLUSTER:
            return super().nested_kernel(op, scope)
        return self._launches.setdefault(op, _Launch(op, scope, self._accelerator))

    @functools.cached_property
    def _sizes(self) -> tuple[int, dict[Op, int]]:
        sizes = {op: len(list(computing_ops(op.body))) for op in self._clusters}
        return len(list(computing_ops(self._function.body))) - len(sizes), sizes

    def report(self) -> RunReport:
        """Each op counts once, even in a loop. Constants do not count."""
        total, sizes = self._sizes
        refusals = {op: launch.refusal for op, launch in self._launches.items() if launch.refusal}
        on_xla = [size for op, size in sizes.items() if op not in refusals]
        return {
            "device": self._accelerator.device.platform,
            "xla_ops": sum(on_xla),
            "host_ops": total - sum(on_xla),
            "clusters": len(on_xla),
            "compilations": self._accelerator.compilations,
            "interpreted_clusters": list(refusals.values()),
        }
