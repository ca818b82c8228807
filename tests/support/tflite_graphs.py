"""Small .tflite files of any builtins, put together with LiteRT's own schema."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tests.support.tflite_files import pack


def with_options(options):
    table = type(options).__name__[:-1]
    union = "builtinOptions" + "2" * (not hasattr(schema.BuiltinOptions, table))
    return {union: options, f"{union}Type": getattr(getattr(schema, f"B{union[1:]}"), table)}


def _stored(value):
    if value.dtype.kind != "S":
        return value.tobytes()
    ends = np.cumsum([4 * value.size + 8, *map(len, value.flat)])
    return np.int32([value.size, *ends]).tobytes() + b"".join(value.flat)


class Graph:
    """A subgraph. Tensors are their numbers, and `scheme` is a scale and a zero point."""

    def __init__(self, model=None):
        self.model = model or schema.ModelT(3, [], [], "by hand", [schema.BufferT()])
        self.number, self.feed = len(self.model.subgraphs), {}
        self.subgraph = schema.SubGraphT([], [], [], [], f"graph_{self.number}")
        self.model.subgraphs.append(self.subgraph)

    def tensor(self, shape, dtype=np.float32, scheme=None, **fields):
        name = "STRING" if np.dtype(dtype).kind == "S" else np.dtype(dtype).name.upper()
        if scheme:
            scale, zero_point = scheme
            fields["quantization"] = schema.QuantizationParametersT(
                None, None, [scale], [zero_point]
            )
        tensors, type = self.subgraph.tensors, getattr(schema.TensorType, name)
        label, has_rank = f"t{len(tensors)}", shape is not None
        shape = list(shape) if has_rank else None
        tensors.append(schema.TensorT(shape, type, name=label, hasRank=has_rank, **fields))
        return len(tensors) - 1

    def input(self, value, scheme=None):
        self.subgraph.inputs.append(number := self.tensor(value.shape, value.dtype, scheme))
        self.feed[f"t{number}"] = value
        return number

    def constant(self, value, scheme=None):
        self.model.buffers.append(schema.BufferT(np.frombuffer(_stored(value), np.uint8)))
        return self.tensor(value.shape, value.dtype, scheme, buffer=len(self.model.buffers) - 1)

    def state(self, shape, dtype=np.float32, scheme=None):
        return self.tensor(shape, dtype, scheme, isVariable=True)

    def op(self, code, inputs, outputs, options=None, **fields):
        """An array among the inputs is a constant, and None is absent. Returns the outputs."""
        number = getattr(schema.BuiltinOperator, code)
        codes = self.model.operatorCodes
        if number not in (known := [x.builtinCode for x in codes]):
            codes.append(schema.OperatorCodeT(min(number, 127), builtinCode=number))
        inputs = [-1 if x is None else x if type(x) is int else self.constant(x) for x in inputs]
        fields |= with_options(options) if options else {}
        index = [*known, number].index(number)
        self.subgraph.operators.append(schema.OperatorT(index, inputs, outputs, **fields))
        self.subgraph.outputs = outputs
        return outputs

    def function(self, code, dtype=np.float32, shape=(), options=None, count=2):
        """The number of a new subgraph: one op on its arguments, or else just the last."""
        inner = Graph(self.model)
        arguments = [inner.input(np.zeros(shape, dtype)) for _ in range(count)]
        inner.subgraph.outputs = arguments[-1:]
        if code:
            inner.op(code, arguments, [inner.tensor(shape, dtype)], options)
        return inner.number

    def file(self):
        sides = (self.subgraph.inputs, self.subgraph.outputs)
        maps = ([schema.TensorMapT(f"t{number}", number) for number in side] for side in sides)
        self.model.signatureDefs = [schema.SignatureDefT(*maps, "serving_default")]
        return pack(self.model)
