"""TFLite's standard metadata, from which Android Studio and the Task Library learn a model's use.

The numbers are those of the fields in its schema, version 1.0.0.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import flatbuffers
import numpy as np

from tflower.backends.tflite.numbering import APP_METADATA
from tflower.dialects import tfl
from tflower.dialects.tf_saved_model import named_inputs, named_outputs
from tflower.formats.flatbuffer import vector_of_tables
from tflower.formats.samples.preparation import Scaling
from tflower.ir import types
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import error, listed
from tflower.ir.literals import to_text
from tflower.ir.symbols import entry_functions
from tflower.ir.types import QuantizedType

_IDENTIFIER, _LABELS_FILE = b"M001", "labels.txt"
_FEATURE, _IMAGE, _NORMALIZATION, _AXIS_LABELS = 1, 2, 1, 2
_COLOR_SPACES = {3: 1, 1: 2}  # By the number of channels: RGB and grayscale.

Table = Mapping[int, Any]


def attach_metadata(
    module: Op, name: str, labels: Sequence[str] | None, normalization: Scaling | None
) -> None:
    """To the first signature. It replaces any such metadata that the source had."""
    function = entry_functions(module)[0]
    inputs, outputs = named_inputs(function), named_outputs(function)
    normalized = normalization and _normalized_input(inputs, normalization)
    labelled = labels and _labelled_outputs(outputs, len(labels))
    subgraph = {
        2: [
            _input(key, x, normalization if key == normalized else None)
            for key, x in inputs.items()
        ],
        3: [_output(key, key in (labelled or ())) for key in outputs],
    }
    builder = flatbuffers.Builder(1024)
    builder.Finish(_table(builder, {0: name, 3: [subgraph], 7: "1.0.0"}), _IDENTIFIER)
    data = Constant.of(np.frombuffer(builder.Output(), np.uint8))
    recorded = dict(module.attrs.get(tfl.FILE, {}))
    _replace(recorded, "metadata", APP_METADATA, data)
    if labels:
        text = "".join(f"{label}\n" for label in labels)
        _replace(recorded, "files", _LABELS_FILE, to_text(text.encode()))
    module.attrs[tfl.FILE] = recorded


def _replace(recorded: dict[str, Any], key: str, name: str, data: object) -> None:
    others = (entry for entry in recorded.get(key, ()) if entry.get("name") != name)
    recorded[key] = (*others, {"name": name, "data": data})


def _is_real(value: Value) -> bool:
    return value.dtype.is_float or isinstance(value.tensor_type.element, QuantizedType)


def _normalized_input(inputs: Mapping[str, Value], normalization: Scaling) -> str:
    names = [name for name, x in inputs.items() if _is_real(x) or x.dtype is types.ui8]
    if len(names) != 1:
        message = f"normalization needs one input of real numbers, not {listed(names)}"
        raise error("bad-input", message)
    shape = inputs[names[0]].shape
    channels = shape[1:2] if len(shape) == 4 and shape[1] == 3 != shape[3] else shape[-1:]
    for part in (part for part in normalization if len(part) not in (1, *channels, *shape[-1:])):
        message = f"the normalization has {len(part)} numbers, for an input of {channels} channels"
        raise error("bad-input", message.replace(",)", ")"))
    return names[0]


def _labelled_outputs(outputs: Mapping[str, Value], count: int) -> list[str]:
    sizes = {name: x.shape[-1] for name, x in outputs.items() if x.has_rank and x.rank}
    if names := [name for name, size in sizes.items() if size == count]:
        return names
    found = ", ".join(f"'{name}' has {size}" for name, size in sizes.items())
    message = f"there are {count} labels, but no output has that many classes"
    raise error("bad-input", message, hint=found)


def _input(name: str, value: Value, normalization: Scaling | None) -> Table:
    space = _COLOR_SPACES.get(value.shape[-1]) if value.has_rank and value.rank == 4 else None  # type: ignore[arg-type]
    table: dict[int, Any] = {
        0: name,
        3: {0: _IMAGE, 1: {0: space}} if space else {0: _FEATURE, 1: {}},
    }
    if normalization:
        mean, std = (np.array(part, np.float32) for part in normalization)
        table[4] = [{0: _NORMALIZATION, 1: {0: mean, 1: std}}]
    return table


def _output(name: str, has_labels: bool) -> Table:
    files = {6: [{0: _LABELS_FILE, 2: _AXIS_LABELS}]} if has_labels else {}
    return {0: name, 3: {0: _FEATURE, 1: {}}, **files}


def _table(builder: flatbuffers.Builder, fields: Table) -> int:
    """Every integer in these tables is an enumeration, of one byte."""
    offsets = {n: _stored(builder, x) for n, x in fields.items() if not isinstance(x, int)}
    builder.StartObject(max(fields, default=-1) + 1)
    for number, value in fields.items():
        if number in offsets:
            builder.PrependUOffsetTRelativeSlot(number, offsets[number], 0)
        else:
            builder.PrependUint8Slot(number, value, 0)
    return int(builder.EndObject())


def _stored(builder: flatbuffers.Builder, value: Any) -> int:
    if isinstance(value, str):
        return int(builder.CreateString(value, errors="replace"))
    if isinstance(value, np.ndarray):
        return int(builder.CreateNumpyVector(value))
    if isinstance(value, list):
        return vector_of_tables(builder, [_table(builder, item) for item in value])
    return _table(builder, value)
