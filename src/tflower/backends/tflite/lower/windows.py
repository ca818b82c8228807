"""What convolutions and pooling share: TFLite has channels last, and SAME or VALID padding."""

from __future__ import annotations

import numpy as np

from tflower.backends.tflite.builder import PREPARATIONS, TflBuilder
from tflower.dialects.tfl import ACTIVATION
from tflower.ir.attributes import Attributes
from tflower.ir.core import Op, Unknown
from tflower.ir.rewrite import LATE, NO_MATCH, Outcome
from tflower.ops.core.windows import Window, channels_last, in_layout, is_channels_first
from tflower.ops.math.reduction import lowest

# The operand that holds the images.
_IMAGES = {
    **dict.fromkeys(["tf.Conv2D", "tf.Conv3D", "tf.DepthwiseConv2dNative"], 0),
    **dict.fromkeys(["tf.MaxPool", "tf.AvgPool", "tf.MaxPool3D", "tf.AvgPool3D"], 0),
    **dict.fromkeys(["tf.SpaceToDepth", "tf.DepthToSpace"], 0),
    **dict.fromkeys(["tf.Conv2DBackpropInput", "tf.Conv3DBackpropInputV2"], 2),
}


@PREPARATIONS.on(*_IMAGES, priority=LATE)
def put_channels_last(tf: TflBuilder, op: Op) -> Outcome:
    if not is_channels_first(op):
        return NO_MATCH
    operands, images, axes = list(op.operands), _IMAGES[op.name], range(op.result.rank)
    operands[images] = tf.Transpose(operands[images], channels_last(axes, True))
    if images and operands[0].size_of(0) == len(axes):
        operands[0] = tf.GatherV2(operands[0], channels_last(axes, True), 0)
    attrs: Attributes = {"data_format": "NHWC" if len(axes) == 4 else "NDHWC"}
    attrs |= {
        name: channels_last(sizes, True)
        for name, sizes in op.pick("strides", "dilations", "ksize").items()
    }
    if flat := op.attrs.get("explicit_paddings"):
        attrs["explicit_paddings"] = (*flat[:2], *flat[4:], *flat[2:4])
    [result] = tf.rebuild(op, *operands, **attrs)
    return tf.Transpose(result, in_layout(axes, True))


@PREPARATIONS.on("tf.Conv2D", "tf.DepthwiseConv2dNative", "tf.MaxPool")
def pad_explicitly(tf: TflBuilder, op: Op) -> Outcome:
    if op.attrs["padding"] != "EXPLICIT":
        return NO_MATCH
    x, *rest = op.operands
    paddings = np.reshape(op.attrs["explicit_paddings"], (4, 2)).tolist()
    x = tf.PadV2(x, paddings, lowest(x.dtype.numpy) if op.name == "tf.MaxPool" else 0)
    return tf.rebuild(op, x, *rest, padding="VALID", explicit_paddings=())


def window_attrs(op: Op, window: Window, dilated: bool = False) -> Attributes:
    if is_channels_first(op) or window.padding not in ("SAME", "VALID"):
        raise Unknown("its layout or padding has no counterpart")
    axes = "dhw"[-len(window.strides) :]
    attrs = {f"stride_{axis}": stride for axis, stride in zip(axes, window.strides, strict=True)}
    if dilated:
        attrs |= {
            f"dilation_{axis}_factor": step
            for axis, step in zip(axes, window.dilations, strict=True)
        }
    return {**attrs, "padding": window.padding, ACTIVATION: "NONE"}
