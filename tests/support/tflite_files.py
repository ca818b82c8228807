"""Building, running and comparing .tflite files with LiteRT's own schema, not with our reader."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from tflower.api.translation import translate


def unpack(data):
    return schema.ModelT.InitFromPackedBuf(bytearray(data))


def pack(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def from_text(text):
    return translate("mlir-to-tflite-flatbuffer", text)


def through_text(data):
    return from_text(translate("tflite-flatbuffer-to-mlir", data))


def op_codes(data):
    model = unpack(data)
    names = {
        number: name for name, number in vars(schema.BuiltinOperator).items() if name.isupper()
    }
    operators = (op for subgraph in model.subgraphs for op in subgraph.operators)
    return [names[model.operatorCodes[op.opcodeIndex].builtinCode] for op in operators]


def random_feed(data, seed=0, signature=None):
    random, feed = np.random.default_rng(seed), {}
    runner = Interpreter(model_content=data).get_signature_runner(signature)
    for name, tensor in runner.get_input_details().items():
        shape, dtype = tensor["shape"], np.dtype(tensor["dtype"])
        if tensor["quantization"][0]:
            feed[name] = random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)
        else:
            feed[name] = random.uniform(-1, 3 if dtype.kind == "i" else 1, shape).astype(dtype)
    return feed


def run(data, *feeds, signature=None):
    runner = Interpreter(model_content=data).get_signature_runner(signature)
    return [runner(**feed) for feed in feeds]


def _plain(item):
    """Nested lists and dicts, without the fields that say nothing."""
    if isinstance(item, np.ndarray | list):
        return [_plain(each) for each in (item.tolist() if hasattr(item, "tolist") else item)]
    if not hasattr(item, "Pack"):
        return item
    fields = {name: _plain(value) for name, value in vars(item).items()}
    return {name: value for name, value in fields.items() if value not in (None, [], {}, 0, b"")}


def meaning(data):
    """All that a file says, but for how its buffers and op codes are numbered and stored."""
    model = unpack(data)

    def contents(number):
        buffer = model.buffers[number]
        if buffer.offset > 1:
            return bytes(data[buffer.offset : buffer.offset + buffer.size])
        return b"" if buffer.data is None else bytes(buffer.data)

    for subgraph in model.subgraphs:
        for tensor in subgraph.tensors:
            tensor.buffer = contents(tensor.buffer)
            tensor.hasRank = len(tensor.shape if tensor.shape is not None else ()) or tensor.hasRank
            if tensor.shapeSignature is not None and -1 not in tensor.shapeSignature:
                tensor.shapeSignature = None
        for operator in subgraph.operators:
            operator.opcodeIndex = _plain(model.operatorCodes[operator.opcodeIndex])
            if isinstance(operator.builtinOptions, schema.CastOptionsT):
                operator.builtinOptionsType = operator.builtinOptions = None
    for entry in model.metadata or ():
        entry.buffer = contents(entry.buffer)
    for signature in model.signatureDefs or ():
        signature.inputs, signature.outputs = (
            sorted((entry.name, entry.tensorIndex) for entry in side or ())
            for side in (signature.inputs, signature.outputs)
        )
    model.buffers = model.operatorCodes = None
    return _plain(model)
