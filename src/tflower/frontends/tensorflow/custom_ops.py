"""Ops that are not TensorFlow's, as far as the model itself describes them."""

from __future__ import annotations

from tflower.dialects.op_defs import op_def
from tflower.formats.graph_conventions import UNORDERED_OUTPUTS
from tflower.formats.protos import Message
from tflower.frontends.tensorflow import values
from tflower.frontends.tensorflow.body import BodyImporter
from tflower.ir import types
from tflower.ir.attributes import UNIT, Attributes
from tflower.ir.locations import Location
from tflower.ir.types import ScalarType, TensorType


class BodyWithCustomOps(BodyImporter):
    """A SavedModel defines the ops that it uses, and a node may record its outputs' shapes."""

    def _is_custom(self, node: Message) -> bool:
        return op_def(node.op) is None and node.op not in self.program.library

    def _attributes(self, node: Message, location: Location) -> Attributes:
        attrs = super()._attributes(node, location)
        if not self._is_custom(node):
            return attrs
        if definition := self.graph.declared(node.op):
            attrs.update({k: x for k, x in definition.defaults.items() if k not in attrs})
        elif self.graph.function and len(self._result_types(node, attrs)) > 1:
            # A function names an output, and only the op's definition gives that a place.
            attrs[UNORDERED_OUTPUTS] = UNIT
        return attrs

    def _result_types(self, node: Message, attrs: Attributes) -> list[TensorType]:
        found = super()._result_types(node, attrs)
        if not self._is_custom(node):
            return found
        shapes = node.attr["_output_shapes"].list.shape if "_output_shapes" in node.attr else ()
        dtypes = self._declared_dtypes(node, attrs) or [x.dtype for x in found]
        dtypes += [types.f32] * (len(shapes) - len(dtypes))
        if len(shapes) != len(dtypes):
            return [TensorType(None, dtype) for dtype in dtypes]
        return [TensorType(values.shape(x), dtype) for x, dtype in zip(shapes, dtypes, strict=True)]

    def _declared_dtypes(self, node: Message, attrs: Attributes) -> list[ScalarType]:
        if (definition := self.graph.declared(node.op)) is None:
            return []
        try:
            count = sum(max(arg.length(attrs), 0) for arg in definition.outputs)
            self.program.allow_outputs(self.graph, node, count)
            dtypes = definition.output_dtypes(attrs)
        except (KeyError, TypeError):
            dtypes = []
        if definition.outputs and not (dtypes and all(isinstance(x, ScalarType) for x in dtypes)):
            raise ValueError(f"its attributes do not fit the model's definition of {node.op}")
        return dtypes
