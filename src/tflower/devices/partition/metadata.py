"""The .rtmeta file, which tells a runtime each op's device. Its schema is TensorFlow's."""

from __future__ import annotations

from collections.abc import Sequence

import flatbuffers
import numpy as np

from tflower.backends.tflite.builtins import builtin_named
from tflower.devices.partition import marks
from tflower.devices.partition.costs import CostModel
from tflower.formats.flatbuffer import vector_of_tables
from tflower.ir.core import Block, Op

_CANNOT_RUN = -1.0


def runtime_metadata(subgraphs: Sequence[Block], model: CostModel) -> bytes:
    """Devices are numbered in the order in which the file lists their names."""
    builder, names = flatbuffers.Builder(), sorted(model.devices)

    def table(*fields: int) -> int:
        builder.StartObject(len(fields))
        for slot, offset in enumerate(fields):
            builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
        return int(builder.EndObject())

    def entry(index: int, op: Op) -> int:
        costs = [
            _CANNOT_RUN if model.devices[name].objection(op) else model.of_op(op, name)
            for name in names
        ]
        vector = builder.CreateNumpyVector(np.array(costs, "<f4"))
        builder.StartObject(3)
        builder.PrependUOffsetTRelativeSlot(2, vector, 0)
        builder.PrependInt32Slot(0, index, 0)
        builder.PrependUint8Slot(1, names.index(marks.device_of(op) or marks.CPU), 0)
        return int(builder.EndObject())

    def subgraph(block: Block) -> int:
        operators = (op for op in block if builtin_named(op.name))
        return table(vector_of_tables(builder, [entry(*pair) for pair in enumerate(operators)]))

    devices = table(vector_of_tables(builder, list(map(builder.CreateString, names))))
    builder.Finish(table(devices, vector_of_tables(builder, list(map(subgraph, subgraphs)))))
    return bytes(builder.Output())
