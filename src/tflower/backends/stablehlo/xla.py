"""XLA and the real MLIR, as JAX provides them. JAX is imported only when it is used."""

from __future__ import annotations

import importlib.util
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from tflower.ir.diagnostics import error
from tflower.ir.types import Array, ScalarType, TensorType

INSTALL = "pip install jax"
_LONGEST_MESSAGE = 400


class XlaError(Exception):
    """MLIR or XLA rejected a module, or failed while it ran."""


def is_installed() -> bool:
    return importlib.util.find_spec("jax") is not None


def require(purpose: str) -> None:
    if not is_installed():
        raise error("not-installed", f"{purpose} needs JAX, which is not installed", hint=INSTALL)


@contextmanager
def _translated_errors() -> Iterator[None]:
    from jax.extend.mlir import ir

    try:
        yield
    except (ir.MLIRError, RuntimeError, ValueError) as fault:
        raise XlaError(" ".join(str(fault).split())[:_LONGEST_MESSAGE]) from None


@contextmanager
def _mlir() -> Iterator[Any]:
    from jax.interpreters import mlir

    with mlir.make_ir_context() as context, _translated_errors():
        yield context


def is_bytecode(code: bytes) -> bool:
    return code.startswith(b"ML\xefR")


def _parsed(context: Any, code: bytes) -> Any:
    from jax.extend.mlir import ir
    from jax.extend.mlir.dialects import stablehlo

    if is_bytecode(code):
        return stablehlo.deserialize_portable_artifact(context, code)
    return ir.Module.parse(code)


def _run_pass(module: Any, name: str) -> None:
    from jax.extend.mlir import passmanager
    from jax.extend.mlir.dialects import stablehlo

    stablehlo.register_stablehlo_passes()
    passmanager.PassManager.parse(f"builtin.module({name})").run(module.operation)


def version_range() -> tuple[str, str, str]:
    """The oldest version that can be written, one that is twelve weeks old, and the newest."""
    from jax.extend.mlir.dialects import stablehlo

    settled = stablehlo.get_version_from_compatibility_requirement(
        stablehlo.StablehloCompatibilityRequirement.WEEK_12
    )
    return stablehlo.get_minimum_version(), settled, stablehlo.get_current_version()


def portable_artifact(code: bytes, version: str) -> bytes:
    from jax.extend.mlir.dialects import stablehlo

    with _mlir() as context:
        return bytes(stablehlo.serialize_portable_artifact(_parsed(context, code), version))


def generic_text(code: bytes) -> str:
    """Refinement leaves ops of the chlo dialect, such as top_k. Here they are spelled out."""
    with _mlir() as context:
        _run_pass(module := _parsed(context, code), "func.func(chlo-legalize-to-stablehlo)")
        return str(module.operation.get_asm(print_generic_op_form=True))


def located_text(code: bytes) -> str:
    """Every op as it is, in the generic form and with its location."""
    with _mlir() as context:
        module = _parsed(context, code).operation
        return str(module.get_asm(print_generic_op_form=True, enable_debug_info=True))


def refined(code: bytes, argument_types: Sequence[TensorType]) -> bytes:
    """The module for arguments of these shapes, with no dynamic op left, as XlaCallModule does."""
    from jax.extend import mlir as jax_mlir
    from jax.interpreters import mlir

    with _mlir() as context:
        module, listed = _parsed(context, code), ",".join(map(str, argument_types))
        _run_pass(module, f"stablehlo-refine-arguments{{types='{listed}'}}")
        return bytes(
            jax_mlir.refine_polymorphic_shapes(
                mlir.module_to_bytecode(module),
                enable_shape_assertions=True,
                validate_static_shapes=True,
            )
        )


def type_of(array: Any) -> TensorType:
    return TensorType(array.shape, ScalarType.of(array.dtype))


class Device:
    """One of JAX's devices: by default the first, which is a GPU where there is one."""

    def __init__(self, platform: str | None = None) -> None:
        import jax

        self._device = jax.local_devices(backend=platform)[0]
        self.platform: str = self._device.platform

    def put(self, array: Array) -> Any:
        import jax

        with jax.enable_x64(True):
            return jax.device_put(array, self._device)

    def compile(self, code: bytes) -> Any:
        import jax
        from jax.extend.backend import get_compile_options

        # Without JAX's options, a minimum or a maximum on the CPU may lose NaN.
        options = get_compile_options(num_replicas=1, num_partitions=1)
        if b"lapack_" in code:
            # JAX loads LAPACK when it first lowers an op that calls it. Until then a call crashes.
            jax.jit(jax.numpy.linalg.cholesky).lower(np.eye(1, dtype=np.float32))
        with _translated_errors():
            return self._device.client.compile_and_load(code, [self._device], options)

    def run(self, executable: Any, arguments: Sequence[Any]) -> list[Array]:
        """An argument is a NumPy array, or what `put` made of one."""
        placed = [self.put(x) if isinstance(x, np.ndarray) else x for x in arguments]
        with _translated_errors():
            return [np.asarray(result) for result in executable.execute(placed)]
