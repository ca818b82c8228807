"""Float64 in a .tflite file: exact where it is emulated, narrowed only where that is harmless."""

import numpy as np
import pytest

import tflower
import tflower.lite
from tests.support.graphs import GraphBuilder
from tests.support.running import KERNELS, run_litert

DOUBLE = 2
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, 1.5, 2.5, -2.5, 3.0, 4.0, 2.0**52, 2.0**53 - 1, 1 - 2.0**-53,
           2.0**-54, 1e300, -1e300, 1e-290, np.finfo(float).max, np.inf, -np.inf,
           np.nan]  # fmt: skip


@pytest.fixture
def load(tmp_path):
    def load(inputs, *steps):
        """A step is an op's name, its operands and its result's type. The last is the output."""
        types = {name: f"tensor<{type}>" for name, type in inputs.items()}
        arguments = ", ".join(f"%{name}: {type}" for name, type in types.items())
        lines = []
        for index, (name, operands, type) in enumerate(steps):
            types[str(index)] = result = f"tensor<{type}>"
            if name == "Const":
                call = f"() {{value = dense<{operands}> : {result}}} : ()"
            else:
                given = operands.split()
                call = f"(%{', %'.join(given)}) : ({', '.join(types[x] for x in given)})"
            lines.append(f'%{index} = "tf.{name}"{call} -> {result} loc("step{index}")')
        entry = f'tf.entry_function = {{inputs = "{",".join(inputs)}", outputs = "y"}}'
        path = tmp_path / "model.mlir"
        path.write_text(
            f"func.func @main({arguments}) -> {result} attributes {{{entry}}} {{\n"
            + "\n".join(lines)
            + f"\nreturn %{index} : {result}\n}}"
        )
        return tflower.load(path)

    return load


def run(converted, kernels="xnnpack", **feeds):
    [key] = converted.report["signatures"]
    return run_litert(converted, feeds, key, kernels)["y"]


def operands(count):
    """Pairs of special numbers, of near neighbours, of whole numbers, and of any size at all."""
    random = np.random.RandomState(0)

    def spread(octaves):
        return random.uniform(-2, 2, count) * 2.0 ** random.randint(-octaves, octaves, count)

    near, whole = spread(40), random.randint(-(2**26), 2**26, count).astype(float)
    pairs = [
        [grid.ravel() for grid in np.meshgrid(SPECIAL, SPECIAL)],
        (near, -near * (1 + spread(25) * 2.0**-28)),
        (whole**2, whole),
        (whole**2 - 1, whole),
        (whole / 2, np.round(spread(8))),
        (spread(35), spread(35)),
        (spread(900), spread(900)),
    ]
    return [np.concatenate(side) for side in zip(*pairs, strict=True)]


IEEE = {
    "AddV2": np.add, "Sub": np.subtract, "Mul": np.multiply, "RealDiv": np.divide, "Mod": np.fmod,
    "FloorMod": np.mod, "Maximum": np.maximum, "Minimum": np.minimum, "Less": np.less,
    "GreaterEqual": np.greater_equal, "Equal": np.equal, "NotEqual": np.not_equal, "Abs": np.abs,
    "Neg": np.negative, "Floor": np.floor, "Ceil": np.ceil, "Round": np.rint, "Sqrt": np.sqrt,
    "Sign": np.sign, "IsNan": np.isnan, "IsInf": np.isinf, "IsFinite": np.isfinite,
}  # fmt: skip


@pytest.mark.parametrize("name", IEEE)
def test_arithmetic_is_right_in_every_bit(load, name):
    feeds = dict(
        zip("ab"[: IEEE[name].nin], operands(100 if "Mod" in name else 1000), strict=False)
    )
    with np.errstate(all="ignore"):
        expected = IEEE[name](*feeds.values())
    is_float = expected.dtype == float
    if is_float:
        expected[np.abs(expected) < np.finfo(float).tiny] = 0
    step = name, " ".join(feeds), "?xf64" if is_float else "?xi1"
    converted = tflower.convert(load(dict.fromkeys(feeds, "?xf64"), step), verify=False)
    for kernels in KERNELS:
        np.testing.assert_array_equal(run(converted, kernels, **feeds), expected)


@pytest.mark.parametrize("name", ["Sum", "Mean", "Max", "Min"])
def test_reductions_keep_digits_and_infinities(load, name):
    x = np.stack(operands(300), 1)
    model = load({"x": "?x2xf64"}, ("Const", 1, "i32"), (name, "x 0", "?xf64"))
    found = run(tflower.convert(model, verify=False), x=x)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(found, getattr(np, name.lower())(x, 1), rtol=3e-16)


