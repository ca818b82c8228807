"""Regenerates the data that only TensorFlow knows. Needs TensorFlow and tflower.

formats/data/tensorflow.descriptors   the protobuf schemas of graphs, checkpoints and tf.Example
dialects/data/tf_ops.tsv              one op a line: its name, a tab, and its signature as JSON
"""

import json
import re
from pathlib import Path

import tensorflow as tf
from google.protobuf import descriptor_pb2
from tensorflow.compiler.xla import xla_data_pb2
from tensorflow.core.example import example_pb2
from tensorflow.core.framework import api_def_pb2, graph_debug_info_pb2, op_def_pb2
from tensorflow.core.protobuf import saved_model_pb2, tensor_bundle_pb2, trackable_object_graph_pb2
from tensorflow.core.protobuf.tpu import topology_pb2
from tensorflow.core.util.quantization import uniform_quant_ops_attr_pb2
from tensorflow.python.client import pywrap_tf_session
from tensorflow.python.framework import op_def_registry, test_ops

from tflower.dialects.op_rows import row_of

PACKAGE = Path(__file__).resolve().parent.parent / "src/tflower"
DIALECT_HEADERS = Path(tf.sysconfig.get_include(), "tensorflow/compiler/mlir/tensorflow/ir")
ROOT_SCHEMAS = [
    saved_model_pb2,
    tensor_bundle_pb2,
    trackable_object_graph_pb2,
    graph_debug_info_pb2,
    example_pb2,
    api_def_pb2,
    xla_data_pb2,
    topology_pb2,
    uniform_quant_ops_attr_pb2,
]
# The registry's listing leaves out names that start with an underscore.
INTERNAL_OPS = """_Arg _Retval _DeviceArg _DeviceRetval _SwitchN _ListToArray _ArrayToList _Send
_Recv _HostSend _HostRecv _FusedBatchNormEx _FusedConv2D _FusedMatMul _If _While _Case""".split()


def descriptors():
    """Each file after those that it imports."""
    files = {}

    def add(file):
        if file.name not in files:
            for dependency in file.dependencies:
                add(dependency)
            files[file.name] = descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb)

    for schema in ROOT_SCHEMAS:
        add(schema.DESCRIPTOR)
    return descriptor_pb2.FileDescriptorSet(file=files.values())


def mlir_facts():
    """Per op of the tf dialect: its inherent attributes, and whether its results have names."""
    facts = {}
    for header in ("tf_all_ops.h.inc", "host_runtime/tfrt_ops.h.inc"):
        text = (DIALECT_HEADERS / header).read_text()
        for name, body in re.findall(
            r"^class (\w+)GenericAdaptorBase \{(.*?)^\};", text, re.M | re.S
        ):
            facts[name] = {"inherent": sorted(set(re.findall(r"using (\w+)Ty = ", body)))}
        for name, body in re.findall(
            r"^class (\w+) : public ::mlir::Op<(.*?)^\};", text, re.M | re.S
        ):
            facts[name]["name"] = re.search(r'StringLiteral\("tf\.([^"]+)"\)', body)[1]
            facts[name]["named_results"] = "getAsmResultNames" in body
    return {fact.pop("name"): fact for fact in facts.values()}


def op_table():
    listing = pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList())
    facts = mlir_facts()
    names = {op.name for op in op_def_pb2.OpList.FromString(listing).op} | {*INTERNAL_OPS, *facts}
    # The wheel registers the ops of its own tests, such as A and B, which no other build has.
    for name in sorted(names - (set(vars(test_ops)) - set(facts))):
        op = op_def_registry.get(name)
        if op or name in facts:
            row = (row_of(op) if op else {}) | facts.get(name, {})
            yield f"{name}\t{json.dumps(row, separators=(',', ':'))}\n"


if __name__ == "__main__":
    schemas = descriptors().SerializeToString(deterministic=True)
    (PACKAGE / "formats/data/tensorflow.descriptors").write_bytes(schemas)
    (PACKAGE / "dialects/data/tf_ops.tsv").write_text("".join(op_table()))
