"""The shapes of tfl ops."""

from __future__ import annotations

from tflower.ir.core import Op
from tflower.ir.diagnostics import Error, problem
from tflower.ir.op_errors import op_problem
from tflower.tfcompat.passes.shapes.facts import Facts

_LAYERS = ("tfl.conv_2d", "tfl.depthwise_conv_2d")
_LSTM, _HIDDEN_STATE = "tfl.unidirectional_sequence_lstm", 18


def infer_builtin(facts: Facts, op: Op) -> None:
    from tflower.tfcompat.passes.tflite.meaning import raised_results

    if op.name in _LAYERS and any(x.has_rank and x.rank != 4 for x in op.operands[:2]):
        cause = problem("bad-shape", "Invalid ranks: input and filter need 4 axes", op.location)
        raise Error(cause, op_problem(op, "failed to infer returned types", "bad-shape"))
    if op.name == _LSTM and len(op.operands) > _HIDDEN_STATE:
        # Raising needs the sizes of the weights, which the result does not depend on.
        x, state, y = op.operands[0], op.operands[_HIDDEN_STATE], op.results[0]
        if x.has_rank and state.has_rank and (x.rank, state.rank) == (3, 2):
            facts.refine(y, y.tensor_type.with_shape([*x.shape[:2], state.shape[1]]))
    elif not all(x.is_static for x in op.results):
        found = raised_results(op, [facts.stand_in(x) for x in op.operands]) or ()
        for result, value in zip(op.results, found, strict=False):
            if result.tensor_type.admits(shape := value.tensor_type.erased.shape):
                facts.refine(result, result.tensor_type.with_shape(shape))