@pytest.mark.parametrize("name", ["Log", "Exp", "Sin", "Cos"])
def test_a_function_that_ends_as_float32_sees_every_digit_of_its_operand(load, name):
    x = np.array(
        [1 + 1e-12, 1 - 1e-9, 1.7e9 + 0.25, -1e6 / 3, 0.3, -2, 4, 5.5, 80.1, 0, np.inf, np.nan]
    )
    scale = [("Const", 1e-3, "f64"), ("Mul", "0 1", "?xf64")] if name == "Exp" else []
    steps = (name, "x", "?xf64"), *scale, ("Cast", str(len(scale)), "?xf32")
    model = load({"x": "?xf64"}, *steps)
    with np.errstate(all="ignore"):
        expected = (getattr(np, name.lower())(x) * (1e-3 if scale else 1)).astype(np.float32)
    converted = tflower.convert(model, verify=False)
    for kernels in KERNELS:
        np.testing.assert_allclose(run(converted, kernels, x=x), expected, rtol=2e-6)


def gaps(load):
    return load({"a": "2xf64", "b": "2xf64"}, ("Sub", "a b", "2xf64"))


def test_emulation_says_what_is_faster(load):
    [note] = tflower.convert(gaps(load)).diagnostics
    assert (note.code, note.node) == ("float64-emulated", "step0")
    assert "--allow-float32" in note.hint


def test_a_refusal_names_the_node_and_the_flag(load):
    model = load({"x": "2xf64"}, ("Tanh", "x", "2xf64"))
    with pytest.raises(tflower.Error, match=r"(?s)node 'step0'.*float64.*--allow-float32"):
        tflower.convert(model)
    converted = tflower.convert(model, allow_float32=True)
    assert converted.report["ops"] == {"CAST": 2, "TANH": 1}
    assert [note.code for note in converted.diagnostics] == ["precision-narrowed"]


def test_a_profile_that_cannot_emulate_names_the_flag(load):
    with pytest.raises(tflower.Error, match=r"(?s)does-not-fit.*--allow-float32"):
        tflower.convert(gaps(load), oldest_runtime="2.12")
    narrowed = tflower.convert(gaps(load), oldest_runtime="2.12", allow_float32=True, verify=False)
    assert narrowed.report["ops"] == {"CAST": 3, "SUB": 1}


def test_the_flag_is_within_reach_of_every_front_door(cli, tmp_path):
    graph = GraphBuilder()
    graph.node("y", "Tanh", graph.input("x", [2], DOUBLE), T=DOUBLE)
    path, file = graph.save(tmp_path / "g.pb"), tmp_path / "g.tflite"
    assert cli("convert", path, "-o", file).status == 1
    assert cli("convert", path, "-o", file, "--allow-float32").status == 0
    flags = f"--graph_def_file={path}", f"--output_file={file}", "--allow_float32"
    assert cli("tflite-convert", *flags).status == 0
    converter = tflower.lite.TFLiteConverter.from_frozen_graph(path, ["x"], ["y"])
    converter.allow_float32 = True
    assert converter.convert() == file.read_bytes()


@pytest.mark.parametrize("ids", [[1, 2, 3, 5, 8, 9], [7]])
def test_a_hash_that_float32_ruins_is_no_near_tie(load, ids):
    doubles, integers = f"{len(ids)}xf64", f"{len(ids)}xi32"
    model = load(
        {"x": integers},
        ("Cast", "x", doubles),
        ("Const", 2654435761.0, "f64"),
        ("Mul", "0 1", doubles),
        ("Const", 1000.0, "f64"),
        ("FloorMod", "2 3", doubles),
        ("Cast", "4", integers),
    )
    with pytest.raises(tflower.VerificationError, match="step4"):
        tflower.convert(model, allow_float32=True, verify_inputs={"x": ids})


def test_to_jax_keeps_float64_or_refuses(load):
    import jax

    function = gaps(load).to_jax()
    feeds = {"a": np.array([1.7e9 + 1, 1.7e9 + 4]), "b": np.full(2, 1.7e9)}
    np.testing.assert_array_equal(function(feeds)["y"], [1, 4])
    with pytest.raises(tflower.Error, match="jax_enable_x64"):
        jax.jit(function)(feeds)
    with jax.enable_x64(True):
        np.testing.assert_array_equal(jax.jit(function)(feeds)["y"], [1, 4])


def test_to_jax_keeps_int64(load):
    function = load({"x": "1xi64"}, ("Mul", "x x", "1xi64")).to_jax()
    assert function({"x": np.int64([2**31])})["y"].tolist() == [2**62]


@pytest.mark.parametrize("name", "Erf Erfc Erfinv Ndtri Lgamma Digamma BesselI0e BesselI1".split())
def test_xla_computes_special_functions_in_float64(load, name):
    model = load({"x": "?xf64"}, (name, "x", "?xf64"))
    feeds = {"x": np.array([0.3, 0.93, 1e-60, -1.7, 4.1, 9])}
    found, expected = (model.run(feeds, backend=backend)["y"] for backend in ("xla", "numpy"))
    np.testing.assert_allclose(found, expected, rtol=1e-12)
