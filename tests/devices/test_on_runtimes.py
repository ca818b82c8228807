"""Files for a profile, on that profile's own runtime.

`make test-all` sets the variables that name an old release, TensorFlow 2.15 and a software GPU.
"""

import importlib.util
import os
import sys
from pathlib import Path

import numpy as np
import pytest

import tflower
from scripts.probe_runtimes import Child, Prober, Probes
from tests.support.kept_litert import litert_kept
from tests.support.running import run_litert
from tests.support.sampling import sample
from tflower.building import Graph, ops
from tflower.devices.profiles.evidence import evidence
from tflower.runtimes.gpu import runtime as gpu_runtime
from tflower.runtimes.litert.runtime import PlainLiteRT
from tflower.runtimes.micro.runtime import Micro
from tflower.runtimes.vela.runtime import Vela

RANDOM = np.random.default_rng(0)
TABLE = RANDOM.normal(size=(20, 4)).astype(np.float32)
RAMP = np.linspace(1, 2, 6, dtype=np.float32)
MATRIX = (2, 5, 6)
needs_micro = pytest.mark.skipif(not importlib.util.find_spec("tflite_micro"), reason="no [micro]")
needs_vela = pytest.mark.skipif(not importlib.util.find_spec("ethosu"), reason="no [vela]")


def _layer_norm(x):
    centred = x - ops.mean(x, [-1], keep_dims=True)
    bias = ops.mean(centred, [-1], keep_dims=True)
    variance = ops.mean(centred * centred, [-1], keep_dims=True) - bias * bias
    return centred * ops.rsqrt(variance + 1e-3)


def _shuffle(x):
    return ops.reshape(ops.transpose(ops.reshape(x, [2, 5, 1, 2, 3]), [1, 0, 2, 4, 3]), [5, 12])


def _stride(x, step):
    return ops.strided_slice(x, [0, 0], [0, 0], [1, step], begin_mask=3, end_mask=3)


IDIOMS = {
    "softplus": (MATRIX, ops.softplus),
    "sqrt": (MATRIX, lambda x: ops.sqrt(x + 2.0)),
    "exp": (MATRIX, ops.exp),
    "power": (MATRIX, lambda x: ops.pow(x + 2.0, 1.5)),
    "division": (MATRIX, lambda x: x / (2.0 + ops.max(x, [-1], keep_dims=True))),
    "where": (MATRIX, lambda x: ops.select_v2(ops.greater(x, 0.0), x, x * 0.1)),
    "product": (MATRIX, lambda x: ops.prod(x + 1.5, [1])),
    "running sum": (MATRIX, lambda x: ops.cumsum(x, 1, exclusive=True)),
    "layer norm": (MATRIX, _layer_norm),
    "gram": ((1, 5, 6), lambda x: ops.batch_mat_mul_v2(x, x, adj_y=True)),
    "reversal": (MATRIX, lambda x: _stride(x, -1)),
    "shuffle": (MATRIX, _shuffle),
    "lookup by place": (MATRIX, lambda x: ops.gather_v2(TABLE, ops.arg_max(x, -1) + 1, 0)),
    "quotient into a layer": (
        MATRIX,
        lambda x: ops.batch_mat_mul_v2(x / (ops.cos(x) * RAMP), TABLE[:6]),
    ),
    "largest": (MATRIX, lambda x: ops.top_k_v2(x, 2)[0]),
    "from a camera": (MATRIX, lambda x: ops.cast(x, "float32") / 255.0, "uint8"),
    "embedding": ((1, 6), lambda x: ops.gather_v2(TABLE, x, 0), "int32"),
    "integer sum": (MATRIX, lambda x: ops.sum(x, [1]) + ops.max(x, [1]), "int32"),
    "integer gather": (MATRIX, lambda x: ops.gather_v2(x, [3, 1], 1), "int32"),
    "integer division": (MATRIX, lambda x: ops.floor_div(x - 9, 4), "int32"),
}
SOME = sample(list(IDIOMS), lambda name: {len(name) % 5})


def _model(shape, build, dtype="float32"):
    with Graph() as graph:
        y = build(graph.input("x", shape, dtype))
    return graph.model({"y": y})


def _feeds(shape, _=None, dtype="float32"):
    random = np.random.default_rng(1)
    arrays = random.uniform(*((-1, 1) if dtype == "float32" else (0, 19)), (4, *shape))
    return [{"x": x.astype(dtype)} for x in arrays]


def _converted(idiom, is_quantized=False, **settings):
    settings |= {"quantize": "int8", "calibration": _feeds(*idiom)} if is_quantized else {}
    return tflower.convert(_model(*idiom), verify_inputs=_feeds(*idiom), **settings)


