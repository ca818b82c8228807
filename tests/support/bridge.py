"""Short spellings for the bridge's tests, and running functions that take variables."""

import re

import numpy as np

from tests import TESTS
from tests.support import passes
from tflower.interpreter.program import compile_function
from tflower.ir.symbols import symbol_table
from tflower.ir.text.parser import parse
from tflower.ops.core import semantics
from tflower.ops.state.variables import Variable

CPU = "/job:w/replica:0/task:0/device:CPU:0"
TPUS = (
    CPU,
    *(CPU.replace("CPU:0", x) for x in ("TPU_SYSTEM:0", "TPU:0", "TPU:1", "TPU:2", "TPU:3")),
)
_WORDS = {
    "F": "tensor<2xf32>",
    "D": "tensor<?xf32>",
    "I": "tensor<i32>",
    "B": "tensor<i1>",
    "S": "tensor<2x!tf_type.string>",
    "R": "tensor<!tf_type.resource<tensor<2xf32>>>",
    "M": "tensor<2x2xf32>",
    "IN": '_tpu_replicate = "c"',
    "HOST": '_xla_outside_compilation = "0"',
    "TPU": '_replication_info = "c", _xla_compile_device_type = "TPU"',
}


def mlir(text, devices=(CPU,)):
    """A module of these functions, with each `$WORD` spelled out."""
    names = ", ".join(f'"{device}"' for device in devices)
    text = re.sub(r"\$([A-Z]+)", lambda match: _WORDS[match[1]], text)
    return f"module attributes {{tf.devices = [{names}]}} {{\n{text}\n}}"


def recorded(name):
    return (TESTS / f"fixtures/bridge/{name}.mlir").read_text()


def run(text, *arguments):
    """The results of @main, then what its variables hold. Each is given as its first value."""
    return run_main(symbol_table(parse(text)), semantics, arguments)


def run_main(symbols, semantics, arguments):
    pairs = zip(symbols["main"].body.arguments, arguments, strict=True)
    given = [
        Variable(np.float32(x))
        if "resource" in value.dtype.name
        else np.asarray(x, value.dtype.numpy)
        for value, x in pairs
    ]
    results = compile_function(symbols["main"], symbols, semantics).run(given)
    return [*results, *(x.value for x in given if isinstance(x, Variable))]


def transformed(text, pipeline, *calls):
    """The text after the passes, which must not change the results of any of the calls."""
    after = passes.opt(text, pipeline)
    assert calls
    for arguments in calls:
        for found, expected in zip(run(after, *arguments), run(text, *arguments), strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-6, strict=True)
    return after
