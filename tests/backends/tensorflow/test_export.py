"""MLIR to GraphDef."""

import numpy as np
import pytest

import tflower
from tflower.api.translation import translate
from tflower.backends.tensorflow.export import export_graph
from tflower.backends.tensorflow.export.values import write_tensor
from tflower.dialects.tf_types import DATA_TYPES
from tflower.formats import protos
from tflower.frontends.tensorflow import values
from tflower.ir import types
from tflower.ir.constants import Constant
from tflower.ir.locations import UNKNOWN
from tflower.ir.text.parser import parse

F = "tensor<2xf32>"
ELEMENTS = [
    dtype
    for number, dtype in DATA_TYPES.items()
    if number < 100 and dtype not in (types.resource, types.variant, types.string)
]


def function(name, *ops, fetch="%x", attrs="", result=F):
    """Each op is `%result = "tf.Op"...`, and `%x` is the argument."""
    islands = "\n".join(
        op.replace(" = ", f", %done{number} = tf_executor.island wraps ", 1)
        for number, op in enumerate(ops)
    )
    return f"""func.func @{name}(%x: {F}) -> {result} attributes {{{attrs}}} {{
      %graph = tf_executor.graph {{
        {islands}
        tf_executor.fetch {fetch} : {result}{", !tf_executor.control" * fetch.count(",")}
      }}
      return %graph : {result}
    }}"""


def negation(result, operand, location="", attrs=""):
    return f'{result} = "tf.Neg"({operand}) {{{attrs}}} : ({F}) -> {F} {location}'


def summary(nodes):
    return [(node.name, node.op, *node.input) for node in nodes]


def test_outputs_and_inputs_keep_their_names_and_ops_give_way():
    text = function(
        "main",
        negation("%a", "%x", 'loc("y")'),
        negation("%b", "%a", 'loc(fused["Neg:", "older", "a b@f"])'),
        negation("%c", "%b"),
        fetch="%c",
        attrs='tf.entry_function = {inputs = "x:0", outputs = "y"}',
    )
    nodes = export_graph(parse(text)).node
    assert summary(nodes) == [
        ("x", "_Arg"),
        ("y_dup_1", "Neg", "x"),
        ("a.b", "Neg", "y_dup_1"),
        ("tf.Neg", "Neg", "a.b"),
        ("y", "_Retval", "tf.Neg"),
    ]
    assert nodes[2].experimental_debug_info.original_node_names == ["older"]


def test_given_names_are_kept_from_other_ops():
    module = parse(function("main", negation("%a", "%x", 'loc("y")'), negation("%b", "%a")))
    last = [op for op in module.walk() if op.name == "tf.Neg"][-1]
    nodes = export_graph(module, node_names={last: "y"}, annotated=False).node
    assert summary(nodes[1:3]) == [("y_dup_1", "Neg", "main"), ("y", "Neg", "y_dup_1")]
    assert list(nodes[2].attr) == ["T"]


def test_a_function_names_outputs_as_their_op_or_callee_does():
    callee = function("Twice.Over", attrs="tf.gradient = @caller, tf.signature.is_stateful")
    caller = function(
        "caller",
        f'%u:2 = "tf.Unique"(%x) : ({F}) -> ({F}, tensor<2xi32>) loc("caller")',
        f'%c = "tf.LegacyCall"(%u#0) {{f = @Twice.Over}} : ({F}) -> {F} loc("call")',
        f'%g = "tf.Gather"(%c, %u#1) : ({F}, tensor<2xi32>) -> {F} loc("pick")',
        fetch="%g, %done1",
    )
    library = export_graph(parse(callee + caller), entry=None).library
    first, second = library.function
    assert first.signature.is_stateful and not second.signature.is_stateful
    assert summary(second.node_def) == [
        ("caller_dup_1", "Unique", "caller"),
        ("call", "Twice.Over", "caller_dup_1:y:0"),
        ("pick", "Gather", "call:twice_over1:0", "caller_dup_1:idx:0"),
    ]
    assert dict(second.control_ret) == {"call": "call"}
    assert [(g.function_name, g.gradient_func) for g in library.gradient] == [
        ("Twice.Over", "caller")
    ]


