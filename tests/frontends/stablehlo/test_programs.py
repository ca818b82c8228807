"""What JAX exports, imported and compared with JAX itself."""

from collections import Counter

import numpy as np
import pytest

import tflower
from tests.support.jax_programs import PROGRAMS
from tests.support.running import assert_matches, run_litert
from tests.support.sampling import sample
from tests.support.xla import run_xla

EXPORTS = [(p, False) for p in PROGRAMS] + [(p, True) for p in PROGRAMS if p.shapes]


def names(value):
    return {True: "symbolic", False: "fixed"}[value] if isinstance(value, bool) else str(value)


def loaded(path, program, symbolic):
    path.write_text(program.exported(symbolic).mlir_module())
    model = tflower.load(path)
    inputs = model._selection.source._main.inputs
    return model, dict(zip(inputs, map(np.asarray, program.inputs), strict=True))


@pytest.mark.parametrize(("program", "symbolic"), EXPORTS, ids=names)
def test_the_interpreter_and_litert_match_jax(tmp_path, program, symbolic):
    model, feeds = loaded(tmp_path / "model.mlir", program, symbolic)
    assert_matches(model.run(feeds), program.expected)
    converted = tflower.convert(model, "tflite", verify=False)
    assert_matches(run_litert(converted, feeds), program.expected)
    if program.builtins and not symbolic:
        assert converted.report["ops"] == Counter(program.builtins.split())
    elif program.builtins and not program.name.startswith("lstm"):
        assert converted.report["ops"].keys() >= set(program.builtins.split())


@pytest.mark.parametrize("program", sample(PROGRAMS, lambda p: {p.name.split("_")[0]}), ids=str)
def test_stablehlo_that_is_written_again_matches_jax(tmp_path, program):
    model, feeds = loaded(tmp_path / "model.mlir", program, bool(program.shapes))
    converted = tflower.convert(model, "stablehlo", verify=False)
    assert_matches(run_xla(converted, feeds), program.expected)
