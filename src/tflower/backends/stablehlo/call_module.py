"""XlaCallModule, in which jax2tf stores a StableHLO module."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import numpy as np

from tflower.backends.stablehlo import xla
from tflower.backends.stablehlo.builder import HloBuilder, is_numeric, lowering
from tflower.dialects.op_defs import attribute
from tflower.ir.attributes import symbols_in
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.diagnostics import Error
from tflower.ir.literals import to_bytes, to_text
from tflower.ir.rewrite import Outcome
from tflower.ir.symbols import FUNCTION, symbol_table
from tflower.ir.text.parser import parse
from tflower.ir.types import Array, TensorType
from tflower.ir.verifier import verify
from tflower.ops.xla.call_module import CALL_MODULE
from tflower.passes.inline import inline_calls

_CUSTOM_CALL = "stablehlo.custom_call"
_PLACEMENTS = ("Sharding", "sdy.sharding_constraint", "sdy.reshard", "annotate_device_placement")
_SHAPE_CHECK = "shape_assertion"


def _main_of(code: bytes) -> Op:
    """With every call inlined. Raises Unknown with the reason if it cannot be used."""
    try:
        if xla.is_bytecode(code) and not xla.is_installed():
            raise Unknown(f"reading its module needs JAX ({xla.INSTALL})")
        module = parse(xla.generic_text(code) if xla.is_bytecode(code) else to_text(code))
        verify(module)
        inline_calls(module)
    except (Error, xla.XlaError) as fault:
        first = fault.diagnostics[0].message if isinstance(fault, Error) else fault
        raise Unknown(f"its module cannot be read: {first}") from None
    main = symbol_table(module).get("main")
    if main is None or main.name != FUNCTION or not main.regions[0].blocks:
        raise Unknown("its module has no function 'main'")
    if not all(is_numeric(x.type) for x in (*main.body.arguments, *main.body.terminator.operands)):
        raise Unknown("its module has side effects, such as a call back into TensorFlow")
    return main


def _platform_index(op: Op, main: Op) -> list[Array]:
    """A module for several platforms takes the index of one as its first argument."""
    platforms, arguments = attribute(op, "platforms"), main.body.arguments
    count = int(len(platforms) > 1)
    given = len(op.operands) + count, len(op.results)
    if given != (len(arguments), len(main.body.terminator.operands)):
        raise Unknown("its inputs and outputs do not match those of its module")
    index = platforms.index("CPU") if "CPU" in platforms else 0
    return [np.array(index, x.dtype.numpy) for x in arguments[:count]]


def _refined(code: bytes, argument_types: Sequence[TensorType]) -> bytes:
    if not xla.is_installed():
        raise Unknown(f"fixing the sizes in its module needs JAX ({xla.INSTALL})")
    try:
        return xla.refined(code, argument_types)
    except xla.XlaError as fault:
        raise Unknown(f"its module does not take inputs of these shapes: {fault}") from None


@lowering(CALL_MODULE)
def inline_module(tf: HloBuilder, op: Op) -> Outcome:
    main = _main_of(code := to_bytes(op.attrs["module"]))
    given = [*map(tf.const, _platform_index(op, main)), *op.operands]
    if all(x.is_static for x in given) and not all(x.is_static for x in main.body.arguments):
        main = _main_of(_refined(code, [x.tensor_type for x in given]))
    _keep_only_stablehlo(main)
    mapping = {
        x: _as_type(tf, value, x) for x, value in zip(main.body.arguments, given, strict=True)
    }
    for inner in list(main.body)[:-1]:
        for copy in tf.insert(inner.clone(mapping)).walk():
            copy.location = op.location
    returned = [mapping[x] for x in main.body.terminator.operands]
    for value, result in zip(returned, op.results, strict=True):
        _require_match(value, result)
    return returned


def _require_match(x: Value, like: Value) -> None:
    if x.dtype.numpy != like.dtype.numpy or not like.tensor_type.admits(x.shape):
        raise Unknown(f"it and its module disagree on a type: {x.type} or {like.type}")


def _as_type(tf: HloBuilder, x: Value, like: Value) -> Value:
    """A tensor that may stand for `like`: any size that `like` fixes, it fixes too."""
    _require_match(x, like)
    sizes = zip(like.shape, tf.extents(x), strict=True)
    return tf.reshaped(x, [fixed if isinstance(fixed, int) else size for fixed, size in sizes])


def _keep_only_stablehlo(main: Op) -> None:
    """Drops what places tensors on devices, and checks of shapes."""
    for op in main.body.walk():
        target = op.attrs.get("call_target_name") if op.name == _CUSTOM_CALL else op.name
        op.attrs = {name: x for name, x in op.attrs.items() if not name.endswith(".sharding")}
        if target in _PLACEMENTS or target == _SHAPE_CHECK:
            op.replace_with(op.operands[: len(op.results)])
        elif symbols_in(op.attrs) or not (op.name.startswith("stablehlo.") or op.info.terminator):
            raise Unknown(f"its module uses {target}, which cannot be inlined")


def kernel(op: Op) -> Callable[..., list[Array]]:
    """Runs the module itself on XLA, so that verification does not compare inlining with itself."""
    code, device = to_bytes(op.attrs["module"]), xla.Device("cpu")
    has_index = len(attribute(op, "platforms")) > 1
    first = functools.cache(lambda: _platform_index(op, _main_of(code)) if has_index else [])
    compiled = functools.cache(lambda *types: device.compile(_refined(code, types)))

    def run(*operands: Array) -> list[Array]:
        try:
            arguments = [*first(), *operands]
            return device.run(compiled(*map(xla.type_of, arguments)), arguments)
        except (Unknown, xla.XlaError) as fault:
            raise ValueError(fault) from None

    return run
