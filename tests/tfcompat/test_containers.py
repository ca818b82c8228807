"""The passes that turn tensor lists, tensor arrays and stacks into buffers."""

import numpy as np
import pytest

from tests.support.passes import assert_same_results, errors, opt, run

LISTS, ARRAYS = "tf-tensor-list-ops-decomposition", "tf-tensor-array-ops-decomposition"
STACKS = "tf-stack-ops-decomposition"
TYPES = {
    "$I": "tensor<i32>", "$B": "tensor<i1>", "$F": "tensor<f32>", "$E": "tensor<2xf32>",
    "$S": "tensor<1xi32>", "$L": "tensor<!tf_type.variant<tensor<2xf32>>>",
    "$R": "tensor<!tf_type.resource>", "$M": "tensor<?x2xf32>",
    "$CALL": 'config = "", config_proto = "", executor_type = ""',
    "$CONSTANTS": """
      %zero = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
      %one = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
      %four = "tf.Const"() {value = dense<4> : tensor<i32>} : () -> tensor<i32>
      %flow = "tf.Const"() {value = dense<0.0> : tensor<f32>} : () -> tensor<f32>
      %shape = "tf.Const"() {value = dense<2> : tensor<1xi32>} : () -> tensor<1xi32>""",
}  # fmt: skip
X = np.array([1, -2], np.float32)


def mlir(text):
    for name, meaning in TYPES.items():
        text = text.replace(name, meaning)
    return text


def assert_decomposes(text, name, *arguments):
    after = opt(mlir(text), f"{name},symbol-dce")
    assert not any(f'"tf.{family}' in after for family in ("TensorList", "TensorArray", "Stack"))
    assert_same_results(mlir(text), name, *arguments)


def counting_loop(carried):
    """A condition for a loop that carries a count and one more value."""
    return f"""func.func private @more(%i: $I, %c: {carried}, %x: $E) -> $B {{
      $CONSTANTS
      %0 = "tf.Greater"(%i, %zero) : ($I, $I) -> $B
      return %0 : $B
    }}"""


PUSHING_LOOP = """
func.func @main(%n: $I, %x: $E) -> ($M, $I) {
  $CONSTANTS
  %l = "tf.EmptyTensorList"(%shape, %four) : ($S, $I) -> $L
  %w:3 = "tf.While"(%n, %l, %x) {cond = @more, body = @step, is_stateless = true}
    : ($I, $L, $E) -> ($I, $L, $E)
  %all = "tf.TensorListStack"(%w#1, %shape) : ($L, $S) -> $M
  %length = "tf.TensorListLength"(%w#1) : ($L) -> $I
  return %all, %length : $M, $I
}
func.func private @step(%i: $I, %l: $L, %x: $E) -> ($I, $L, $E) {
  $CONSTANTS
  %j = "tf.Sub"(%i, %one) : ($I, $I) -> $I
  %m = "tf.TensorListPushBack"(%l, %x) : ($L, $E) -> $L
  %y = "tf.AddV2"(%x, %x) : ($E, $E) -> $E
  return %j, %m, %y : $I, $L, $E
}""" + counting_loop("$L")


@pytest.mark.parametrize("count", [0, 2, 4])
def test_a_list_stacks_only_what_was_pushed(count):
    assert_decomposes(PUSHING_LOOP, LISTS, np.int32(count), X)


@pytest.mark.parametrize("choice", [True, False])
def test_a_list_through_branch_regions(choice):
    text = """func.func @main(%c: $B, %x: $E) -> ($E, $I) {
      $CONSTANTS
      %l = "tf.TensorListReserve"(%shape, %four) : ($S, $I) -> $L
      %m = "tf.IfRegion"(%c) <{is_stateless = true}> ({
        %set = "tf.TensorListSetItem"(%l, %one, %x) : ($L, $I, $E) -> $L
        "tf.Yield"(%set) : ($L) -> ()
      }, {
        "tf.Yield"(%l) : ($L) -> ()
      }) : ($B) -> $L
      %item = "tf.TensorListGetItem"(%m, %one, %shape) : ($L, $I, $S) -> $E
      %length = "tf.TensorListLength"(%m) : ($L) -> $I
      return %item, %length : $E, $I
    }"""
    assert_decomposes(text, LISTS, choice, X)


