"""Completes the ops of the TPU embedding engine, which enqueue, receive and send in each step."""

from __future__ import annotations

from collections.abc import Collection

from tflower.analysis.nesting import ops_named
from tflower.ir import types
from tflower.ir.attributes import DenseArray
from tflower.ir.core import Block, Op
from tflower.ir.named_passes import named_pass
from tflower.ir.op_errors import op_error
from tflower.ir.rewrite import Builder, replace_op
from tflower.ir.symbols import functions
from tflower.ir.types import TensorType
from tflower.ops.core.builder import TfBuilder
from tflower.tfcompat.bridge.markers import OUTSIDE_COMPILATION

ENQUEUES = [f"tf.EnqueueTPUEmbedding{x}TensorBatch" for x in ("Ragged", "Sparse", "Arbitrary")]
RECEIVE, SEND = "tf.RecvTPUEmbeddingActivations", "tf.SendTPUEmbeddingGradients"
_LAYER, _SEGMENTS = "_tpu_embedding_layer", "operandSegmentSizes"


@named_pass("tf-tpu-update-embedding-enqueue-op-inputs")
def set_enqueue_modes(module: Op) -> None:
    """Tell each embedding enqueue whether its layer trains, which it does if it sends gradients."""
    for function in functions(module):
        enqueues, receives, sends = (_by_layer(function, x) for x in (ENQUEUES, [RECEIVE], [SEND]))
        if len(enqueues) != len(receives):
            counts = f"{len(enqueues)} embedding enqueues, but {len(receives)} '{RECEIVE}' ops"
            raise op_error(function, f"has {counts}")
        for layer, op in enqueues.items():
            if layer not in receives:
                raise op_error(op, f"must have a corresponding '{RECEIVE}' op")
            tf = TfBuilder.preceding(op)
            mode = tf.const(b"train" if layer in sends else b"inference", types.string)
            tf.created[-1].attrs |= op.pick(OUTSIDE_COMPILATION)
            op.set_operand(len(op.operands) - 1, mode)


def _by_layer(function: Op, names: Collection[str]) -> dict[str, Op]:
    found: dict[str, Op] = {}
    for op in (op for op in ops_named(function, *names) if _LAYER in op.attrs):
        if found.setdefault(op.attrs.pop(_LAYER), op) is not op:
            cause = "potentially from multiple TPUEmbedding layers"
            raise op_error(op, f"found duplicate TPU embedding ops {cause}")
    return found


@named_pass("tf-rewrite-tpu-embedding-ops")
def use_xla_embedding_ops(module: Op) -> None:
    """Replace the embedding receives and sends with XLA's, which take deduplication data."""
    by_block: dict[Block | None, dict[str, Op]] = {}
    for op in ops_named(module, RECEIVE, SEND):
        if by_block.setdefault(op.block, {}).setdefault(op.name, op) is not op:
            raise op_error(op, "is the second of its kind in its block")
    for block, ops in by_block.items():
        assert block is not None
        first = ops.get(RECEIVE) or ops[SEND]
        data = Builder(block, block.first, first.location).create(
            "tf.XlaRecvTPUEmbeddingDeduplicationData",
            (),
            [TensorType((), types.variant)],
            first.pick("config"),
        )
        for op in ops.values():
            attrs = {name: x for name, x in op.attrs.items() if name not in ("N", "NN")}
            if op.name == SEND:
                attrs[_SEGMENTS] = DenseArray(types.i32, (*_operand_counts(op), 1))
            replace_op(op, f"tf.Xla{op.name[3:]}", [*op.operands, data.result], attrs)


def _operand_counts(send: Op) -> tuple[int, ...]:
    """Of gradients, and of learning rates."""
    if _SEGMENTS in send.attrs:
        return tuple(send.attrs[_SEGMENTS].values)
    rates = send.attrs.get("NN", 0)
    return len(send.operands) - rates, rates
