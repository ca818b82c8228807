"""LiteRT for Microcontrollers, in its child process."""

import numpy as np
import pytest

import tflower
from tflower.frontends.tflite.source import TfliteFile
from tflower.runtimes.micro.runtime import Micro
from tflower.runtimes.runtime import Failure

pytest.importorskip("tflite_micro")


def _on_micro(tmp_path, op, size):
    type = f"tensor<{size}xf32>"
    body = f'%y = "tf.{op}"(%x) : ({type}) -> {type} loc("step")\nreturn %y : {type}'
    (source := tmp_path / "m.mlir").write_text(f"func.func @main(%x: {type}) -> {type} {{{body}}}")
    tflower.convert(source, verify=False).save(file := tmp_path / "m.tflite")
    return Micro(TfliteFile(file).tfl_module, file)


def test_it_runs_a_file_and_measures_its_arena(tmp_path):
    micro = _on_micro(tmp_path, "Tanh", 1000)
    [(key, function)], x = micro.functions.items(), np.linspace(-2, 2, 1000, dtype=np.float32)
    [name] = function.attrs["arg_attrs"][0]["tf_saved_model.index_path"]
    [found] = micro.run([(key, {name: x})])
    np.testing.assert_allclose(*found.values(), np.tanh(x), atol=1e-6)
    arena = micro.arena()
    assert arena.head == 2 * x.nbytes and arena.total == arena.head + arena.tail


def test_a_missing_kernel_is_named(tmp_path):
    with pytest.raises(Failure, match=r"Microcontrollers could not run the file.*SIGN"):
        _on_micro(tmp_path, "Sign", 4).arena()