def test_a_callee_is_copied_for_each_size_and_a_stacked_list_is_a_plain_tensor():
    text = """func.func @main(%x: $E) -> ($I, $I, tensor<4x2xf32>) {
      $CONSTANTS
      %a = "tf.TensorListReserve"(%shape, %four) : ($S, $I) -> $L
      %b = "tf.TensorListReserve"(%shape, %one) : ($S, $I) -> $L
      %0 = "tf.PartitionedCall"(%a) {f = @length, $CALL} : ($L) -> $I
      %1 = "tf.PartitionedCall"(%b) {f = @length, $CALL} : ($L) -> $I
      %all = "tf.TensorListStack"(%a, %shape) : ($L, $S) -> tensor<4x2xf32>
      %2 = "tf.Exp"(%all) : (tensor<4x2xf32>) -> tensor<4x2xf32>
      return %0, %1, %2 : $I, $I, tensor<4x2xf32>
    }
    func.func private @length(%l: $L) -> $I {
      %0 = "tf.TensorListLength"(%l) : ($L) -> $I
      return %0 : $I
    }"""
    assert_decomposes(text, LISTS, X)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('%0 = "tf.TensorListResize"(%l, %one) : ($L, $I) -> $L', "takes a tensor list"),
        ('%0 = "tf.TensorListPopBack"(%l, %shape) : ($L, $S) -> ($L, $E)', "cannot pop"),
        ('%0 = "tf.TensorListSetItem"(%l, %one, %flow) : ($L, $I, $F) -> $L', "among elements"),
        ('%0 = "tf.TensorListLength"(%other) : ($L) -> $I', "unknown tensor list"),
        ('%0 = "tf.TensorListReserve"(%shape, %n) : ($S, $I) -> $L', "unknown max element count"),
    ],
)
def test_list_refusals(line, message):
    line = line.replace("%0 =", "%0:2 =") if "Pop" in line else line
    text = f"""func.func @main(%n: $I, %other: $L) {{
      $CONSTANTS
      %l = "tf.TensorListReserve"(%shape, %four) : ($S, $I) -> $L
      {line}
      return
    }}"""
    assert message in errors(mlir(text), LISTS)[0]


@pytest.mark.parametrize("count", [2, 4])
def test_a_stack_through_a_loop(count):
    text = """func.func @main(%n: $I, %x: $E) -> ($E, $E) {
      $CONSTANTS
      %s = "tf.StackV2"(%four) {elem_type = f32} : ($I) -> $R
      %w:3 = "tf.While"(%n, %s, %x) {cond = @more, body = @step, is_stateless = false}
        : ($I, $R, $E) -> ($I, $R, $E)
      %0 = "tf.StackPopV2"(%w#1) : ($R) -> $E
      %1 = "tf.StackPopV2"(%s) : ($R) -> $E
      return %0, %1 : $E, $E
    }
    func.func private @step(%i: $I, %s: $R, %x: $E) -> ($I, $R, $E) {
      $CONSTANTS
      %j = "tf.Sub"(%i, %one) : ($I, $I) -> $I
      %y = "tf.StackPushV2"(%s, %x) : ($R, $E) -> $E
      %z = "tf.AddV2"(%y, %x) : ($E, $E) -> $E
      return %j, %s, %z : $I, $R, $E
    }""" + counting_loop("$R")
    assert_decomposes(text, STACKS, np.int32(count), X)


NEW_ARRAY = '%a:2 = "tf.TensorArrayV3"(%four) {dtype = f32} : ($I) -> ($R, $F)'


@pytest.mark.parametrize("rows", ["2", "?"])
def test_an_array_written_in_a_callee(rows):
    text = f"""func.func @main(%x: $E, %at: $K, %rows: $T) -> (tensor<*xf32>, $M) {{
      $CONSTANTS
      {NEW_ARRAY}
      %f = "tf.StatefulPartitionedCall"(%a#0, %x) {{f = @put, $CALL}} : ($R, $E) -> $F
      %g = "tf.TensorArrayScatterV3"(%a#0, %at, %rows, %f) : ($R, $K, $T, $F) -> $F
      %0:2 = "tf.TensorArrayConcatV3"(%a#0, %g) : ($R, $F) -> (tensor<*xf32>, tensor<*xi64>)
      %1 = "tf.TensorArrayGatherV3"(%a#0, %at, %g) : ($R, $K, $F) -> $M
      return %0#0, %1 : tensor<*xf32>, $M
    }}
    func.func private @put(%a: $R, %x: $E) -> $F {{
      $CONSTANTS
      %0 = "tf.TensorArrayWriteV3"(%a, %one, %x, %flow) : ($R, $I, $E, $F) -> $F
      return %0 : $F
    }}""".replace("$K", f"tensor<{rows}xi32>").replace("$T", f"tensor<{rows}x2xf32>")
    assert_decomposes(text, ARRAYS, X, np.int32([3, 0]), np.float32([[5, 6], [7, 8]]))


def test_a_gradient_made_in_a_loop_region_sums_over_the_iterations():
    gradient = '"tf.TensorArrayGradV3"(%a#0, %flow) {source = "g"} : ($R, $F) -> ($R, $F)'
    text = f"""func.func @main(%x: $E) -> $E {{
      $CONSTANTS
      {NEW_ARRAY}
      %f = "tf.TensorArrayWriteV3"(%a#0, %one, %x, %flow) : ($R, $I, $E, $F) -> $F
      %w = "tf.WhileRegion"(%four) <{{is_stateless = false}}> ({{
      ^bb0(%i: $I):
        %0 = "tf.Greater"(%i, %zero) : ($I, $I) -> $B
        "tf.Yield"(%0) : ($B) -> ()
      }}, {{
      ^bb0(%i: $I):
        %g:2 = {gradient}
        %0 = "tf.TensorArrayWriteV3"(%g#0, %one, %x, %g#1) : ($R, $I, $E, $F) -> $F
        %j = "tf.Sub"(%i, %one) : ($I, $I) -> $I
        "tf.Yield"(%j) : ($I) -> ()
      }}) : ($I) -> $I
      %h:2 = {gradient}
      %sum = "tf.TensorArrayReadV3"(%h#0, %one, %h#1) : ($R, $I, $F) -> $E
      return %sum : $E
    }}"""
    np.testing.assert_array_equal(run(opt(mlir(text), ARRAYS), X), [4 * X])