def _statuses(converted):
    assert converted.report["verification"]["status"] == "verified"
    return [device["status"] for device in converted.report["verification"]["devices"]]


@pytest.fixture(scope="module", autouse=True)
def _kept_children():
    with litert_kept():
        yield


def _named(variable):
    return os.environ.get(variable) or pytest.skip(f"{variable} is not set")


@pytest.fixture
def vulkan(monkeypatch):
    home = Path(_named("TFLOWER_VULKAN"))
    monkeypatch.setenv("VK_ICD_FILENAMES", str(next(home.glob("share/vulkan/icd.d/lvp_icd.*"))))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(home / "lib"))
    gpu_runtime.finds_a_device.cache_clear()
    yield
    gpu_runtime.finds_a_device.cache_clear()


@needs_micro
@pytest.mark.parametrize("is_quantized", [False, True])
@pytest.mark.parametrize("name", SOME)
def test_on_a_microcontroller(name, is_quantized):
    assert _statuses(_converted(IDIOMS[name], is_quantized, profile="micro")) == ["ran"]


@needs_vela
@pytest.mark.parametrize("name", SOME)
def test_integer_only_is_near_the_source_and_compiles(name):
    converted = _converted(IDIOMS[name], True, profile="integer-only")
    assert _statuses(converted) == ["compiled"]
    assert converted.report["quantization"]["error"] < 0.06 or name == "lookup by place"


@pytest.mark.parametrize("name", IDIOMS)
def test_on_a_gpu(vulkan, name):
    assert _statuses(_converted(IDIOMS[name], profile="gpu")) == ["ran"]


@pytest.mark.parametrize("is_quantized", [False, True])
@pytest.mark.parametrize("name", IDIOMS)
def test_on_an_old_release(name, is_quantized):
    settings = {"oldest_runtime": "2.7", "runtime_python": _named("TFLOWER_OLD_PYTHON")}
    converted = _converted(IDIOMS[name], is_quantized, **settings)
    assert _statuses(converted) == ["ran"]
    assert converted.report["verification"]["devices"][0]["runtime"] == "tflite-runtime 2.7.0"


def test_an_old_release_refuses_what_was_not_made_for_it():
    with pytest.raises(tflower.VerificationError, match=r"tflite-runtime 2\.7\.0 could not run"):
        _converted((MATRIX, ops.sign), runtime_python=_named("TFLOWER_OLD_PYTHON"))


FLEX = ((4, 4), lambda x: ops.string_to_number(ops.as_string(ops.mat_mul(x, TABLE[:4]))))


@pytest.mark.parametrize("is_quantized", [False, True])
def test_flex_ops_run_on_tensorflow(is_quantized):
    settings = {"allow_flex": True, "runtime_python": _named("TFLOWER_FLEX_PYTHON")}
    report = _converted(FLEX, is_quantized, **settings).report
    assert report["flex_ops"] and report["verification"]["status"] == "verified"
    assert report["verification"]["runtime"] == "tensorflow-cpu 2.15.1"


def test_flex_ops_say_what_they_need():
    for settings, reason in [
        ({}, "--runtime-python"),
        ({"runtime_python": sys.executable}, "lacks"),
    ]:
        verification = _converted(FLEX, allow_flex=True, **settings).report["verification"]
        assert verification["status"] == "skipped" and reason in verification["reason"]


@pytest.mark.parametrize("python", ["no/such/python", __file__])
def test_a_wrong_python_is_named(python):
    with pytest.raises(tflower.Error, match=r"bad-usage.*does not run as Python"):
        _converted(IDIOMS["exp"], runtime_python=python)


@pytest.fixture
def convert(cli, tmp_path):
    tflower.convert(_model(*IDIOMS["exp"]), "graphdef", output=tmp_path / "g.pb", verify=False)
    np.savez(tmp_path / "feed.npz", **_feeds(MATRIX)[0])
    return lambda *flags: cli("convert", "g.pb", "-o", "m.tflite", *flags)


@needs_micro
@needs_vela
def test_the_runtime_that_ran_is_named(convert):
    assert "verified on LiteRT and LiteRT for Microcontrollers" in convert("--profile=micro").stdout
    assert "compiled by Vela" in convert("--profile=integer-only", "--calibration=feed.npz").stdout
    assert "ran on ai-edge-litert 2." in convert("--runtime-python", sys.executable).stdout


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["--profile=micro"], "tflower[micro]"),
        (["--profile=micro", "--quantize=int8", "--calibration=feed.npz"], "tflower[micro]"),
        (["--profile=integer-only", "--calibration=feed.npz"], "tflower[vela]"),
        (["--profile=gpu"], "Vulkan"),
        (["--oldest-runtime=2.14"], "tflite-runtime==2.14.*"),
    ],
)
def test_a_runtime_that_is_missing_is_named(convert, monkeypatch, flags, advice):
    find = importlib.util.find_spec
    hidden = ("tflite_micro", "ethosu")
    monkeypatch.setattr(importlib.util, "find_spec", lambda x: None if x in hidden else find(x))
    monkeypatch.setattr(gpu_runtime, "finds_a_device", lambda: False)
    done = convert(*flags)
    [line] = (line for line in done.stdout.splitlines() if "only LiteRT's CPU ran it" in line)
    assert done.status == 0 and advice in line


