"""Loops whose shapes XLA must know: each is compared with the interpreter, or must be refused."""

import pytest

import tflower

PREAMBLE = """
  %any = "tf.Const"() {value = dense<-1> : !int} : () -> !int
  %c0 = "tf.Const"() {value = dense<0> : !int} : () -> !int
  %c1 = "tf.Const"() {value = dense<1> : !int} : () -> !int
  %c2 = "tf.Const"() {value = dense<2> : !int} : () -> !int
  %c3 = "tf.Const"() {value = dense<3> : !int} : () -> !int
  %shape = "tf.Shape"(%x) : (tensor<?x?xf32>) -> tensor<2xi32>
  %rows = "tf.GatherV2"(%shape, %c0, %c0) : (tensor<2xi32>, !int, !int) -> !int
  %fewer = "tf.Sub"(%rows, %c1) : (!int, !int) -> !int
  %first = "tf.GatherV2"(%x, %c0, %c0) : (tensor<?x?xf32>, !int, !int) -> !any
  %empty = "tf.TensorListReserve"(%any, %c0) {element_dtype = f32} : (!int, !int) -> !list
"""
ROW = '%row = "tf.GatherV2"(%x, %i, %c0) : (tensor<?x?xf32>, !int, !int) -> !any\n'
STACK = '%y = "tf.TensorListStack"(%r#1, %any) : (!list, !int) -> !any'
SUM = '%y = "tf.Identity"(%r#1) : (!any) -> !any'


def loop(limit, initial, type, step, name="r", start="%c0"):
    """`step` makes %new from %i and %old."""
    return f"""
    %{name}:2 = "tf.WhileRegion"({start}, {initial}) ({{
    ^bb0(%i: !int, %old: {type}):
      %on = "tf.Less"(%i, {limit}) : (!int, !int) -> tensor<i1>
      "tf.Yield"(%on) : (tensor<i1>) -> ()
    }}, {{
    ^bb0(%i: !int, %old: {type}):
      %j = "tf.AddV2"(%i, %c1) : (!int, !int) -> !int
      {step}
      "tf.Yield"(%j, %new) : (!int, {type}) -> ()
    }}) {{is_stateless = true}} : (!int, {type}) -> (!int, {type})
    """


@pytest.fixture
def stays_a_loop(tmp_path):
    def convert(body):
        text = (
            f"func.func @main(%x: tensor<?x?xf32>) -> !any {{ {PREAMBLE} {body} return %y: !any}}"
        )
        text = text.replace("!list", "tensor<!tf_type.variant>")
        text = text.replace("!any", "tensor<*xf32>").replace("!int", "tensor<i32>")
        (tmp_path / "model.mlir").write_text(text)
        report = tflower.convert(tmp_path / "model.mlir", "stablehlo").report
        assert report["verification"]["status"] == "verified"
        return "stablehlo.while" in report["ops"]

    return convert


def windows(limit, begin="%i", start="%c0"):
    """Adds up x[begin : i + 2]."""
    step = f"""
      %k = "tf.AddV2"(%i, %c2) : (!int, !int) -> !int
      %begin = "tf.Pack"({begin}) : (!int) -> tensor<1xi32>
      %end = "tf.Pack"(%k) : (!int) -> tensor<1xi32>
      %by = "tf.Pack"(%c1) : (!int) -> tensor<1xi32>
      %seen = "tf.StridedSlice"(%x, %begin, %end, %by)
          : (tensor<?x?xf32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> !any
      %sum = "tf.Sum"(%seen, %c0) : (!any, !int) -> !any
      %new = "tf.AddV2"(%old, %sum) : (!any, !any) -> !any"""
    return loop(limit, "%first", "!any", step, start=start) + SUM


def test_a_window_that_always_fits_has_a_fixed_length(stays_a_loop):
    assert stays_a_loop(windows("%fewer"))


@pytest.mark.parametrize(
    "body",
    [windows("%rows"), windows("%fewer", begin="%c1"), windows("%fewer", start="%any")],
    ids=["cut_short", "growing", "from_the_end"],
)
def test_a_window_of_varying_length_is_refused(stays_a_loop, body):
    with pytest.raises(tflower.Error, match="has no StableHLO form"):
        stays_a_loop(body)


def test_a_fixed_number_of_uneven_steps_is_unrolled(stays_a_loop):
    assert not stays_a_loop(windows("%c3", begin="%c1"))


