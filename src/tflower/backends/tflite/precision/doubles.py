"""Leaves no op that computes in float64, and gives the results that float64 would."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from tflower.backends.tflite.precision.emulation import APPROXIMATIONS, EMULATIONS, OF_PARTS
from tflower.backends.tflite.precision.kinds import MOVERS
from tflower.backends.tflite.precision.narrowing import Narrower, doubles
from tflower.backends.tflite.precision.retyping import KEEP_THEIR_TYPES, retype
from tflower.ir import types
from tflower.ir.core import Op
from tflower.ir.diagnostics import Diagnostic, Error, problem
from tflower.ir.rewrite import NO_MATCH, Outcome, Rewriter, RuleSet, Skip
from tflower.ir.symbols import entry_functions
from tflower.ops.core.builder import TfBuilder, infer_and_fold
from tflower.ops.core.names import tf_ops
from tflower.ops.core.registry import DECOMPOSITIONS
from tflower.ops.math.bitwise import drop_idle_bitcast
from tflower.ops.state.variables import WRITERS
from tflower.passes.simplify import in_signature, signature_label

_FLAG = "--allow-float32 (allow_float32=True in Python)"
_HOLDERS = MOVERS | tf_ops("""AssignVariableOp EmptyTensorList Rank ReadVariableOp ResourceGather
    ResourceGatherNd ResourceScatterNdUpdate ResourceScatterUpdate ResourceStridedSliceAssign Shape
    Size""")
_STORES = ("tf.TensorList", "tf.LookupTable")


def keep_precision(module: Op) -> list[Diagnostic]:
    refusals, notes = [], []
    for function in entry_functions(module):
        with in_signature(function):
            narrower = Narrower(function)
            Rewriter(RuleSet(), TfBuilder, refine=narrower.narrow).run(function.body)
            emulator = _Emulator(narrower.may_approximate)
            Rewriter(RuleSet(), TfBuilder, refine=emulator.emulate).run(function.body)
        label = signature_label(function)
        refusals += [replace(x, signature=label) for x in _refusals(function, narrower)]
        notes += [replace(x, signature=label) for x in emulator.notes]
    if refusals:
        raise Error(*dict.fromkeys(refusals))
    # What is left only moves its numbers, and int64 has the kernels for that.
    retype(module, {types.f64: types.i64}, KEEP_THEIR_TYPES | {"tf.Cast"}, by_bits=True)
    return notes[:1]


class _Emulator:
    def __init__(self, may_approximate: set[Op]) -> None:
        self._may_approximate = may_approximate
        self.notes: list[Diagnostic] = []

    def emulate(self, tf: TfBuilder, op: Op) -> Outcome:
        if op.name == "tf.Bitcast":
            return drop_idle_bitcast(tf, op)
        values = doubles([*op.operands, *op.results])
        if not values or (op.name not in OF_PARTS and any(x.dtype.is_complex for x in values)):
            return NO_MATCH
        if not isinstance(folded := infer_and_fold(tf, op), Skip):
            return folded
        approximations = [APPROXIMATIONS] if op in self._may_approximate else []
        updates = [DECOMPOSITIONS] if op.name in WRITERS and op.name not in _HOLDERS else []
        for rules in (EMULATIONS, *approximations, *updates):
            for rule in rules.rules_for(op.name):
                if not isinstance(outcome := rule(tf, op), Skip):
                    self.notes = self.notes or [_emulation_note(op)]
                    return outcome
        return NO_MATCH


def _emulation_note(op: Op) -> Diagnostic:
    message = "LiteRT has no float64 arithmetic, so it is done on integers, by dozens of ops each"
    hint = f"where float32 is precise enough, {_FLAG} gives a faster model"
    note = problem("float64-emulated", message, op.location, hint=hint, op=op.name)
    return replace(note, severity="note")


def _refusals(function: Op, narrower: Narrower) -> Iterator[Diagnostic]:
    for op in function.body.walk():
        if (values := doubles([*op.operands, *op.results])) and not _is_harmless(op, narrower):
            is_complex = any(x.dtype.is_complex for x in values)
            message = (
                f"{op.name} computes in {'complex128, a pair of ' * is_complex}float64, "
                "which LiteRT lacks, and float32 could give another result"
            )
            hint = f"accept float32 with {_FLAG}, or move this step out of the model"
            yield problem("unsupported-precision", message, op.location, hint=hint, op=op.name)


def _is_harmless(op: Op, narrower: Narrower) -> bool:
    if op.info.constant or op.name in ("tf.Shape", "tf.Size"):
        return True
    if op.name == "tf.Bitcast" and not op.result.dtype.is_complex:
        return True
    if op.name.startswith("tf.Stateless") and op.name in KEEP_THEIR_TYPES:
        return op in narrower.may_approximate
    if op.name == "tf.Cast" and not op.result.dtype.is_complex:
        return not op.operands[0].dtype.is_complex or not doubles(op.results)
    if op.name == "tf.Cast":
        source = op.operands[0].dtype
        return op.result.dtype is types.complex64 or source in (types.f32, types.complex64)
    if wide := [x for x in doubles([*op.operands, *op.results]) if x.dtype.is_complex]:
        # Whatever made them has been judged. Only an input or a constant passes out unrounded.
        is_output = op.parent is not None and op.parent.info.isolated and op.info.terminator
        return is_output and all(x.constant is None for x in wide)
    return bool(
        op.name in _HOLDERS | KEEP_THEIR_TYPES
        or op.name.startswith(_STORES)
        or op.regions
        or op.info.terminator
    )