def _with_engine(monkeypatch, tmp_path, kind, change):
    script = tmp_path / "engine.py"
    script.write_text(f"{kind.engine.script.read_text()}\n{change}\n")
    monkeypatch.setattr(kind, "engine", kind.engine._replace(script=script))


_QUANTIZED = ["--quantize=int8", "--calibration=feed.npz"]
_CRASH = "import os, signal\nModel.{} = lambda *_: os.kill(os.getpid(), signal.SIGTERM)"
_REVERSED = """
run = Model.run
Model.run = lambda *given: {k: x[::-1] if x.ndim else x for k, x in run(*given).items()}"""


@needs_micro
@pytest.mark.parametrize("flags", [[], _QUANTIZED])
@pytest.mark.parametrize(
    ("change", "words"), [(_CRASH.format("run"), "crashed"), (_REVERSED, "mismatch")]
)
def test_a_fault_on_the_device_stops_the_file(convert, monkeypatch, tmp_path, flags, change, words):
    _with_engine(monkeypatch, tmp_path, Micro, change)
    done = convert("--profile=micro", *flags)
    assert done.status == 3 and words in done.stderr and "Microcontrollers" in done.stderr
    assert not (tmp_path / "m.tflite").exists()


@needs_vela
def test_a_crash_of_vela_stops_the_file(convert, monkeypatch, tmp_path):
    _with_engine(monkeypatch, tmp_path, Vela, _CRASH.format("compile"))
    done = convert("--profile=integer-only", "--calibration=feed.npz")
    assert done.status == 3 and "Vela crashed" in done.stderr


def test_a_wrong_table_is_caught_on_the_cpu(monkeypatch):
    from tflower.devices.rewrites import lookups

    right = lookups.as_table
    monkeypatch.setattr(lookups, "as_table", lambda tf, x, values: right(tf, x, values[::-1]))
    with pytest.raises(tflower.VerificationError, match="far worse"):
        _converted(IDIOMS["softplus"], True, profile="integer-only")


@pytest.mark.parametrize("is_quantized", [False, True])
def test_int64_is_narrowed_only_on_request(is_quantized):
    idiom = (1, 6), lambda x: ops.arg_max(ops.gather_v2(TABLE, x, 0), -1), "int64"
    with pytest.raises(tflower.Error, match="--allow-int32"):
        _converted(idiom, is_quantized, profile="micro")
    converted = _converted(idiom, is_quantized, profile="micro", allow_int32=True)
    x = np.arange(6, dtype=np.int32)[None]
    [found] = run_litert(converted, {"x": x}).values()
    assert found.dtype == np.int32 and found.tolist() == TABLE[x].argmax(-1).tolist()
    assert converted.report["verification"]["status"] == "verified"
    assert "narrowed" in [note.code for note in converted.diagnostics]


def test_a_quantized_classifier_gives_int32_on_a_microcontroller():
    idiom = (1, 4), lambda x: ops.arg_max(ops.mat_mul(x, TABLE[:4]), -1)
    converted = _converted(idiom, True, profile="micro")
    assert run_litert(converted, _feeds(*idiom)[0])["y"].dtype == np.int32
    assert "narrowed" in [note.code for note in converted.diagnostics]


def test_integer_only_names_the_op_that_has_no_form():
    idiom = (2, 6), lambda x: ops.atan2(x, ops.reverse_v2(x, [1]), name="angle")
    with pytest.raises(tflower.Error) as refusal:
        _converted(idiom, True, profile="integer-only")
    [fault] = (x for x in refusal.value.diagnostics if x.severity == "error")
    assert fault.node == "angle" and "ATAN2" in fault.message and "no integer form" in fault.message


@needs_micro
@pytest.mark.parametrize("name", sample(["ceil", "exp", "sign", "sqrt"], lambda name: {0}))
def test_the_table_is_what_probing_gives(name, tmp_path):
    prober, litert = Prober("micro", False), Child(PlainLiteRT, PlainLiteRT.engine)
    assert prober.probe(name, Probes(name, litert, tmp_path)) == evidence("micro").ops[name.upper()]
    for child in (litert, prober.child):
        child.close()
