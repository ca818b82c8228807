"""LiteRT's GPU accelerator, as a runtime."""

from __future__ import annotations

import functools
from pathlib import Path

import numpy as np

from tflower.dialects.tf_saved_model import named_inputs
from tflower.runtimes.litert.process import Engine
from tflower.runtimes.litert.runtime import DeviceRuntime
from tflower.runtimes.runtime import Failure

_SMALLEST_MODEL = """
func.func @main(%x: tensor<1x4xf32>) -> tensor<1x4xf32> {
  %y = "tfl.tanh"(%x) : (tensor<1x4xf32>) -> tensor<1x4xf32>
  return %y : tensor<1x4xf32>
}"""


class Gpu(DeviceRuntime):
    name = "LiteRT's GPU accelerator"
    profile = "gpu"
    engine = Engine(name, Path(__file__).with_name("engine.py"), logs_reasons=True)

    def obstacle(self) -> str:
        if not finds_a_device():
            return (
                "it finds no GPU here (install a Vulkan driver; Mesa's lavapipe, which is in "
                "mesa-vulkan-drivers, needs no GPU)"
            )
        inputs = (x for f in self.functions.values() for x in named_inputs(f).values())
        if not all(x.is_static for x in inputs):
            return "it needs the size of every input (give them with --input NAME=SHAPE)"
        return ""


@functools.cache
def finds_a_device() -> bool:
    from tflower.ir.text.parser import parse

    gpu = Gpu(parse(_SMALLEST_MODEL))
    [(key, function)] = gpu.functions.items()
    try:
        gpu.run([(key, dict.fromkeys(named_inputs(function), np.zeros((1, 4), np.float32)))])
    except Failure:
        return False
    return True
