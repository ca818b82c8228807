"""Each dump of a conversion, given to `opt` with the next pass, becomes the next dump."""

import shlex
import subprocess
import sys

import pytest

import tflower
from tests.support.case import cases_of, floats
from tests.support.gradients import case_model
from tests.support.replay import replays
from tflower.ir.text.dumps import FACTS
from tflower.tfcompat.opt.catalogue import all_passes, conversion_passes

TARGETS = ["tflite", "stablehlo", "graphdef", "saved-model", "mlir"]
HALVES = """// tflower dump
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = "tf.Abs"(%x) : (tensor<?xf32>) -> tensor<?xf32> loc(fused<{tflower.facts = [FACT]}>["y"])
  return %y : tensor<?xf32>
}
"""


def assert_replays(model, target, folder, **settings):
    tflower.convert(model, target, dump_ir=folder, **{"verify": False} | settings)
    found = list(replays(folder))
    assert len(found) == len(list(folder.glob("*.mlir"))) - 1
    for dump, text in found:
        assert text.splitlines() == dump.read_text().splitlines(), dump.name


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("signature", ["nested", "cnn", "array"])
def test_loops_and_unknown_sizes(models, tmp_path, target, signature):
    inputs = {"x": [2, 3]} if (signature, target) == ("array", "stablehlo") else {}
    model = tflower.load(models / "differentiable", signatures=[signature], inputs=inputs)
    assert_replays(model, target, tmp_path)


@pytest.mark.parametrize("target", ["tflite", "stablehlo", "saved-model"])
def test_state_with_verification(models, tmp_path, target):
    assert_replays(tflower.load(models / "stateful_lstm"), target, tmp_path, verify=True)


@pytest.mark.parametrize(
    ("target", "settings"),
    [
        ("tflite", {"allow_flex": True, "allow_float32": True}),
        ("tflite", {"profile": "gpu", "oldest_runtime": "2.14"}),
        ("c", {}),
        ("stablehlo", {"tune_for": "cpu"}),
        ("stablehlo", {"tune_for": "iree"}),
    ],
)
def test_variants(models, tmp_path, target, settings):
    model = tflower.load(models / "differentiable", signatures=["cnn"])
    assert_replays(model, target, tmp_path, **settings)


def test_the_command_in_a_fresh_process(tmp_path):
    case = next(case for case in cases_of("convolution") if case.name == "atrous_2d")
    tflower.convert(case_model(case, 1), dump_ir=tmp_path, verify=False)
    [before], [after] = tmp_path.glob("*-boolean.mlir"), tmp_path.glob("*-lower-to-tfl.mlir")
    flags = shlex.split(after.read_text().partition("\n")[0].partition(":")[2])
    command = [sys.executable, "-m", "tflower", "opt", before, *flags]
    assert subprocess.check_output(command, text=True) == after.read_text()


def test_no_name_is_also_tensorflows():
    assert not conversion_passes().keys() & all_passes().keys()
    assert {"lower-to-tfl-or-flex", "prepare-keeping-loops"} <= conversion_passes().keys()


def test_only_a_dump_is_believed():
    dump = HALVES.replace("FACT", '{shape = ["(n + 1) // 2"]}')
    assert 'shape = ["((1+s1)//(2))"]' in tflower.opt(dump, "record-origins").text
    assert FACTS not in tflower.opt(dump.partition("\n")[2], "cse", locations=True).text


@pytest.mark.parametrize(
    "fact", ['{shape = ["3"]}', '{shape = ["f(n)"]}', "{origin = 0}", '{partial = ["1"]}', "{}, {}"]
)
def test_facts_that_do_not_fit(fact):
    with pytest.raises(tflower.Error, match="do not fit"):
        tflower.opt(HALVES.replace("FACT", fact), "simplify")


def test_the_passes_before_calibration(models, tmp_path):
    model = tflower.load(models / "differentiable", signatures=["lstm"], inputs={"x": [1, 2, 3]})
    calibration = [{"x": floats(1, 2, 3)}]
    tflower.convert(model, quantize="int8", calibration=calibration, dump_ir=tmp_path, verify=False)
    found = dict(replays(tmp_path))
    assert any(dump.stem.endswith("prepare-keeping-loops") for dump in found)
    assert [dump.name for dump, text in found.items() if text != dump.read_text()] == []
