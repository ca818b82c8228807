"""Rewrites must not change what a graph computes. For a longer run, give a range of seeds:

python -m tests.verify.test_random_graphs FIRST STOP
"""

import io
import sys

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from tests.support.random_graphs import random_graph
from tflower.backends.tflite import pipeline as tflite_pipeline
from tflower.backends.tflite import writer
from tflower.ir.pass_manager import PassManager
from tflower.ir.text.printer import to_text
from tflower.passes import pipeline
from tflower.runtimes.numpy.session import Session

QUICK_SEEDS = range(250)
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


def main(first, stop):
    failures = 0
    for seed in range(first, stop):
        try:
            check(seed)
        except Exception as failure:
            failures += 1
            print(f"seed {seed}: {' '.join(str(failure).split())[:300]}", flush=True)
    print(f"{failures} of {stop - first} graphs failed")
    return failures > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
