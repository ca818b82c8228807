"""Fuses a batch norm with the addition and the ReLU after it, as one GPU kernel computes them."""

from __future__ import annotations

from collections.abc import Mapping

from tflower.dialects.op_defs import attribute
from tflower.ir.core import Op, Value
from tflower.ir.locations import fuse
from tflower.ir.named_passes import named_pass


@named_pass("tf-gpu-op-fusion")
def fuse_gpu_ops(module: Op) -> None:
    """Turn FusedBatchNormV3, an optional AddV2 and a Relu into _FusedBatchNormEx.

    Before: %y = FusedBatchNormV3(%x, ...)
            %z = Relu(AddV2(%y, %side))
    After:  %z = _FusedBatchNormEx(%x, ..., %side) {activation_mode = "Relu"}

    If the sum has other uses, the Relu stays.
    """
    positions = {op: position for position, op in enumerate(module.walk())}
    for relu in [op for op in positions if op.name == "tf.Relu"]:
        [x] = relu.operands
        if norm := _inference_norm(x):
            _replace([norm, relu], [], norm, positions)
        elif add := x.producer("tf.AddV2"):
            ends = [add, relu] if x.sole_producer("tf.AddV2") else [add]
            for y, side in (add.operands, add.operands[::-1]):
                if (norm := _inference_norm(y)) and (place := _place(norm, add, side, positions)):
                    _replace([norm, *ends], [side], place, positions)
                    break


def _inference_norm(y: Value) -> Op | None:
    norm = y.sole_producer("tf.FusedBatchNormV3")
    return norm if norm and y.index == 0 and not attribute(norm, "is_training") else None


def _place(norm: Op, add: Op, side: Value, positions: Mapping[Op, int]) -> Op | None:
    """Where the fused op can go: after the side input, and before any use of the statistics."""
    if side.type.erased != norm.results[0].type.erased:
        return None  # The kernel does not broadcast.
    if side.op is None or positions[side.op] < positions[norm]:
        return norm
    users = (user for result in norm.results[1:] for user in result.users)
    return add if all(positions[user] > positions[add] for user in users) else None


def _replace(chain: list[Op], sides: list[Value], place: Op, positions: dict[Op, int]) -> None:
    norm, last = chain[0], chain[-1]
    assert place.block is not None
    attrs = norm.attrs | ({"activation_mode": "Relu"} if last.name == "tf.Relu" else {})
    types = [value.type for value in (last.result, *norm.results[1:])]
    location = fuse(op.location for op in chain)
    fused = Op("tf._FusedBatchNormEx", norm.operands + sides, types, attrs, (), location)
    positions[place.block.insert(fused, place)] = positions[place]
    for op in reversed(chain):
        op.replace_with(fused.results[: len(op.results)])
