"""A detector's last step, as the custom op that every LiteRT runtime has built in."""

from __future__ import annotations

from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from tflower.backends.tflite.builder import LOWERINGS, TflBuilder
from tflower.backends.tflite.flex import CUSTOM
from tflower.dialects.op_defs import attribute, op_def
from tflower.dialects.tf_saved_model import named_outputs
from tflower.ir.attributes import Attributes
from tflower.ir.core import Op
from tflower.ir.literals import to_bytes, to_text
from tflower.ir.rewrite import Outcome, Skip
from tflower.ir.types import Array
from tflower.ops.core.arguments import definition_of
from tflower.ops.media.detection import DETECTION, DETECTION_CODE

_KINDS: dict[str, Any] = {"bool": bool, "float": float, "int": int}


def is_detection(op: Op) -> bool:
    return op.name == CUSTOM and op.attrs.get("custom_code") == DETECTION_CODE


def detection_options(op: Op) -> Attributes:
    """The custom op's options, as the tf op's attributes. The kernel reads a missing one as 0."""
    definition = op_def(DETECTION_CODE)
    assert definition is not None
    stored, found = flexbuffers.GetRoot(to_bytes(op.attrs["custom_option"])).AsMap, {}
    for name, kind in definition.attr_kinds.items():
        try:
            number = stored[name].AsFloat if kind == "float" else stored[name].AsInt
        except KeyError:
            number = definition.defaults.get(name, 0)
        found[name] = _KINDS[kind](number)
    return found


def _owners(options: Attributes, count: int) -> Array:
    """For each slot of the results, the number of the detection that fills it, if any does."""
    slots, each = np.arange(count)[None], options["max_classes_per_detection"]
    if options["use_regular_nms"]:
        return slots
    return np.where(slots % each < options["num_classes"], slots // each, count)


def without_leftovers(function: Op, results: dict[str, Array]) -> dict[str, Array]:
    """LiteRT's results of a function, with zeros in the slots that the kernel did not write."""
    outputs = named_outputs(function)
    for count_name, count in outputs.items():
        if (op := count.op) and is_detection(op) and count.index == 3:
            for name in (name for name, x in outputs.items() if x.op is op and x is not count):
                owners = _owners(detection_options(op), (found := results[name]).shape[1])
                is_used = owners < results[count_name]
                results[name] = np.where(
                    is_used[..., None] if found.ndim > 2 else is_used, found, 0
                )
    return results


@LOWERINGS.on(DETECTION)
def lower_detection(tf: TflBuilder, op: Op) -> Outcome:
    if not all(x.is_static for x in op.results):
        return Skip("its inputs or its options are not those of a detector")
    kinds = definition_of(op).attr_kinds
    options = {name: _KINDS[kind](attribute(op, name)) for name, kind in kinds.items()}
    *found, count = tf.tfl_results(
        CUSTOM,
        *op.operands,
        like=op.results,
        custom_code=DETECTION_CODE,
        custom_option=to_text(bytes(flexbuffers.Dumps(options))),
    )
    if options["use_regular_nms"] and options["max_classes_per_detection"] == 1:
        return [*found, count]
    # Here the kernel does not write the unused slots, so they hold what other tensors left there.
    owners = _owners(options, found[1].size_of(1))
    is_used, is_box_used = (tf.Less(x, count) for x in (owners, owners[..., None]))
    masks = (is_box_used, is_used, is_used)
    found = [tf.SelectV2(mask, x, 0) for mask, x in zip(masks, found, strict=True)]
    # This changes nothing, but tools tell the four outputs apart by the order of their tensors.
    return [*found, tf.Minimum(count, options["max_detections"])]
