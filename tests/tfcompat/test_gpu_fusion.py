"""Batch norm, addition and ReLU as one op."""

import pytest

from tests.support.passes import assert_in_order, assert_unchanged, opt

FUSE = "tf-gpu-op-fusion"
X, C = "tensor<1x2x2x3xf32>", "tensor<3xf32>"


def model(between="", side="%x", side_type=X, training="false", also="%c"):
    return f"""func.func @f(%x: {X}, %c: {C}) -> ({X}, {C}) {{
      %n:6 = "tf.FusedBatchNormV3"(%x, %c, %c, %c, %c) {{is_training = {training}}}
          : ({X}, {", ".join([C] * 4)}) -> ({X}, {", ".join([C] * 5)})
      {between}
      %sum = "tf.AddV2"({side}, %n#0) : ({side_type}, {X}) -> {X}
      %y = "tf.Relu"(%sum) : ({X}) -> {X}
      func.return %y, {also} : {X}, {C}
    }}"""


LATER_SIDE = f'%s = "tf.Neg"(%x) : ({X}) -> {X}'
EARLY_USE = f'%m = "tf.Neg"(%n#1) : ({C}) -> {C}\n'


@pytest.mark.parametrize(
    "text", [model(), model(LATER_SIDE, "%s", also="%n#1"), model(EARLY_USE, also="%m")]
)
def test_fuses(text):
    fused = opt(text, FUSE)
    assert_in_order(fused, 'tf._FusedBatchNormEx...activation_mode = "Relu"')
    assert "tf.AddV2" not in fused
    assert "tf.Relu" not in fused


@pytest.mark.parametrize(
    "text",
    [
        model(training="true"),
        model(side="%c", side_type=C),
        model(side="%n#0"),
        model(EARLY_USE + LATER_SIDE, "%s", also="%m"),
    ],
    ids=["training", "broadcast", "two uses", "statistics needed first"],
)
def test_near_misses(text):
    assert_unchanged(text, FUSE)
