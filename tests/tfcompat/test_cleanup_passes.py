"""-inline, -cse, -symbol-dce and -canonicalize, and the call graph."""

import re

import numpy as np
import pytest

import tflower
from tests.support.case import floats
from tests.support.passes import (
    assert_becomes,
    assert_in_order,
    assert_same_results,
    assert_unchanged,
    errors,
    opt,
)
from tflower.analysis.call_graph import CallGraph
from tflower.dialects.device_names import DeviceName
from tflower.ir.text.parser import parse

T, R = "tensor<2xf32>", "tensor<!tf_type.resource<tensor<2xf32>>>"
U, S = "tensor<*xf32>", "tensor<f32>"
INLINE = "inline{default-pipeline=''}"
X = np.array([1, -2], np.float32)


def main(body, arguments=f"%x: {T}", results=T):
    return f"func.func @main({arguments}) -> ({results}) {{\n{body}\n}}\n"


def call(result, operand, name, attrs=""):
    config = 'config = "", config_proto = "", executor_type = ""'
    attrs = f"f = @{name}, {config}{attrs}"
    return f'{result} = "tf.PartitionedCall"({operand}) {{{attrs}}} : ({T}) -> {T}\n'


def callee(op, attrs="", type=T, op_attrs=""):
    return f"""func.func private @f(%x: {type}) -> {type} attributes {{{attrs}}} {{
      %0 = "{op}"(%x) {{{op_attrs}}} : ({type}) -> {type}
      return %0 : {type}
    }}"""


ONCE = main(call("%0", "%x", "f") + f"return %0 : {T}")
TWICE = main(call("%0", "%x", "f") + call("%1", "%0", "f") + f"return %1 : {T}")


def test_call_graph_orders_callees_first_and_finds_recursion():
    edges = {"a": "bd", "b": "c", "c": "bd", "d": "", "e": "e"}
    line = "call @{}() : () -> ()"
    text = "".join(
        f"func.func private @{name}() {{ {' '.join(map(line.format, used))} return }}\n"
        for name, used in edges.items()
    )
    graph = CallGraph(parse(text))

    def names(functions):
        return "".join(function.attrs["sym_name"] for function in functions)

    groups = ["".join(sorted(names(group))) for group in graph.components()]
    assert [group for group in groups if group != "e"] == ["d", "bc", "a"]
    assert sorted(names(graph.recursive())) == ["b", "c", "e"]
    assert names(graph.reachable([graph.symbols["c"]])) == "cbd"
    assert names(graph.callers(graph.symbols["d"])) == "ac"


def test_device_names():
    own, caller = DeviceName.parse("/gpu:1"), DeviceName.parse("/job:w/task:2/device:CPU:0")
    assert str(own.completed_by(caller)) == "/job:w/task:2/device:GPU:1"
    assert DeviceName.parse("") == DeviceName()
    assert DeviceName.parse("GPU") is None


def test_inline_casts_and_removes_the_callee():
    text = TWICE + callee("tf.Exp", type="tensor<*xf32>")
    after = opt(text, INLINE)
    assert_in_order(after, '"tf.Cast"...-> tensor<*xf32>', "tf.Exp", f'"tf.Cast"...-> {T}')
    assert "@f" not in after
    assert_same_results(text, "inline", X)


@pytest.mark.parametrize(
    ("text", "stays"),
    [
        (ONCE + callee("tf.Exp", "tf._noinline = true"), True),
        (ONCE + callee("tf.Exp", "tf._noinline = false"), False),
        (ONCE + callee("tf.Exp", "tf._noinline = true, tf._XlaMustCompile = true"), False),
        (ONCE + callee("tf.RandomShuffle"), False),
        (TWICE + callee("tf.RandomShuffle"), True),
        (TWICE + callee("tf.Custom"), True),
        (ONCE + callee("other.op"), True),
        (ONCE + ONCE.replace("@main", "private @f"), True),
    ],
)
def test_what_may_be_inlined(text, stays):
    assert ("PartitionedCall" in opt(text, INLINE)) == stays


