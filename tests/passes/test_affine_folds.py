"""No target may fold away an addend that rounds, or scale weights out of the normal range."""

import numpy as np
import pytest

import tflower
from tests.support.case import cases_of
from tests.support.running import assert_matches, run_litert
from tests.support.xla import run_xla

each_case = pytest.mark.parametrize("case", cases_of("affine"), ids=str)


@pytest.fixture
def model(case, tmp_path):
    (tmp_path / "graph.pb").write_bytes(case.graph)
    return tflower.load(tmp_path / "graph.pb", outputs=list(case.expected))


@each_case
@pytest.mark.parametrize("kernels", ["xnnpack", "plain"])
def test_litert(case, model, kernels):
    found = run_litert(tflower.convert(model, verify=False), case.feeds, kernels=kernels)
    assert_matches(found, case.expected, case.tolerance)


@each_case
def test_xla(case, model):
    converted = tflower.convert(model, "stablehlo", verify=False)
    assert_matches(run_xla(converted, case.feeds), case.expected, case.tolerance)
    assert_matches(model.run(case.feeds, backend="xla"), case.expected, case.tolerance)


@each_case
@pytest.mark.parametrize(("target", "name"), [("graphdef", "out.pb"), ("saved-model", "out")])
def test_written_graphs(case, model, target, name, tmp_path):
    """TensorFlow flushes denormal numbers, and the interpreter does not."""
    tflower.convert(model, target, output=tmp_path / name, verify=False)
    written = tflower.load(tmp_path / name, outputs=list(case.expected))
    assert_matches(written.run(case.feeds), case.expected, case.tolerance)
    constants = [
        op.result.array()
        for op in written._selection.import_module().walk()
        if op.name == "tf.Const"
    ]
    for x in (x for x in constants if x.dtype == np.float32 and "dead" not in case.name):
        assert (np.abs(x[x != 0]) >= np.finfo(np.float32).tiny).all()
