"""Target-aware conversion: its passes as text, and the command on whole files."""

import json
import random
import struct

import numpy as np
import pytest
from flatbuffers.table import Table

import tflower
from tests.support.passes import assert_in_order, assert_unchanged, errors, opt
from tests.support.running import assert_matches
from tests.support.tflite_files import from_text, meaning, op_codes, random_feed, run
from tflower.api.partitioning import partition
from tflower.devices.partition.groups import form_groups
from tflower.ir.core import Op

NONE = 'fused_activation_function = "NONE"'
Q = "!quant.uniform<i8:f32, 0.5:1>"


def function(arguments, result, body):
    """The body's last line defines %y. A type is written without `tensor<>`."""
    listed = ", ".join(f"%{name}: tensor<{type}>" for name, type in arguments.items())
    return (
        f"func.func @main({listed}) -> tensor<{result}> {{\n{body}\nreturn %y : tensor<{result}> }}"
    )


def unary(name, result, operand, type="8xf32", attrs=""):
    return f'%{result} = "tfl.{name}"(%{operand}) {{{attrs}}} : (tensor<{type}>) -> tensor<{type}>'


def chain(*names, type="8xf32"):
    values = ["x", *(f"v{index}" for index in range(len(names) - 1)), "y"]
    steps = zip(names, values[1:], values[:-1], strict=True)
    return function({"x": type}, type, "\n".join(f'{unary(*s, type)} loc("{s[1]}")' for s in steps))


ANNOTATE = "tfl-target-annotation{device-specs=GPU}"
WHOLE = [
    ANNOTATE,
    "tfl-raise-target-subgraphs",
    "tfl-get-alternative-subgraph{device-specs=GPU}",
    "tfl-compute-cost",
    "tfl-pick-subgraphs",
]


def test_annotation_takes_the_first_device_that_can():
    assert_in_order(opt(chain("tanh", "floor"), ANNOTATE), 'tanh..."GPU"', 'floor..."CPU"')
    quantized = opt(chain("tanh", type=f"8x{Q}"), ANNOTATE)
    assert 'tac.device = "CPU", tac.inference_type = "QUANTIZED_INT8"' in quantized
    assert "no device 'TPU'" in errors(chain("tanh"), "tfl-target-annotation{device-specs=TPU}")[0]


@pytest.mark.parametrize(
    ("options", "placed"),
    [
        ("skip-ops=^v0", 1),
        ("skip-ops-except=^nothing", 0),
        ("skip-functions=ai", 0),
        ("include-functions=main skip-functions=main", 2),
        ("skip-ops=^nothing", 2),
    ],
)
def test_filters(options, placed):
    text = opt(chain("tanh", "exp"), f"tfl-tac-filter{{{options}}}", ANNOTATE)
    assert text.count("tac.device") == placed


def test_a_group_does_not_swallow_a_path_through_another_device():
    assert_in_order(
        opt(chain("tanh", "exp", "floor", "sin"), *WHOLE[:2]),
        "call @func_0_GPU_FLOAT",
        "call @func_2_CPU_FLOAT",
        "call @func_1_GPU_FLOAT",
        "@func_0_GPU_FLOAT",
        "tanh",
        "exp",
        "return",
    )


@pytest.mark.parametrize("seed", range(5))
def test_groups_of_random_graphs_can_run_in_order(seed):
    generator, ops = random.Random(seed), [Op("test.op") for _ in range(300)]
    keys = {op: generator.choice([None, "a", "b", "c"]) for op in ops}
    earlier = {op: generator.sample(ops[max(0, i - 40) : i], min(i, 2)) for i, op in enumerate(ops)}
    groups, done = form_groups(earlier, keys.get), set()
    for group in groups:
        for op in group.ops:
            assert keys[op] == group.key and done.issuperset(earlier[op])
            done.add(op)
    assert len(done) == len(ops) and len(groups) < 200


