"""Ops that old frozen graphs have, and that TensorFlow runs only in a graph of their own time."""

from tests.support.case import Case, floats

OLD_VERSION = 6


def retired(op_type, name, inputs, output_count, **attrs):
    def build(tf, *placeholders):
        graph_def = tf.compat.v1.GraphDef(versions={"producer": OLD_VERSION})
        names = [f"argument{index}" for index in range(len(placeholders))]
        for argument in names:
            graph_def.node.add(name=argument, op="Placeholder").attr["dtype"].type = 1
        node = graph_def.node.add(name="old", op=op_type, input=names)
        for key, fields in ({"T": {"type": 1}} | attrs).items():
            node.attr[key].CopyFrom(tf.compat.v1.AttrValue(**fields))
        outputs = [f"old:{port}" for port in range(output_count)]
        return tf.import_graph_def(graph_def, dict(zip(names, placeholders, strict=True)), outputs)

    return Case(f"{op_type}-{name}", build, inputs)


def batch_norm(name, scales):
    inputs = [
        floats(2, 2, 2, 3),
        floats(3),
        floats(3, low=0.5),
        floats(3, seed=1),
        floats(3, seed=2),
    ]
    attrs = {"variance_epsilon": {"f": 0.01}, "scale_after_normalization": {"b": scales}}
    return retired("BatchNormWithGlobalNormalization", name, inputs, 1, **attrs)


CASES = [
    batch_norm("scaled", True),
    batch_norm("unscaled", False),
    retired("QuantizeAndDequantize", "own_range", [floats(3, 5)], 1),
]
