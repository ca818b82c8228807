"""Each op is written with the lowest version that can run it, so that old runtimes load it."""

import pytest
from ai_edge_litert import schema_py_generated as schema

import tflower
from tests.support.case import cases_of

# From the versioning rules of TensorFlow's converter.
VERSIONS = [
    ("convolution", "Conv2D-same", "CONV_2D", 1),
    ("convolution", "Conv2D-dilated", "CONV_2D", 1),
    ("convolution", "Conv2D-grouped", "CONV_2D", 6),
    ("convolution", "DepthwiseConv2dNative-same", "DEPTHWISE_CONV_2D", 1),
    ("fusions", "dilated_dw", "DEPTHWISE_CONV_2D", 2),
    ("convolution", "Conv2DBackpropInput-same", "TRANSPOSE_CONV", 1),
    ("convolution", "upsampled", "TRANSPOSE_CONV", 3),
    ("fusions", "all_into_transposed", "TRANSPOSE_CONV", 4),
    ("convolution", "blocks_images", "SPACE_TO_BATCH_ND", 1),
    ("convolution", "blocks_signals", "SPACE_TO_BATCH_ND", 3),
    ("convolution", "blocks_signals", "BATCH_TO_SPACE_ND", 3),
    ("matmul", "MatMul-weights", "FULLY_CONNECTED", 1),
    ("matmul", "BatchMatMulV2-weights", "FULLY_CONNECTED", 5),
    ("matmul", "BatchMatMulV2-broadcast", "BATCH_MATMUL", 1),
    ("images", "ResizeBilinear-up_corners", "RESIZE_BILINEAR", 1),
    ("images", "ResizeBilinear-up_half", "RESIZE_BILINEAR", 3),
    ("images", "ResizeNearestNeighbor-up_plain", "RESIZE_NEAREST_NEIGHBOR", 1),
    ("images", "ResizeNearestNeighbor-up_corners", "RESIZE_NEAREST_NEIGHBOR", 3),
    ("images", "ResizeNearestNeighbor-shorts", "RESIZE_NEAREST_NEIGHBOR", 4),
]


@pytest.mark.parametrize(("family", "name", "builtin", "version"), VERSIONS)
def test_version(tmp_path, family, name, builtin, version):
    [case] = (case for case in cases_of(family) if case.name == name)
    (path := tmp_path / "graph.pb").write_bytes(case.graph)
    converted = tflower.convert(tflower.load(path, outputs=list(case.expected)), verify=False)
    codes = schema.ModelT.InitFromPackedBuf(bytes(converted)).operatorCodes
    wanted = getattr(schema.BuiltinOperator, builtin)
    assert [code.version for code in codes if code.builtinCode == wanted] == [version]