def test_a_constant_is_not_folded_into_a_function_with_two_callers():
    text = """
      func.func @main() -> (tensor<i32>, tensor<i32>) {
        %a = arith.constant dense<1> : tensor<i32>
        %b = arith.constant dense<2> : tensor<i32>
        %0 = call @f(%a) : (tensor<i32>) -> tensor<i32>
        %1 = call @g(%b) : (tensor<i32>) -> tensor<i32>
        return %0, %1 : tensor<i32>, tensor<i32>
      }
      func.func private @f(%x: tensor<i32>) -> tensor<i32> { return %x : tensor<i32> }
      func.func private @g(%x: tensor<i32>) -> tensor<i32> { return %x : tensor<i32> }"""
    assert opt(text, "tfl-fold-constants-to-subgraph").count("arith.constant") == 4
    assert_unchanged(text.replace("call @g", "call @f"), "tfl-fold-constants-to-subgraph")


def test_a_quantized_subgraph_gains_float_alternatives():
    assert_in_order(
        opt(chain("tanh", "relu", type=f"8x{Q}"), *WHOLE[:3]),
        "private @func_0_GPU_FLOAT",
        "tfl.dequantize",
        '"tfl.tanh"...-> tensor<8xf32>\n',
        '"tfl.relu"(%1)',
        "tfl.quantize",
        "private @func_0_CPU_FLOAT",
    )


def test_an_op_stays_on_the_cpu_if_handing_over_costs_more():
    def picked(type):
        add = f"%v = tfl.add %u, %u {{{NONE}}} : tensor<{type}>"
        body = [unary("floor", "u", "x", type), add, unary("floor", "y", "v", type)]
        return opt(function({"x": type}, type, "\n".join(body)), *WHOLE).partition("return")[0]

    assert "GPU" not in picked("100xf32")
    assert "call @func_0_GPU" in opt(chain("floor", "tanh", "floor"), *WHOLE)


def test_picking_needs_costs():
    assert "has no cost" in errors(chain("tanh"), *WHOLE[:3], WHOLE[4])[0]


def _const(name, values, type):
    type = f"tensor<{type}>"
    return f'%{name} = "tfl.pseudo_const"() {{value = dense<{values}> : {type}}} : () -> {type}'


def _pack(axis, result):
    return function(
        {"a": "2x3xf32", "b": "2x3xf32"},
        result,
        f'%y = "tfl.pack"(%a, %b) {{axis = {axis} : i32, values_count = 2 : i32}}'
        f" : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<{result}>",
    )


def _binary(name, attrs=""):
    body = f"%y = tfl.{name} %a, %b {{{attrs}}} : tensor<4xf32>"
    return function({"a": "4xf32", "b": "4xf32"}, "4xf32", body)


def _unary(name):
    body = f'%y = "tfl.{name}"(%x) : (tensor<2x1x2x2x3xf32>) -> tensor<2x1x2x2x3xf32>'
    return function({"x": "2x1x2x2x3xf32"}, "2x1x2x2x3xf32", body)


def _mean(axes, result):
    return function(
        {"x": "2x3x3x4xf32"},
        result,
        f"""{_const("axes", axes, "2xi32")}
        %y = "tfl.mean"(%x, %axes) {{keep_dims = false}}
          : (tensor<2x3x3x4xf32>, tensor<2xi32>) -> tensor<{result}>""",
    )


