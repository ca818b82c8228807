"""Parsing serialized tf.Example and tf.SequenceExample records.

The six ops differ in where they take their keys and in which results they have, but they name
their arguments alike. So results are worked out by name, and each op takes those that it declares.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from google.protobuf.message import DecodeError

from tflower.dialects.op_defs import attribute
from tflower.formats import protos
from tflower.formats.protos import Message
from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Shape
from tflower.ir.literals import to_text
from tflower.ir.types import Array
from tflower.ops.core.arguments import definition_of, inputs_by_name, outputs_by_name
from tflower.ops.core.registry import evaluation, no_gradient, shape_rule
from tflower.ops.core.rows import (
    as_sparse,
    filled,
    flattened,
    rows_and_columns,
    sparse_shapes,
    splits_of,
)
from tflower.ops.text.strings import LOST_ZEROS

EXAMPLE_OPS = ("tf.ParseExample", "tf.ParseExampleV2", "tf.ParseSingleExample")
_SEQUENCE_OPS = (
    "tf.ParseSequenceExample",
    "tf.ParseSequenceExampleV2",
    "tf.ParseSingleSequenceExample",
)
_LIST_OF_KIND = {"f": "float_list", "i": "int64_list", "O": "bytes_list"}
_SPARSE_PARTS = ("sparse_indices", "sparse_values", "sparse_shapes")
_MAY_BE_MISSING = "feature_list_dense_missing_assumed_empty"
_Named: TypeAlias = Iterator[tuple[str, Any]]
"""Results, or their shapes, each with the name of the list of outputs that it belongs to."""


def _in_order(op: Op, *sections: tuple[str, _Named]) -> list[Any]:
    found = defaultdict(list)
    for prefix, named in sections:
        for name, item in named:
            found[prefix + name].append(item)
    return [item for output in definition_of(op).outputs for item in found[output.name]]


def _dense_shapes(op: Op, prefix: str) -> list[Shape]:
    shapes = [shape.shape for shape in attribute(op, f"{prefix}dense_shapes")]
    if any(s is None or not all(isinstance(size, int) for size in s[1:]) for s in shapes):
        raise ValueError("only the first size of a dense feature may be unknown")
    return shapes


@shape_rule(*EXAMPLE_OPS, *_SEQUENCE_OPS)
def parsed_shapes(serialized: Value, *others: Value, op: Op) -> list[Shape]:
    is_batch = op.name in ("tf.ParseExample", "tf.ParseSequenceExample")
    batch = (ANY,) if is_batch and not serialized.has_rank else serialized.shape
    outputs = outputs_by_name(op)

    def section(prefix: str, steps: Shape) -> tuple[str, _Named]:
        def shapes() -> _Named:
            rank = len(batch) + len(steps) + 1
            for _ in outputs[f"{prefix}sparse_values"]:
                yield from zip(_SPARSE_PARTS, sparse_shapes(rank), strict=True)
            for shape in _dense_shapes(op, prefix):
                yield "dense_values", (*batch, *steps, *shape)
                yield "dense_lengths", batch
            for _ in outputs.get(f"{prefix}ragged_values", ()):
                splits = (batch[0] + 1 if batch else ANY,)
                yield from (("ragged_values", (ANY,)), ("ragged_inner_splits", (ANY,)))
                yield from (("ragged_row_splits", splits), ("ragged_outer_splits", splits))

        return prefix, shapes()

    if op.name in EXAMPLE_OPS:
        return _in_order(op, section("", ()))
    return _in_order(op, section("context_", ()), section("feature_list_", (ANY,)))


class _Request:
    """What one call asks for."""

    def __init__(self, op: Op, operands: Sequence[Array]) -> None:
        self.op, self.inputs, self.outputs = op, inputs_by_name(op, operands), outputs_by_name(op)
        self.is_batch = operands[0].ndim == 1
        if operands[0].ndim > 1:
            raise ValueError("the records must be one string or a vector of them")

    def strings(self, name: str) -> list[str]:
        """From an attribute, a list of scalars or a vector, as the op has it."""
        if name in self.inputs:
            return [to_text(key) for keys in self.inputs[name] for key in keys.flat]
        return list(self.op.attrs.get(name, ()))

    def features(self, kind: str) -> list[tuple[str, np.dtype[Any]]]:
        """The key and type of each feature of a kind, such as `context_sparse`."""
        dtypes = [result.dtype.numpy for result in self.outputs.get(f"{kind}_values", ())]
        return list(zip(self.strings(f"{kind}_keys"), dtypes, strict=True))

    def unbatched(self, x: Array) -> Array:
        return x if self.is_batch else x[0, ...]

    def sparse(self, indices: Array, values: Array, shape: Array) -> _Named:
        first = 0 if self.is_batch else 1
        return zip(_SPARSE_PARTS, (indices[:, first:], values, shape[first:]), strict=True)


class Feature(NamedTuple):
    key: str
    kind: str
    """Sparse, dense or ragged."""
    values: Value
    step: tuple[int, ...] = ()
    """The shape in which a record holds them: once if it `is_fixed`, else any number of times."""
    is_fixed: bool = False


def features_of(op: Op) -> list[Feature]:
    """Those that one of the `EXAMPLE_OPS` reads. Raises Unknown if their keys are computed."""
    inputs, outputs, found = inputs_by_name(op, op.operands), outputs_by_name(op), []
    for kind in ("sparse", "dense", "ragged"):
        given = [to_text(key) for x in inputs.get(f"{kind}_keys", ()) for key in x.array().flat]
        keys = given or op.attrs.get(f"{kind}_keys", ())
        for index, (key, x) in enumerate(zip(keys, outputs.get(f"{kind}_values", ()), strict=True)):
            shape = _dense_shapes(op, "")[index] if kind == "dense" else (ANY,)
            step = tuple(size for size in shape if isinstance(size, int))
            found.append(Feature(key, kind, x, step, len(step) == len(shape)))
    return found


@evaluation(*EXAMPLE_OPS)
def parse_examples(*operands: Array, op: Op) -> list[Array]:
    request = _Request(op, operands)
    maps = [record.features.feature for record in _records(operands[0], "Example")]
    return _in_order(op, ("", _features(request, "", maps)))


@evaluation(*_SEQUENCE_OPS)
def parse_sequence_examples(*operands: Array, op: Op) -> list[Array]:
    request, records = _Request(op, operands), _records(operands[0], "SequenceExample")
    context = _features(request, "context_", [record.context.feature for record in records])
    lists = _feature_lists(request, [record.feature_lists.feature_list for record in records])
    return _in_order(op, ("context_", context), ("feature_list_", lists))


def _records(serialized: Array, name: str) -> list[Message]:
    records = [protos.new(name) for _ in serialized.flat]
    for index, (record, data) in enumerate(zip(records, serialized.flat, strict=True)):
        try:
            record.ParseFromString(data)
        except DecodeError:
            message = f"record {index} is not a whole serialized tf.{name}; {LOST_ZEROS}"
            raise ValueError(message) from None
    return records


def _values(feature: Message | None, key: str, dtype: np.dtype[Any]) -> Sequence[Any] | None:
    """A feature that holds no kind of list counts as missing."""
    kind = None if feature is None else feature.WhichOneof("kind")
    if kind is None:
        return None
    if kind != _LIST_OF_KIND.get(dtype.kind):
        raise ValueError(
            f"feature '{key}' holds a {kind}, but the model reads a {_LIST_OF_KIND.get(dtype.kind)}"
        )
    return list(getattr(feature, kind).value)


def _features(request: _Request, prefix: str, maps: Sequence[Message]) -> _Named:
    def rows_of(key: str, dtype: np.dtype[Any]) -> list[Sequence[Any] | None]:
        return [_values(features.get(key), key, dtype) for features in maps]

    def values_and_lengths(key: str, dtype: np.dtype[Any]) -> tuple[Array, Array]:
        return flattened([row or () for row in rows_of(key, dtype)], dtype)

    for key, dtype in request.features(f"{prefix}sparse"):
        yield from request.sparse(*as_sparse(*values_and_lengths(key, dtype)))
    for (key, dtype), shape, default in zip(
        request.features(f"{prefix}dense"),
        _dense_shapes(request.op, prefix),
        request.inputs[f"{prefix}dense_defaults"],
        strict=True,
    ):
        sizes = [size for size in shape if isinstance(size, int)]
        if len(sizes) == len(shape):
            dense = _fixed_length(key, rows_of(key, dtype), sizes, default)
        else:
            dense = _padded(key, *values_and_lengths(key, dtype), sizes, default.reshape(()))
        yield "dense_values", request.unbatched(dense)
    for key, dtype in request.features(f"{prefix}ragged"):
        values, lengths = values_and_lengths(key, dtype)
        yield "ragged_values", values
        yield "ragged_row_splits", splits_of(lengths)


def _fixed_length(
    key: str, rows: Sequence[Sequence[Any] | None], shape: Sequence[int], default: Array
) -> Array:
    count = math.prod(shape)
    complete = [default.ravel().tolist() if row is None else row for row in rows]
    for index, row in enumerate(complete):
        if rows[index] is None and not default.size:
            raise ValueError(f"record {index} lacks the feature '{key}', which has no default")
        if len(row) != count:
            raise ValueError(
                f"feature '{key}' has {len(row)} values in record {index}, not {count}"
            )
    return flattened(complete, default.dtype)[0].reshape(len(rows), *shape)


def _padded(key: str, values: Array, lengths: Array, step: Sequence[int], padding: Array) -> Array:
    """Each record gives any number of steps, all of the shape `step`."""
    count = max(math.prod(step), 1)
    if (lengths % count).any():
        raise ValueError(f"the number of values of feature '{key}' is not a multiple of {count}")
    longest = lengths.max(initial=0)
    dense = filled((len(lengths), longest), padding)
    dense[rows_and_columns(lengths)] = values
    return dense.reshape(len(lengths), longest // count, *step)


def _feature_lists(request: _Request, maps: Sequence[Message]) -> _Named:
    def steps_of(key: str, dtype: np.dtype[Any]) -> tuple[Array, Array, Array]:
        """All the values, how many each step has, and how many steps each record has."""
        lists = [lists[key].feature if key in lists else () for lists in maps]
        steps = [_values(feature, key, dtype) or () for features in lists for feature in features]
        return *flattened(steps, dtype), np.fromiter(map(len, lists), np.int64)

    for key, dtype in request.features("feature_list_sparse"):
        values, lengths, step_counts = steps_of(key, dtype)
        steps, columns = rows_and_columns(lengths)
        records, times = rows_and_columns(step_counts)
        indices = np.stack([records[steps], times[steps], columns], 1)
        shape = np.array([len(maps), step_counts.max(initial=0), lengths.max(initial=0)])
        yield from request.sparse(indices, values, shape)
    optional = _optional_lists(request)
    for (key, dtype), dims in zip(
        request.features("feature_list_dense"),
        _dense_shapes(request.op, "feature_list_"),
        strict=True,
    ):
        if key not in optional and not all(key in lists for lists in maps):
            raise ValueError(f"a record lacks the feature list '{key}', which is required")
        values, lengths, step_counts = steps_of(key, dtype)
        step = [size for size in dims if isinstance(size, int)]
        if (lengths != math.prod(step)).any():
            raise ValueError(f"each step of feature list '{key}' needs {math.prod(step)} values")
        zero = np.array(b"" if dtype.hasobject else 0, dtype)
        dense = _padded(key, values, step_counts * math.prod(step), step, zero)
        yield "dense_values", request.unbatched(dense)
        yield "dense_lengths", request.unbatched(step_counts)
    for key, dtype in request.features("feature_list_ragged"):
        values, lengths, step_counts = steps_of(key, dtype)
        yield "ragged_values", values
        yield "ragged_outer_splits", splits_of(step_counts)
        yield "ragged_inner_splits", splits_of(lengths)


def _optional_lists(request: _Request) -> list[str]:
    if request.op.name != "tf.ParseSequenceExampleV2":
        return request.strings(_MAY_BE_MISSING)
    [flags] = request.inputs[_MAY_BE_MISSING]
    keys = request.strings("feature_list_dense_keys")
    return [key for key, is_optional in zip(keys, flags.flat, strict=True) if is_optional]


no_gradient(*EXAMPLE_OPS, *_SEQUENCE_OPS)