def test_attributes_come_from_types_then_the_op_then_the_registry():
    handle = "tensor<!tf_type.resource<tensor<?x3xi64>>>"
    text = function(
        "main",
        f'%v = "tf.VarHandleOp"() {{shared_name = "v"}} : () -> {handle}',
        f'%p = "tf.Pack"(%x, %x) {{T = i8}} : ({F}, {F}) -> tensor<2x2xf32>',
        f'%c = "tf.Cast"(%v) : ({handle}) -> tensor<*x!tf_type.resource>',
    )
    _, variable, pack, cast, _ = export_graph(parse(text)).node
    assert DATA_TYPES[variable.attr["dtype"].type] is types.i64
    assert [dim.size for dim in variable.attr["shape"].shape.dim] == [-1, 3]
    assert (pack.attr["N"].i, DATA_TYPES[pack.attr["T"].type]) == (2, types.f32)
    assert "axis" in pack.attr
    assert cast.op == "Identity" and sorted(cast.attr) == ["T", "_output_shapes"]


@pytest.mark.parametrize("dtype", ELEMENTS, ids=str)
@pytest.mark.parametrize("numbers", [[], [0], [1], [1, 1], [1, 0], [1, 0] * 2500], ids=len)
def test_constants_keep_their_bits(dtype, numbers):
    array = np.array(numbers).astype(dtype.numpy)
    write_tensor(proto := protos.new("TensorProto"), Constant.of(array, dtype))
    back = values.tensor(proto, UNKNOWN)
    assert back.type.dtype is dtype and back.array().tobytes() == array.tobytes()


def test_a_splat_stays_small_and_negative_zero_is_not_dropped():
    splat = Constant.splat(-0.0, types.TensorType((10**5, 10**5), types.f32))
    write_tensor(proto := protos.new("TensorProto"), splat)
    assert len(proto.float_val) == 1 and np.signbit(proto.float_val[0])


@pytest.mark.parametrize("in_any", [False, True])
def test_long_contents_survive_as_text(in_any):
    tensor = protos.new("TensorProto", tensor_content=bytes(range(256)) * 9 + b"\\")
    text = protos.to_text(tensor)
    if in_any:
        text = (
            f"any_list {{ value {{ [type.googleapis.com/tensorflow.TensorProto] {{\n{text}}} }} }}"
        )
        [packed] = protos.from_text("CollectionDef", text, "text").any_list.value
        assert packed.value == tensor.SerializeToString()
    else:
        assert protos.from_text("TensorProto", text, "text") == tensor


def test_text_shows_map_entries_whole():
    function_def = protos.new("FunctionDef", resource_arg_unique_id={0: 0})
    assert protos.to_text(function_def) == "resource_arg_unique_id {\n  key: 0\n  value: 0\n}\n"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (function("other"), "`main` must be present"),
        ("func.func @main() { return }", "not a tf_executor.graph"),
        ("func.func private @main()", "has no body"),
        (function("main", f'%a = "my.op"() : () -> {F}'), "not an op of TensorFlow's"),
        (function("main", negation("%a", "%x", attrs="k = {a}")), "attribute 'k'"),
        (function("main", negation("%a", "%x", attrs='k = "tfdtype$DT_NO"')), "DT_NO"),
        (function("main", negation("%a", "%x", attrs="device = 1")), "'device'"),
        (function("main", negation("%a", "%x", attrs="k = index")), "no data type index"),
        (function("main", attrs='tf.entry_function = {inputs = "a,b"}'), "must name 1 inputs"),
        (function("main") + function("f", attrs="tf.gradient = @g"), "'g' does not exist"),
    ],
)
def test_what_a_graphdef_cannot_hold(text, complaint):
    with pytest.raises(tflower.Error, match=complaint):
        translate("mlir-to-graphdef", text)