def test_inline_completes_devices():
    text = main(call("%0", "%x", "f", ', device = "/job:a/device:CPU:0"') + f"return %0 : {T}")
    after = opt(text + callee("tf.Exp", op_attrs='device = "/GPU:1"'), INLINE)
    assert 'device = "/job:a/device:GPU:1"' in after


def test_inline_splits_a_block_for_a_callee_of_several():
    blocks = f"""func.func private @f(%x: {T}) -> {T} {{
      cf.br ^next(%x : {T})
    ^next(%y: {T}):
      return %y : {T}
    }}"""
    assert_in_order(opt(ONCE + blocks, INLINE), "cf.br", "cf.br", "cf.br", "return")


def test_inline_names_the_cleanups_it_has():
    assert (
        "'canonicalize', 'cse'" in errors(ONCE + callee("tf.Exp"), "inline{default-pipeline=x}")[0]
    )


def test_cse_merges_commuted_operands_and_reaches_into_regions():
    before = f"""
      %0 = "tf.Mul"(%x, %y) : ({T}, {T}) -> {T}
      %1 = "tf_device.cluster"() ({{
        %2 = "tf.Mul"(%y, %x) : ({T}, {T}) -> {T}
        %3 = "tf.Sub"(%2, %x) : ({T}, {T}) -> {T}
        tf_device.return %3 : {T}
      }}) : () -> {T}
      %4 = "tf.Sub"(%0, %x) : ({T}, {T}) -> {T}
      %5 = "tf.Sub"(%x, %0) : ({T}, {T}) -> {T}
      return %1, %4, %5 : {T}, {T}, {T}"""
    after = opt(main(before, f"%x: {T}, %y: {T}", f"{T}, {T}, {T}"), "cse")
    assert (after.count("tf.Mul"), after.count("tf.Sub")) == (1, 3)


@pytest.mark.parametrize(
    ("between", "reads"), [("", 1), (f'"tf.AssignVariableOp"(%v, %x) : ({R}, {T}) -> ()', 2)]
)
def test_cse_merges_reads_with_no_write_between(between, reads):
    read = f'"tf.ReadVariableOp"(%v) : ({R}) -> {T}'
    body = f"%0 = {read}\n{between}\n%1 = {read}\nreturn %0, %1 : {T}, {T}"
    after = opt(main(body, f"%x: {T}, %v: {R}", f"{T}, {T}"), "cse")
    assert after.count("ReadVariableOp") == reads


@pytest.mark.parametrize("op", ["tf.RandomShuffle", "tf.Custom", "other.op"])
def test_cse_leaves_what_may_differ(op):
    line = f'"{op}"(%x) : ({T}) -> {T}'
    assert_unchanged(
        main(f"%0 = {line}\n%1 = {line}\nreturn %0, %1 : {T}, {T}", results=f"{T}, {T}"), "cse"
    )


def test_an_unused_launch_of_a_function_stays():
    attrs = "function = @f, constants = [], resources = [0]"
    body = f'%0 = "tf.XlaLaunchV2"(%x) {{{attrs}}} : ({T}) -> {T}\nreturn %x : {T}'
    assert_unchanged(main(body) + callee("tf.Exp"), "canonicalize,cse")


def test_symbol_dce_keeps_what_is_used():
    unused = callee("tf.Exp").replace("@f", "@g")
    assert_becomes(ONCE + callee("tf.Exp") + unused, "symbol-dce", ONCE + callee("tf.Exp"))


def const(name, value, type=T):
    return f'{name} = "tf.Const"() {{value = dense<{value}> : {type}}} : () -> {type}\n'


def test_canonicalize_folds_and_keeps_the_stated_types():
    body = (
        const("%a", 2.0) + f'%0 = "tf.Neg"(%a) : ({T}) -> tensor<*xf32>\nreturn %0 : tensor<*xf32>'
    )
    after = opt(main(body, results="tensor<*xf32>"), "canonicalize")
    assert_in_order(after, f"dense<-2.000000e+00> : {T}...-> tensor<*xf32>")
    assert "Neg" not in after