SPLIT = function(
    {"x": "2x6xf32"},
    "2x2xf32",
    f"""{_const("axis", -1, "i32")}
    %a, %y, %b = "tfl.split"(%axis, %x) {{num_splits = 3 : i32}}
      : (tensor<i32>, tensor<2x6xf32>) -> (tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x2xf32>)""",
)
DENSE = function(
    {"x": "2x2x3xf32"},
    "2x2x2xf32",
    f"""{_const("w", [[1.0, 2.0, 3.0], [-4.0, 5.0, 0.5]], "2x3xf32")}
    %none = "tfl.no_value"() {{value = unit}} : () -> none
    %y = "tfl.fully_connected"(%x, %w, %none) {{fused_activation_function = "RELU",
      keep_num_dims = true}} : (tensor<2x2x3xf32>, tensor<2x3xf32>, none) -> tensor<2x2x2xf32>""",
)
REWRITTEN = {
    "pack_first": (_pack(0, "2x2x3xf32"), "pack-to-concatenation concatenation-to-4d", "PACK"),
    "pack_last": (_pack(-1, "2x3x2xf32"), "pack-to-concatenation", "PACK"),
    "pack_negative": (_pack(-2, "2x2x3xf32"), "pack-to-concatenation", "PACK"),
    "split": (SPLIT, "split-to-slices slice-to-4d", "SPLIT"),
    "sub": (_binary("sub", 'fused_activation_function = "RELU"'), "sub-to-add", "SUB"),
    "squares": (
        _binary("squared_difference"),
        "squared-difference-to-mul sub-to-add",
        "SQUARED_DIFFERENCE SUB",
    ),
    "dense": (DENSE, "dense-to-conv", "FULLY_CONNECTED"),
    "mean": (_mean([2, 1], "2x4xf32"), "mean-to-pool", "MEAN"),
    **{
        name: (_unary(name), rewrite, name.upper())
        for name, rewrite in {
            "abs": "abs-to-relus",
            "ceil": "ceil-to-floor",
            "log_softmax": "log-softmax-to-sum",
            "neg": "neg-to-mul",
            "sign": "sign-to-comparisons",
            "square": "square-to-mul",
        }.items()
    },
}
FREE = {"arithmetic_cost": 0, "copy_cost": 0}


@pytest.fixture
def on_npu(tmp_path):
    def on_npu(data, description, **options):
        (path := tmp_path / "model.tflite").write_bytes(data)
        options = {"verify": False} | options
        return partition(path, "NPU", descriptions={"npu": FREE | description}, **options)

    return on_npu


@pytest.mark.parametrize("name", REWRITTEN)
def test_a_rewrite_moves_an_op_to_the_device_and_keeps_its_results(on_npu, name):
    text, rewrites, lacking = REWRITTEN[name]
    data = from_text(text)
    result = on_npu(data, {"except_ops": lacking.split(), "rewrites": rewrites.split()})
    assert [part["device"] for part in result.report["parts"]] == ["NPU"]
    assert not set(op_codes(bytes(result))) & set(lacking.split())
    feed = random_feed(data)
    assert_matches(run(bytes(result), feed)[0], run(data, feed)[0])


@pytest.mark.parametrize(
    ("divisor", "then", "stays"),
    [(49.0, "tanh", False), (49.0, "floor", True), (3.0e38, "tanh", True)],
)
def test_a_quotient_becomes_a_product_only_where_that_is_as_good(on_npu, divisor, then, stays):
    body = f"""{_const("by", f"{divisor:.1e}", "f32")}
    %q = "tfl.div"(%x, %by) {{fused_activation_function = "NONE"}}
      : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
    %y = "tfl.{then}"(%q) : (tensor<4xf32>) -> tensor<4xf32>"""
    data = from_text(function({"x": "4xf32"}, "4xf32", body))
    assert ("DIV" in op_codes(bytes(on_npu(data, {"rewrites": ["div-to-mul"]})))) == stays


def test_a_mean_over_other_axes_is_not_pooling():
    assert_unchanged(_mean([1, 3], "2x3xf32"), "tfl-device-transform-nnapi")


