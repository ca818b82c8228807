"""Writes small GraphDefs without TensorFlow, and reads what it recorded for the fixtures."""

import numpy as np

from tflower.formats import protos

FLOAT, INT32, INT64, BOOL, BFLOAT16 = 1, 3, 9, 10, 14
_TYPES = {"float32": FLOAT, "int32": INT32, "int64": INT64, "bool": BOOL}


class GraphBuilder:
    """Each method returns the new node's name."""

    def __init__(self):
        self.proto = protos.new("GraphDef", versions={"producer": 2000})

    def node(self, name, op, *inputs, **attrs):
        """An attribute is the fields of an AttrValue, or just a type. T defaults to float32."""
        attrs = {
            key: {"type": value} if isinstance(value, int) else value
            for key, value in ({"T": FLOAT} | attrs).items()
            if value is not None
        }
        added = self.proto.node.add(name=name, op=op, input=inputs)
        for key, fields in attrs.items():
            added.attr[key].CopyFrom(protos.new("AttrValue", **fields))
        return name

    def input(self, name, shape, dtype=FLOAT):
        return self.node(name, "Placeholder", T=None, dtype=dtype, shape={"shape": _shape(shape)})

    def const(self, name, value, dtype=np.float32):
        array = np.asarray(value, dtype)
        tensor = {
            "dtype": _TYPES[array.dtype.name],
            "tensor_shape": _shape(array.shape),
            "tensor_content": array.tobytes(),
        }
        return self.node(name, "Const", T=None, dtype=tensor["dtype"], value={"tensor": tensor})

    def save(self, path):
        path.write_bytes(self.proto.SerializeToString())
        return path


def _shape(sizes):
    if sizes is None:
        return {"unknown_rank": True}
    return {"dim": [{"size": -1 if size is None else size} for size in sizes]}


def chain(path, *ops, shape=(2, 3)):
    """Ops of one operand in a row, after the input `x`. Each is named as its op in lower case."""
    graph = GraphBuilder()
    last = graph.input("x", shape)
    for op in ops:
        last = graph.node(op.lower(), op, last)
    return graph.save(path)


def recorded(model, signature="serving_default"):
    """The feeds that TensorFlow gave a fixture, and its results."""
    with np.load(model.with_name(f"{model.name}.npz")) as archive:
        return tuple(
            {key.removeprefix(side): archive[key] for key in archive if key.startswith(side)}
            for side in (f"{signature}/in/", f"{signature}/out/")
        )
