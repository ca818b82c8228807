"""`--to c`: the source compiles, and holds the model, its ops and its names."""

import shutil
import subprocess

import pytest

import tflower
from tflower.building import Graph, ops
from tflower.runtimes.micro.runtime import Micro

NAME = 'in "*/ ??/\\\n#error é'
MAIN = """
#include <stdint.h>
#include <stdio.h>
#include "my model.h"
#ifdef __cplusplus
struct Resolver {
  int count;
  int AddLogistic() { return count += 1, 0; }
  int AddTanh() { return count += 10, 0; }
};
#endif
int main(void) {
#ifdef __cplusplus
  Resolver resolver = {0};
  if (!my_model_register_ops(resolver) || resolver.count != 11) return 1;
#endif
  if ((uintptr_t)my_model_tflite % 16 || MY_MODEL_OP_COUNT != 2) return 2;
  fprintf(stderr, "%s %d", MY_MODEL_INPUT_0_NAME, MY_MODEL_ARENA_SIZE);
  return !fwrite(my_model_tflite, my_model_tflite_size, 1, stdout);
}
"""


def _model():
    with Graph() as graph:
        y = ops.tanh(ops.sigmoid(graph.input(NAME, [1, 100])))
    return graph.model({"y": y})


@pytest.mark.skipif(not shutil.which("g++"), reason="there is no C++ compiler")
@pytest.mark.parametrize(
    ("output", "main"), [(".cc", ".cc"), (".c", ".cc"), (".cc", ".c"), (".h", ".c"), (".h", ".cc")]
)
def test_it_compiles(monkeypatch, tmp_path, output, main):
    monkeypatch.setattr(Micro, "obstacle", lambda self: "measuring is not tested here")
    result = tflower.convert(_model(), "c", output=tmp_path / f"my model{output}", verify=False)
    (tmp_path / f"main{main}").write_text(MAIN)
    for file in tmp_path.glob("*.c*"):
        compiler = ["gcc", "-std=c11"] if file.suffix == ".c" else ["g++", "-std=c++11"]
        flags = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-c", file]
        subprocess.run([*compiler, *flags], cwd=tmp_path, check=True)
    subprocess.run(["g++", *tmp_path.glob("*.o")], cwd=tmp_path, check=True)
    done = subprocess.run([tmp_path / "a.out"], capture_output=True, check=True)
    assert done.stdout == bytes(tflower.convert(_model(), profile="micro", verify=False))
    assert done.stderr.decode() == f"{NAME} {result.report['profile']['arena']['size']}"


def test_the_name_chooses_the_target(cli, models, tmp_path):
    done = cli("convert", models / "int8.tflite", "-o", "net.cc")
    assert "verified" in done.stdout and "wrote net.h" in done.stdout and "arena:" in done.stdout
    assert sorted(file.name for file in tmp_path.iterdir()) == ["net.cc", "net.h"]
    assert cli("convert", models / "int8.tflite", "-o", "x.h", "--profile", "gpu").status == 2
    assert cli("convert", models / "int8.tflite", "-o", "x.cc", "--max-arena", "1").status == 1
    assert not list(tmp_path.glob("x.*"))


def test_integer_edges_have_their_scales():
    feeds = [{NAME: [[x / 50 - 1 for x in range(100)]]}]
    result = tflower.convert(
        _model(), "c", verify=False, quantize="int8", calibration=feeds, output_type="int8"
    )
    text = bytes(result).decode("ascii")
    assert "#define MODEL_OUTPUT_0_SCALE 7.81250000e-03f" in text
    assert "#define MODEL_OUTPUT_0_ZERO_POINT (0)" in text and "INPUT_0_SCALE" not in text