def test_quantized_ops_become_float_only_if_asked(on_npu, models):
    data, only_float = (models / "int8.tflite").read_bytes(), {"types": ["FLOAT"]}
    exact = on_npu(data, only_float)
    assert sorted(op_codes(bytes(exact))) == sorted(op_codes(data))
    assert "NPU does not run QUANTIZED_INT8 ops" in exact.report["parts"][0]["reasons"]
    rough = on_npu(data, only_float, approximate=True, verify=True, tolerance=0.1)
    assert "DEQUANTIZE" in rough.report["ops"] and rough.report["verification"]["error"] > 0
    with pytest.raises(tflower.VerificationError):
        on_npu(data, only_float, approximate=True, verify=True, tolerance=1e-4)


def _quantized_dense(x, bias, y):
    """With no activation, though `y` may hold no negative number."""
    x, y = (f"tensor<1x2x!quant.uniform<{scheme}>>" for scheme in (x, y))
    w, b = "tensor<2x2x!quant.uniform<i8:f32, 0.5>>", f"tensor<2x!quant.uniform<{bias}:f32, 0.25>>"
    return from_text(f"""func.func @main(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {{
      %q = "tfl.quantize"(%x) : (tensor<1x2xf32>) -> {x}
      %w = "tfl.pseudo_qconst"() {{value = dense<[[8, 8], [-8, -8]]> : tensor<2x2xi8>}} : () -> {w}
      %b = "tfl.pseudo_qconst"() {{value = dense<4> : tensor<2x{bias}>}} : () -> {b}
      %y = "tfl.fully_connected"(%q, %w, %b) {{{NONE}}} : ({x}, {w}, {b}) -> {y}
      %r = "tfl.dequantize"(%y) : ({y}) -> tensor<1x2xf32>
      return %r : tensor<1x2xf32> }}""")


@pytest.mark.parametrize(
    ("schemes", "expected"),
    [
        (("i8:f32, 0.5", "i32", "i8:f32, 0.5"), [9, -7]),
        (("i8:f32, 0.5", "i32", "i8:f32, 0.5:-128"), [9, 0]),
        (("i8:f32, 0.5", "i32", "i8:f32, 0.02352941:-128"), [6, 0]),
        (("i16:f32, 0.5", "i64", "i16:f32, 0.5"), [9, -7]),
    ],
)
def test_in_float_a_layer_keeps_its_bias_and_the_relu_in_its_range(on_npu, schemes, expected):
    result = on_npu(_quantized_dense(*schemes), {"types": ["FLOAT"]}, approximate=True)
    assert {part["device"] for part in result.report["parts"]} == {"NPU"}
    [y] = run(bytes(result), {"input_0": np.ones((1, 2), np.float32)})[0].values()
    np.testing.assert_allclose(y, [expected], atol=1e-5)


def test_sparse_weights_are_not_reshaped(on_npu, models):
    data = (models / "sparse.tflite").read_bytes()
    result = on_npu(data, {"rewrites": ["dense-to-conv"]})
    assert_matches(run(bytes(result), random_feed(data))[0], run(data, random_feed(data))[0])
    assert meaning(bytes(result))["subgraphs"] == meaning(data)["subgraphs"]


@pytest.mark.parametrize("name", ["float16", "lstm", "gru", "assorted", "counter", "sparse"])
def test_partitioned_files_give_the_same_results(models, name):
    data = (path := models / f"{name}.tflite").read_bytes()
    result, feeds = bytes(partition(path, "GPU", verify=False)), [random_feed(data)] * 2
    for found, expected in zip(run(result, *feeds), run(data, *feeds), strict=True):
        assert_matches(found, expected)
    assert meaning(result)["metadata"][-1] == meaning(data)["metadata"][-1]


