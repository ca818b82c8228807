"""Small float models for the quantizer's tests, and ways to look into a .tflite file."""

from collections import Counter

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import tflower
from tflower.dialects.tf_saved_model import EXPORTED_NAMES, INDEX_PATH
from tflower.ir import types
from tflower.ir.core import Block
from tflower.ir.dims import from_sizes
from tflower.ir.locations import node_location
from tflower.ir.symbols import new_function, new_module
from tflower.ir.text.printer import to_text
from tflower.ir.types import TensorType
from tflower.ops.core.builder import TfBuilder

_BUILTINS = {number: name for name, number in vars(schema.BuiltinOperator).items()}
_TYPES = {number: name for name, number in vars(schema.TensorType).items()}


def normal(*shape, seed=0):
    return np.random.RandomState(seed).normal(size=shape).astype(np.float32)


def feeds(shape, count=16, seed=100):
    return [{"x": normal(*shape, seed=seed + index)} for index in range(count)]


class Net(TfBuilder):
    def named(self, name):
        self.location = node_location("Node", name, "")
        return self

    def conv(self, name, x, weights, bias=None, stride=1):
        y = self.named(name).Conv2D(x, weights, strides=[1, stride, stride, 1], padding="SAME")
        return self.BiasAdd(y, normal(weights.shape[-1]) / 4 if bias is None else bias)

    def dense(self, name, x, weights, bias=None):
        y = self.named(name).MatMul(x, weights)
        return self.BiasAdd(y, normal(weights.shape[-1]) / 4 if bias is None else bias)


def model(folder, shape, dtype=types.f32, /, **signatures):
    """Each signature is a function from a Net and the input `x` to a dict of outputs."""
    module = new_module()
    for key, build in signatures.items():
        body = Block([TensorType(from_sizes(shape), dtype)])
        outputs = build(Net(body), body.arguments[0])
        attrs = {
            EXPORTED_NAMES: (key,),
            "arg_attrs": ({INDEX_PATH: ("x",)},),
            "res_attrs": tuple({INDEX_PATH: (name,)} for name in outputs),
        }
        module.body.insert(new_function(key, body, list(outputs.values()), attrs))
    (path := folder / "model.mlir").write_text(to_text(module, locations=True))
    return path


def convnet(tf, x):
    """For [1, 8, 8, 4]."""
    y = tf.Relu(tf.conv("stem/conv", x, normal(3, 3, 4, 32) / 6))
    y = tf.named("block/depthwise").DepthwiseConv2dNative(
        y, normal(3, 3, 32, 1) / 3, strides=[1, 2, 2, 1], padding="SAME"
    )
    y = tf.Relu6(tf.conv("block/conv", tf.Relu(y), normal(1, 1, 32, 32) / 6))
    return {"y": tf.dense("head", tf.Reshape(y, [1, -1]), normal(512, 10) / 20)}


def quantize(source, mode="int8", **settings):
    return tflower.convert(source, quantize=mode, **{"verify": False, **settings})


def results(converted, calls, signature=None, delegate=True):
    kernels = OpResolverType.AUTO if delegate else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    litert = Interpreter(model_content=bytes(converted), experimental_op_resolver_type=kernels)
    run = litert.get_signature_runner(signature)
    found = [run(**feed) for feed in calls]
    return {name: np.stack([outputs[name] for outputs in found]) for name in found[0]}


def decibels(found, expected):
    noise = np.square(found - expected, dtype=np.float64).sum()
    return 10 * np.log10(np.square(expected, dtype=np.float64).sum() / max(noise, 1e-30))


def fidelity(source, converted, calls, signature=None, delegate=True):
    """The ratio of signal to noise of each output, against the float file."""
    expected = results(tflower.convert(source, verify=False), calls, signature)
    found = results(converted, calls, signature, delegate)
    return {name: decibels(found[name], expected[name]) for name in expected}


class File:
    def __init__(self, converted):
        self.model = schema.ModelT.InitFromPackedBuf(bytes(converted))

    def ops(self, *names):
        """Each is the builtin, its version, its input tensors and its output tensors."""
        for subgraph in self.model.subgraphs:
            for op in subgraph.operators:
                code = self.model.operatorCodes[op.opcodeIndex]
                if not names or _BUILTINS[code.builtinCode] in names:
                    inputs, outputs = (
                        [subgraph.tensors[index] for index in side if index >= 0]
                        for side in (op.inputs, () if op.outputs is None else op.outputs)
                    )
                    yield _BUILTINS[code.builtinCode], code.version, inputs, outputs

    def counts(self):
        return Counter(name for name, *_ in self.ops())

    def types(self, name):
        """Of the inputs of each such op."""
        return [" ".join(map(type_of, inputs)) for _, _, inputs, _ in self.ops(name)]

    def version(self, name):
        return max(version for _, version, *_ in self.ops(name))

    def values(self, tensor, dtype):
        return self.model.buffers[tensor.buffer].data.view(dtype).reshape(tensor.shape)


def type_of(tensor):
    return _TYPES[tensor.type]
