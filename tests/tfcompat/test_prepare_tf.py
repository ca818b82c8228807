"""`-tfl-prepare-tf` and `-tfl-raise-custom-ops`"""

import pytest

from tests.support.passes import assert_in_order, assert_unchanged, opt

FAKE_QUANT = "tf.FakeQuantWithMinMaxVars"
WRAP = f"tfl-raise-custom-ops{{test-raise-tf-targets={FAKE_QUANT},{FAKE_QUANT}PerChannel}}"
ROW, SCALAR = "tensor<2x3xf32>", "tensor<f32>"


def function(body, result=ROW, low=-1.0, high=3.0):
    return f"""func.func @main(%x: {ROW}, %end: {SCALAR}) -> {result} {{
      %low = arith.constant dense<{low}> : {SCALAR}
      %high = arith.constant dense<{high}> : {SCALAR}
      {body}
      return %y : {result}
    }}"""


def rounding(name, high="%high", attrs="num_bits = 8"):
    types = f"({ROW}, {SCALAR}, {SCALAR}) -> {ROW}"
    return f'{name} = "{FAKE_QUANT}"(%x, %low, {high}) {{{attrs}}} : {types}\n'


@pytest.mark.parametrize(
    ("attrs", "low", "high", "options", "type"),
    [
        ("num_bits = 8", -10.0, 500.0, "", "u8:f32, 2.000000e+00:5>"),
        ("num_bits = 8, narrow_range = true", 0.0, 127.0, "", "u8<1:255>:f32, 5.000000e-01:1>"),
        ("num_bits = 2", -2.5, 12.5, "", "u4:f32, 1.000000e+00:3>"),
        ("num_bits = 2", 0.0, 15.0, "{use-fake-quant-num-bits=true}", "u4<0:3>:f32, 5.000000e+00>"),
        ("num_bits = 12", 0.0, 65535.0, "", "u16:f32, 1.000000e+00>"),
    ],
)
def test_type(attrs, low, high, options, type):
    text = opt(
        function(rounding("%y", attrs=attrs), low=low, high=high), f"tfl-prepare-tf{options}"
    )
    assert_in_order(text, FAKE_QUANT, f"tfl.quantize...uniform<{type}", "tfl.dequantize")


def test_no_mark_without_a_fixed_range_or_with_two_users():
    twice = rounding("%r") + f'%y = "tf.Mul"(%r, %r) : ({ROW}, {ROW}) -> {ROW}'
    for body in (rounding("%y", high="%end"), twice):
        assert "tfl.quantize" not in opt(function(body), WRAP, "tfl-prepare-tf")


def test_a_convolution_with_a_stride_on_its_batch_is_left():
    images = "tensor<1x1x1x1xf32>"
    text = f"""func.func @main(%x: {images}) -> {images} {{
      %y = "tf.Conv2D"(%x, %x) {{strides = [2, 1, 1, 1], padding = "SAME"}}
        : ({images}, {images}) -> {images}
      return %y : {images}
    }}"""
    assert_unchanged(text, "tfl-prepare-tf")


def test_mean_takes_the_range_of_its_input():
    body = rounding("%r") + (
        "%axis = arith.constant dense<0> : tensor<i32>\n"
        f'%y = "tf.Mean"(%r, %axis) : ({ROW}, tensor<i32>) -> tensor<3xf32>'
    )
    text = opt(function(body, "tensor<3xf32>"), WRAP, "tfl-prepare-tf")
    assert_in_order(text, "tfl.dequantize", "tf.Mean", FAKE_QUANT, "tfl.quantize...:64>")


def test_scales_follow_depthwise_weights_to_their_new_axis():
    weights, ends, image = "tensor<1x1x2x2xf32>", "tensor<2xf32>", "tensor<1x3x3x2xf32>"
    text = f"""func.func @main(%x: {image}) -> tensor<1x3x3x4xf32> {{
      %w = arith.constant dense<1.2> : {weights}
      %low = arith.constant dense<0.0> : {ends}
      %high = arith.constant dense<[255.0, 510.0]> : {ends}
      %r = "{FAKE_QUANT}PerChannel"(%w, %low, %high) : ({weights}, {ends}, {ends}) -> {weights}
      %y = "tf.DepthwiseConv2dNative"(%x, %r) {{strides = [1, 1, 1, 1], padding = "SAME"}}
          : ({image}, {weights}) -> tensor<1x3x3x4xf32>
      return %y : tensor<1x3x3x4xf32>
    }}"""
    numbers = ["1.000000e+00", "2.000000e+00"] * 2
    assert_in_order(
        opt(text, WRAP, "tfl-prepare-tf"),
        f"dense<[[[[{', '.join(numbers)}]]]]>",
        f"tfl.quantize...u8:f32:3, {{{','.join(numbers)}}}",
        "tfl.depthwise_conv_2d",
    )


def test_only_unknown_ops_are_wrapped_by_default_and_only_once():
    unknown = function(f'%y = "tf.Homemade"(%x) {{size = 2}} : ({ROW}) -> {ROW}')
    wrapped = opt(unknown, "tfl-raise-custom-ops")
    assert_in_order(wrapped, '"tfl.custom_tf"(%arg0)', '"tf.Homemade"(%arg2)', "yield", "}) {size")
    assert_unchanged(wrapped, "tfl-raise-custom-ops")
    assert_unchanged(function(rounding("%y")), "tfl-raise-custom-ops")