def _read_metadata(data):
    """For each subgraph, each op's index, device and costs."""

    def items(table, slot):
        offset = table.Offset(4 + 2 * slot)
        return [table.Vector(offset) + 4 * i for i in range(table.VectorLen(offset))]

    def tables(table, slot):
        return [Table(data, table.Indirect(place)) for place in items(table, slot)]

    def number(table, slot, format):
        offset = table.Offset(4 + 2 * slot)
        return struct.unpack_from(format, data, table.Pos + offset)[0] if offset else 0

    root = Table(data, struct.unpack_from("<I", data)[0])
    devices = Table(data, root.Indirect(root.Pos + root.Offset(4)))
    names = [devices.String(place).decode() for place in items(devices, 0)]
    return [
        [
            (
                number(op, 0, "<i"),
                names[number(op, 1, "B")],
                {
                    x: struct.unpack_from("<f", data, at)[0]
                    for x, at in zip(names, items(op, 2), strict=True)
                },
            )
            for op in tables(subgraph, 0)
        ]
        for subgraph in tables(root, 1)
    ]


def test_the_command_says_where_and_why(cli, tmp_path):
    (tmp_path / "in.tflite").write_bytes(from_text(chain("tanh", "round", "exp", "sin")))
    (tmp_path / "npu.toml").write_text(
        """\ufeff
        [npu]
        ops = ["TANH", "SIN", "EXP"]
        arithmetic_cost = 0.25
        transfer_cost = 0
        transfer_cost_per_byte = 0""",
        "utf-8",
    )
    common = ["partition", "in.tflite", "--describe", "npu.toml", "--devices", "npu"]
    done = cli(*common, "--keep-on-cpu", "output", "-o", "out.tflite")
    assert_in_order(done.stdout, "NPU has no ROUND", "a filter keeps it", "cost", "verified")
    [ops] = _read_metadata((tmp_path / "out.rtmeta").read_bytes())
    assert [op[0] for op in ops] == [0, 1, 2, 3]
    assert ops[0][2] == {"CPU": 8, "NPU": 2} and ops[1][1:] == ("CPU", {"CPU": 8, "NPU": -1})


def test_metadata_follows_the_files_order_of_subgraphs(models, tmp_path):
    path = models / "gru.tflite"
    partition(path, ["GPU"], verify=False).save(tmp_path / "out.tflite")
    subgraphs = meaning((tmp_path / "out.tflite").read_bytes())["subgraphs"]
    counts = map(len, _read_metadata((tmp_path / "out.rtmeta").read_bytes()))
    assert list(counts) == [len(subgraph["operators"]) for subgraph in subgraphs]


def test_fixed_sizes_let_more_ops_move(models):
    model = tflower.load(models / "float.tflite", inputs={"image": "2x8x8x3"})
    result = partition(model, "GPU")
    assert "SHAPE" not in result.report["ops"] and not result.diagnostics
    assert result.report["verification"]["status"] == "verified"
    assert run(bytes(result), {"image": np.zeros((2, 8, 8, 3), np.float32)})


@pytest.mark.parametrize(
    ("description", "message"),
    [
        ({"NPU": {"ops": ["CONV2D"]}}, "CONV_2D"),
        ({"NPU": {"ops": ["add"]}}, "cannot have 'add'"),
        ({"NPU": {"ops": "ADD"}}, "a list of names"),
        ({"NPU": {"speed": 1}}, "no key 'speed'"),
        ({"NPU": {"copy_cost": -1}}, "at least 0"),
        ({"NPU": {"rewrites": ["magic"]}}, "cannot have 'magic'"),
        ({"NPU": {"rewrites": ["mean-to-pool", "pool-to-mean"]}}, "undo each other"),
        ({"ops": ["ADD"]}, "table of keys"),
        ({"N PU": {}}, "letters"),
        ({}, "no device 'NPU'"),
        ([1], "does not describe devices"),
    ],
)
def test_bad_descriptions(cli, models, tmp_path, description, message):
    (tmp_path / "npu.json").write_text(json.dumps(description))
    flags = ["--describe", "npu.json", "--devices", "NPU", "-o", "out.tflite"]
    done = cli("partition", models / "float.tflite", *flags)
    assert done.status and message in done.stderr and not list(tmp_path.glob("out.*"))
