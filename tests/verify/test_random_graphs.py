"""Conversion must not change what a graph computes, and verification must not say that it did.

For a longer run, give a range of seeds. `--rewrites` runs the cheaper check, of smooth graphs on
one input each.

python -m tests.verify.test_random_graphs FIRST STOP [--rewrites]
"""

import argparse
import gc
import io
import sys

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import tflower
from tests.support.kept_litert import litert_kept
from tests.support.random_graphs import random_graph
from tests.support.random_programs import random_program
from tflower.api.model import Model
from tflower.backends.tflite import pipeline as tflite_pipeline
from tflower.backends.tflite import writer
from tflower.frontends.mlir import ModuleSource
from tflower.frontends.selection import Selection
from tflower.ir.pass_manager import PassManager
from tflower.ir.text.printer import to_text
from tflower.passes import pipeline
from tflower.runtimes.numpy.session import Session

QUICK_SEEDS, QUICK_PROGRAMS = range(250), [*range(40), 3937, 20694]
TOLERANCE = 5e-4


def assert_agree(found, expected, stage):
    """A result may be small only because large terms cancelled, so the scale is at least 1."""
    for name, wanted in expected.items():
        allowed = TOLERANCE * np.abs(wanted).max(initial=1)
        np.testing.assert_allclose(found[name], wanted, 0, allowed, err_msg=stage, strict=True)


def check(seed):
    module, feeds = random_graph(seed)
    expected = Session(module).run("serving_default", feeds)
    manager, file = PassManager(), io.BytesIO()
    manager.run(module, pipeline.PASSES)
    assert_agree(Session(module).run("serving_default", feeds), expected, "simplified")
    manager.run(module, tflite_pipeline.PASSES)
    writer.write(module, file)
    for kernels in (OpResolverType.AUTO, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES):
        litert = Interpreter(model_content=file.getvalue(), experimental_op_resolver_type=kernels)
        assert_agree(litert.get_signature_runner()(**feeds), expected, f"on LiteRT: {kernels.name}")


@pytest.mark.parametrize("seed", QUICK_SEEDS)
def test_rewrites_keep_the_results(seed):
    print(to_text(random_graph(seed)[0]))
    check(seed)


def check_program(seed):
    """Default verification is the judge. It may miss the only sizes that a graph takes."""
    module, feeds = random_program(seed)
    model = Model(Selection(ModuleSource(module, "the graph")))
    for given in (None, feeds):
        converted = tflower.convert(model, verify_inputs=given)
        assert not [x for x in converted.diagnostics if x.code == "pass-skipped"]
        if (verification := converted.report["verification"])["status"] == "verified":
            assert len(verification["coverage"]["kernels"]) == 2
            return
    raise AssertionError(verification["reason"])


@pytest.fixture(scope="module")
def kept_litert():
    with litert_kept():
        yield


@pytest.mark.parametrize("seed", QUICK_PROGRAMS)
def test_programs_are_verified(kept_litert, seed):
    print(to_text(random_program(seed)[0]))
    check_program(seed)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("first", type=int)
    parser.add_argument("stop", type=int)
    parser.add_argument("--rewrites", action="store_true")
    arguments, failures = parser.parse_args(), 0
    gc.freeze()
    with litert_kept():
        for seed in (seeds := range(arguments.first, arguments.stop)):
            try:
                (check if arguments.rewrites else check_program)(seed)
            except Exception as failure:
                failures += 1
                print(f"seed {seed}: {' '.join(str(failure).split())[:300]}", flush=True)
    print(f"{failures} of {len(seeds)} graphs failed")
    return failures > 0


if __name__ == "__main__":
    sys.exit(main())
