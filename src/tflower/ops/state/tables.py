"""Lookup tables, and the asset files that fill them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tflower.ir.core import Value
from tflower.ir.dims import Shape
from tflower.ir.types import Array
from tflower.ops.core.registry import Computed, evaluation, no_gradient, shape_rule
from tflower.ops.core.shapes import scalar_shape

_LINE_NUMBER, _WHOLE_LINE = -1, -2


class Asset(bytes):
    """The name of a file that came with the model. No other string can be opened as a file."""

    read: Callable[[], bytes]


class Table:
    """What a table's handle refers to while the interpreter runs."""

    def __init__(self, keys: Array, values: Array) -> None:
        self._keys, self._values, self.is_filled = keys, values, False
        self._rows = {key: row for row, key in enumerate(keys.tolist())}

    def contents(self) -> list[Array]:
        rows = np.fromiter(self._rows.values(), np.intp, len(self._rows))
        return [self._keys[rows], self._values[rows]]

    def insert(self, keys: Array, values: Array) -> None:
        rows, self.is_filled = values.reshape(keys.size, *values.shape[keys.ndim :]), True
        new = {key: row for row, key in enumerate(keys.reshape(-1).tolist(), len(self._keys))}
        self._values = np.concatenate([self._values, rows]) if self._keys.size else rows
        self._keys, self._rows = np.concatenate([self._keys, keys.reshape(-1)]), self._rows | new

    def remove(self, keys: Array) -> None:
        doomed = set(keys.reshape(-1).tolist())
        self._rows = {key: row for key, row in self._rows.items() if key not in doomed}

    def load(self, keys: Array, values: Array) -> None:
        self.remove(self._keys)
        self.insert(keys, values)

    def find(self, keys: Array, default: Array) -> Array:
        rows = np.array(
            [self._rows.get(key, -1) for key in keys.reshape(-1).tolist()], np.intp
        ).reshape(keys.shape)
        result = np.broadcast_to(default, (*keys.shape, *self._values.shape[1:])).copy()
        result[rows >= 0] = self._values[rows[rows >= 0]]
        return result

    def load_text(
        self,
        file: Array,
        *,
        key_index: int,
        value_index: int,
        vocab_size: int,
        delimiter: str,
        offset: int,
    ) -> None:
        if not isinstance(asset := file.item(), Asset):
            raise ValueError(
                f"the file {asset.decode(errors='replace')} is not among the model's assets"
            )
        lines = asset.read().replace(b"\r", b"").removesuffix(b"\n").split(b"\n")
        if vocab_size > len(lines):
            raise ValueError(f"the vocabulary has {len(lines)} lines, not {vocab_size}")
        lines = lines[:vocab_size] if vocab_size >= 0 else lines

        def column(index: int, dtype: np.dtype[Any]) -> Array:
            if index == _LINE_NUMBER:
                return np.arange(offset, offset + len(lines), dtype=dtype)
            fields = (
                lines
                if index == _WHOLE_LINE
                else [line.split(delimiter.encode())[index] for line in lines]
            )
            return np.array(fields, object).astype(dtype)

        self.load(column(key_index, self._keys.dtype), column(value_index, self._values.dtype))


# In the first version of each op the handle is a reference, which the importer makes a resource.
evaluation("tf.LookupTableFindV2")(Table.find)
evaluation("tf.LookupTableInsertV2")(Table.insert)
evaluation("tf.LookupTableRemoveV2")(Table.remove)
evaluation("tf.LookupTableExportV2")(Table.contents)
evaluation("tf.LookupTableImportV2", "tf.InitializeTableV2")(Table.load)
evaluation("tf.InitializeTableFromTextFileV2")(Table.load_text)


@evaluation("tf.LookupTableSizeV2")
def table_size(table: Table) -> Computed:
    return len(table.contents()[0])


shape_rule("tf.LookupTableSizeV2")(scalar_shape)


@shape_rule("tf.LookupTableFindV2")
def find_shape(table: Value, keys: Value, default: Value) -> Shape | None:
    """With any other default, the values may have axes of their own."""
    return keys.shape if default.rank == 0 else None


no_gradient("tf.LookupTableFindV2")
