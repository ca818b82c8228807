"""Every recorded case, on the interpreter and on LiteRT."""

from collections import Counter

import pytest

import tflower
from tests.support.case import FAMILIES, cases_of
from tests.support.running import KERNELS, assert_matches, run_litert
from tflower.backends.tflite import pipeline as tflite_pipeline
from tflower.dialects.tf_saved_model import named_outputs
from tflower.ir.pass_manager import PassManager
from tflower.ir.symbols import entry_functions
from tflower.passes import pipeline

CASES = [case for family in FAMILIES for case in cases_of(family)]
each_case = pytest.mark.parametrize("case", CASES, ids=str)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("cases") / "graph.pb"

    def load(case, unknown_axes=0):
        path.write_bytes(case.graph)
        shapes = case.shapes or [value.shape for value in case.feeds.values()]
        shapes = [
            [None if axis < unknown_axes else size for axis, size in enumerate(s)] for s in shapes
        ]
        return tflower.load(
            path, inputs=dict(zip(case.feeds, shapes, strict=True)), outputs=list(case.expected)
        )

    return load


def assert_right_on_all_kernels(converted, case):
    for kernels in KERNELS:
        found = run_litert(converted, case.feeds, kernels=kernels)
        assert_matches(found, case.expected, case.tolerance)


@each_case
def test_interpreter_matches_tensorflow(load, case):
    assert_matches(load(case).run(case.feeds), case.expected, case.tolerance)


@each_case
def test_inferred_types_admit_the_results(load, case):
    for unknown_axes in (0, 99):
        module, manager = (
            load(case, unknown_axes)._selection.import_module(),
            PassManager(verify_each=True),
        )
        manager.run(module, pipeline.PASSES)
        for name, value in named_outputs(entry_functions(module)[0]).items():
            assert value.tensor_type.admits(case.expected[name].shape)
        if case.converts and not unknown_axes:
            manager.run(module, tflite_pipeline.passes(allow_float32=case.allow_float32))


@each_case
def test_litert_matches_tensorflow(load, case):
    if not case.converts:
        with pytest.raises(tflower.Error, match=r"error\[unsupported-"):
            tflower.convert(load(case), verify=False)
        return
    converted = tflower.convert(load(case), verify=False, allow_float32=case.allow_float32)
    assert_right_on_all_kernels(converted, case)
    if case.builtins is not None:
        assert converted.report["ops"] == Counter(case.builtins.split())


@pytest.mark.parametrize("unknown_axes", [1, 99], ids=["batch", "all"])
@pytest.mark.parametrize("case", [case for case in CASES if case.converts and case.inputs], ids=str)
def test_unknown_sizes_are_right_or_refused(load, case, unknown_axes):
    try:
        converted = tflower.convert(
            load(case, unknown_axes), verify=False, allow_float32=case.allow_float32
        )
    except tflower.Error as refusal:
        assert not case.dynamic, str(refusal)
        assert {x.code for x in refusal.diagnostics if x.severity == "error"} == {"unsupported-op"}
    else:
        assert_right_on_all_kernels(converted, case)


@pytest.mark.parametrize(
    "case",
    [x for x in CASES if str(x) in ("linalg-Cross-floats", "xla_ops-XlaScatter-windows")],
    ids=str,
)
def test_sizes_that_tensorflow_rejects_are_not_held_against_a_file(load, case):
    assert tflower.convert(load(case, 99)).report["verification"]["status"] == "verified"