def test_canonicalize_keeps_placement_and_markers():
    body = f"""
      "tf.TPUReplicateMetadata"() {{num_replicas = 1 : i64}} : () -> ()
      %dead = "tf.Exp"(%x) : ({T}) -> {T}
      %0 = "tf.Identity"(%x) : ({T}) -> {T}
      %1 = "tf.Add"(%0, %x) {{device = "/GPU:0", _group = "a"}} : ({T}, {T}) -> {T}
      %2 = "tf.Cast"(%1) {{Truncate = false}} : ({T}) -> tensor<*xf32>
      return %2 : tensor<*xf32>"""
    after = body.replace("tf.Add", "tf.AddV2").replace("%dead", "//")
    assert_becomes(
        main(body, results="tensor<*xf32>"), "canonicalize", main(after, results="tensor<*xf32>")
    )


def test_canonicalize_gathers_constants():
    body = f"""
      %0 = "tf_device.cluster"() ({{
        {const("%a", 3.0)}
        %1 = "tf.Mul"(%x, %a) : ({T}, {T}) -> {T}
        tf_device.return %1 : {T}
      }}) : () -> {T}
      {const("%b", 3.0)}
      %2 = "tf.Sub"(%0, %b) : ({T}, {T}) -> {T}
      return %2 : {T}"""
    after = opt(main(body), "canonicalize")
    assert after.count("tf.Const") == 1
    assert_in_order(after, "tf.Const", "tf_device.cluster")
    assert_same_results(main(body), "canonicalize", X)


def test_canonicalize_calls_a_known_branch():
    body = (
        const("%c", "false", "tensor<i1>")
        + f"""
      %0 = "tf.If"(%c, %x) {{then_branch = @g, else_branch = @f, is_stateless = true}}
        : (tensor<i1>, {T}) -> {T}
      return %0 : {T}"""
    )
    text = main(body) + callee("tf.Exp") + callee("tf.Neg").replace("@f", "@g")
    assert_in_order(opt(text, "canonicalize"), "tf.PartitionedCall...f = @f")
    assert_same_results(text, "canonicalize", X)


def test_canonicalize_passes_over_ops_whose_shapes_clash():
    body = const("%a", 1.5) + const("%b", 1.5, "tensor<3xf32>")
    body += f'%0 = "tf.Sub"(%a, %b) : ({T}, tensor<3xf32>) -> {T}\nreturn %0 : {T}'
    assert_unchanged(main(body), "canonicalize")


def passthrough(held):
    quoted = held.replace('"', r"\22").replace("\n", r"\0A")
    body = f'%0 = "tf.MlirPassthroughOp"(%x) {{mlir_module = "{quoted}"}} : ({T}) -> {T}'
    return main(f"{body}\nreturn %0 : {T}")


def test_passthrough_ops_are_unpacked_or_reported():
    held = callee("tf.Exp").replace("private @f", "@main")
    assert_becomes(passthrough(held), "tf-materialize-passthrough-op", held)
    result = tflower.opt(passthrough("not MLIR"), "tf-materialize-passthrough-op")
    assert "MlirPassthroughOp" in result.text
    assert "is invalid" in result.diagnostics[0].message


def test_the_standard_pipeline_leaves_a_flat_function():
    graph = f"""%0 = tf_executor.graph {{
      %dead:2 = tf_executor.island wraps "tf.Neg"(%x) : ({T}) -> {T}
      {call("%1:2", "%x", "f").replace("= ", "= tf_executor.island wraps ", 1)}
      tf_executor.fetch %1#0 : {T}
    }}
    return %0 : {T}"""
    versions = "tf.versions = {producer = 1000 : i32}"
    text = f"module attributes {{{versions}}} {{ {main(graph)} {callee('tf.Exp', type=U)} }}"
    flat = callee("tf.Exp").replace("private @f", "@serve")
    # A @main that does not say what it fetches is never pruned.
    assert_becomes(
        text.replace("@main", "@serve"),
        "tf-standard-pipeline{enable-inliner}",
        f"module attributes {{{versions}}} {{ {flat} }}",
    )