def write_at(index):
    return f"""{ROW}
      %length = "tf.TensorListLength"(%old) : (!list) -> !int
      %new = "tf.TensorListSetItem"(%old, {index}, %row) {{resize_if_index_out_of_bounds = true}}
          : (!list, !int, !any) -> !list"""


PUSH = ROW + '%new = "tf.TensorListPushBack"(%old, %row) : (!list, !any) -> !list'


@pytest.mark.parametrize(
    "step", [PUSH, write_at("%i"), write_at("%length")], ids=["push", "at_step", "at_length"]
)
def test_a_list_that_gains_an_element_in_each_step_is_reserved(stays_a_loop, step):
    assert stays_a_loop(loop("%rows", "%empty", "!list", step) + STACK)


@pytest.mark.parametrize(
    ("step", "start"), [(write_at("%j"), "%c0"), (PUSH, "%c1")], ids=["gap", "late_start"]
)
def test_a_list_that_grows_otherwise_is_refused(stays_a_loop, step, start):
    with pytest.raises(tflower.Error, match="may change shape"):
        stays_a_loop(loop("%rows", "%empty", "!list", step, start=start) + STACK)


def test_a_list_that_grows_for_a_fixed_number_of_steps_is_unrolled(stays_a_loop):
    assert not stays_a_loop(loop("%c2", "%empty", "!list", write_at("%j")) + STACK)


def test_a_list_of_equal_elements_is_concatenated(stays_a_loop):
    step = """
      %pair = "tf.Pack"(%i, %j) : (!int, !int) -> tensor<2xi32>
      %item = "tf.Cast"(%pair) : (tensor<2xi32>) -> !any
      %new = "tf.TensorListPushBack"(%old, %item) : (!list, !any) -> !list"""
    concat = """
      %none = "tf.Const"() {value = dense<> : tensor<0xi64>} : () -> tensor<0xi64>
      %y, %lengths = "tf.TensorListConcatV2"(%r#1, %any, %none)
          : (!list, !int, tensor<0xi64>) -> (!any, tensor<*xi64>)"""
    assert stays_a_loop(loop("%rows", "%empty", "!list", step) + concat)


def test_a_second_loop_takes_back_what_the_first_pushed(stays_a_loop):
    """As a loop's gradient does."""
    backward = """
    %r:3 = "tf.WhileRegion"(%c0, %first, %forward#1) ({
    ^bb0(%i: !int, %sum: !any, %old: !list):
      %on = "tf.Less"(%i, %forward#0) : (!int, !int) -> tensor<i1>
      "tf.Yield"(%on) : (tensor<i1>) -> ()
    }, {
    ^bb0(%i: !int, %sum: !any, %old: !list):
      %j = "tf.AddV2"(%i, %c1) : (!int, !int) -> !int
      %p:2 = "tf.TensorListPopBack"(%old, %any) {element_dtype = f32}
          : (!list, !int) -> (!list, !any)
      %new = "tf.Sub"(%p#1, %sum) : (!any, !any) -> !any
      %bent = "tf.Sin"(%new) : (!any) -> !any
      "tf.Yield"(%j, %bent, %p#0) : (!int, !any, !list) -> ()
    }) {is_stateless = true} : (!int, !any, !list) -> (!int, !any, !list)
    """
    assert stays_a_loop(loop("%rows", "%empty", "!list", PUSH, name="forward") + backward + SUM)


def test_a_recorded_size_is_known_where_it_is_read_back(stays_a_loop):
    record = '%new = "tf.TensorListPushBack"(%old, %rows) : (!list, !int) -> !list'
    blank = (
        '%sizes = "tf.EmptyTensorList"(%any, %any) {element_dtype = i32} : (!int, !int) -> !list'
    )
    use = """
      %size = "tf.TensorListGetItem"(%forward#1, %i, %any) : (!list, !int, !int) -> tensor<*xi32>
      %ramp = "tf.Range"(%c0, %size, %c1) : (!int, tensor<*xi32>, !int) -> tensor<*xi32>
      %total = "tf.Sum"(%ramp, %c0) : (tensor<*xi32>, !int) -> !int
      %amount = "tf.Cast"(%total) : (!int) -> !any
      %new = "tf.AddV2"(%old, %amount) : (!any, !any) -> !any"""
    forward = loop("%rows", "%sizes", "!list", record, name="forward")
    assert stays_a_loop(blank + forward + loop("%rows", "%first", "!any", use) + SUM)