def test_canonicalize_takes_a_known_region_and_drops_what_a_loop_only_carries():
    body = const("%c", "true", "tensor<i1>")
    body += f"""%0 = "tf.IfRegion"(%c) <{{is_stateless = false}}> ({{
      %1 = "tf.WhileRegion"(%x) <{{is_stateless = false}}> ({{
      ^bb0(%a: {U}):
        %more = "tf.A"(%a) : ({U}) -> tensor<i1>
        "tf.Yield"(%more) : (tensor<i1>) -> ()
      }}, {{
      ^bb0(%a: {U}):
        "tf.Yield"(%a) : ({U}) -> ()
      }}) : ({T}) -> {U}
      "tf.Yield"(%1) : ({U}) -> ()
    }}, {{
      %1 = "tf.B"() : () -> {U}
      "tf.Yield"(%1) : ({U}) -> ()
    }}) : (tensor<i1>) -> {U}
    return %0 : {U}"""
    after = opt(main(body, results=U), "canonicalize")
    assert_in_order(after, '"tf.WhileRegion"()', '"tf.A"(%arg0)', f'"tf.Cast"(%arg0)...-> {U}')
    assert "tf.B" not in after


@pytest.mark.parametrize(
    ("inner", "outer", "left"),
    [
        ('"tf.Softmax"(%x)', '"tf.Log"(%0)', ["LogSoftmax"]),
        ('"tf.Sub"(%x, %y)', '"tf.Square"(%0)', ["SquaredDifference"]),
        ('"tf.Neg"(%x)', '"tf.AddV2"(%0, %y)', ["Sub"]),
        ('"tf.Neg"(%x)', '"tf.Sub"(%y, %0)', ["AddV2"]),
        ('"tf.Abs"(%x)', '"tf.Abs"(%0)', ["Abs"]),
        ('"tf.Neg"(%x)', '"tf.Sub"(%0, %y)', ["Neg", "Sub"]),
        ('"tf.Relu"(%x)', '"tf.Relu6"(%0)', ["Relu", "Relu6"]),
    ],
)
def test_canonicalize_shortens_pairs_of_ops(inner, outer, left):
    lines = [
        f"%{n} = {op} : ({', '.join([T] * op.count('%'))}) -> {T}"
        for n, op in enumerate([inner, outer])
    ]
    text = main("\n".join([*lines, f"func.return %1 : {T}"]), f"%x: {T}, %y: {T}")
    assert re.findall(r'"tf\.(\w+)"', opt(text, "canonicalize{test-convergence}")) == left
    assert_same_results(text, "canonicalize", X, X[::-1] * 4)


def filled(value):
    return f'"tf.Const"() {{value = dense<{value}> : {T}}}'


@pytest.mark.parametrize(
    ("ops", "left"),
    [
        (['"tf.LeakyRelu"(%x) {alpha = 1.0 : f32}'], []),
        (['"tf.LeakyRelu"(%x)'], ["LeakyRelu"]),
        ([filled(0.0), '"tf.AddN"(%0, %x, %0)'], []),
        ([filled(0.0), '"tf.AddN"(%x, %0, %x)'], ["AddN"]),
        ([filled([1.0, 2.0]), '"tf.DivNoNan"(%x, %0)'], ["Div"]),
        ([filled([0.0, 2.0]), '"tf.DivNoNan"(%x, %0)'], ["DivNoNan"]),
        ([filled(0.0), '"tf.MulNoNan"(%x, %0)'], []),
        ([filled("0xFF800000"), '"tf.Maximum"(%x, %0)'], []),
        ([filled("0xFF800000"), '"tf.Minimum"(%x, %0)'], ["Minimum"]),
        ([filled(6.0), filled(0.0), '"tf.Minimum"(%x, %0)', '"tf.Maximum"(%2, %1)'], ["Relu6"]),
        ([filled(0.0), '"tf.Maximum"(%x, %0) {device = "/device:OTHER:0"}'], ["Maximum"]),
    ],
)
def test_canonicalize_uses_what_a_constant_decides(ops, left):
    lines = [f"%{n} = {op} : ({', '.join([T] * op.count('%'))}) -> {T}" for n, op in enumerate(ops)]
    text = main("\n".join([*lines, f"func.return %{len(ops) - 1} : {T}"]))
    assert re.findall(r'"tf\.(?!Const)(\w+)"', opt(text, "canonicalize{test-convergence}")) == left
    for x in (X * 7, np.float32([np.nan, np.inf])):
        assert_same_results(text, "canonicalize", x)


@pytest.mark.parametrize(("other", "must_fit"), [("3x1", True), ("2", True), ("?", False)])
def test_canonicalize_knows_when_compared_shapes_fit(other, must_fit):
    other, result = f"tensor<{other}xf32>", "tensor<*xi1>"
    body = f"""%0 = "tf.Equal"(%x, %y) {{incompatible_shape_error = false}}
      : ({T}, {other}) -> {result}
      return %0 : {result}"""
    after = opt(main(body, f"%x: {T}, %y: {other}", result), "canonicalize")
    assert ("incompatible_shape_error = true" in after) == must_fit


@pytest.mark.parametrize(
    ("op", "shapes", "results", "successor"),
    [
        ('"tf.MatrixSetDiag"(%x0, %x1)', [(2, 3), (2,)], 1, "MatrixSetDiagV3"),
        ('"tf.FusedBatchNorm"(%x0, %x1, %x1, %x1, %x1)', [(2, 1, 1, 3), (3,)], 5, "NormV3"),
    ],
)
def test_canonicalize_uses_later_versions_of_ops(op, shapes, results, successor):
    operands, outputs = (", ".join([U] * n) for n in (op.count("%"), results))
    body = f"%y:{results} = {op} : ({operands}) -> ({outputs})\nreturn %y#0 : {U}"
    text = main(body, f"%x0: {U}, %x1: {U}", U)
    assert successor in opt(text, "canonicalize")
    assert_same_results(text, "canonicalize", *(floats(*shape) for shape in shapes))


@pytest.mark.parametrize("other", ["", f'"tf.A"(%h) : ({R}) -> ()'])
def test_canonicalize_reads_and_writes_past_a_cast_that_nothing_else_needs(other):
    vague = R.replace("<!", "<*x!")
    body = f"""%h = "tf.Cast"(%r) : ({vague}) -> {R}
      %0 = "tf.ReadVariableOp"(%h) : ({R}) -> {T}
      "tf.AssignVariableOp"(%h, %x) : ({R}, {T}) -> ()
      {other}
      func.return %0 : {T}"""
    after = opt(main(body, f"%x: {T}, %r: {vague}"), "canonicalize{test-convergence}")
    assert_in_order(after, "ReadVariableOp", "AssignVariableOp")
    assert ("tf.Cast" in after) == bool(other)


def test_canonicalize_drops_idle_values_of_a_loop_whose_condition_passes_them_on():
    arguments = f"^bb0(%a: {S}, %step: {S}, %unread: {S}):"
    body = f"""%r:3 = "tf.WhileRegion"(%x, %x, %x) ({{ {arguments}
      %c = "tf.Less"(%a, %limit) : ({S}, {S}) -> tensor<i1>
      "tf.Yield"(%c, %a, %step, %unread) : (tensor<i1>, {S}, {S}, {S}) -> ()
    }}, {{ {arguments}
      %next = "tf.AddV2"(%a, %step) : ({S}, {S}) -> {S}
      %same = "tf.Identity"(%step) : ({S}) -> {S}
      "tf.Yield"(%next, %same, %next) : ({S}, {S}, {S}) -> ()
    }}) {{is_stateless = true}} : ({S}, {S}, {S}) -> ({S}, {S}, {S})
    func.return %r#0 : {S}"""
    text = main(body, f"%x: {S}, %limit: {S}", S)
    assert_in_order(opt(text, "canonicalize"), '"tf.WhileRegion"(%arg0)', '"tf.Yield"(%1, %arg2)')
    assert_same_results(text, "canonicalize", np.float32(2), np.float32(7))
    assert "did not converge" in errors(text, "canonicalize{max-iterations=1 test-convergence}")[0]
