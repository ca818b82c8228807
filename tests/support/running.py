"""What several test files need."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

KERNELS = {
    "xnnpack": OpResolverType.AUTO,
    "plain": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
}


def run_litert(converted, feeds, signature="serving_default", kernels="xnnpack"):
    """In this process, which is much quicker than the product's own child process."""
    interpreter = Interpreter(
        model_content=bytes(converted), experimental_op_resolver_type=KERNELS[kernels]
    )
    return interpreter.get_signature_runner(signature)(**feeds)


def assert_matches(found, expected, tolerance=2e-5):
    """Both are dicts of arrays. Floats may differ by `tolerance` of the largest magnitude."""
    assert set(found) == set(expected)
    for name, wanted in expected.items():
        got = np.asarray(found[name])
        if wanted.dtype.kind in "SO":
            got, wanted = got.astype("S"), wanted.astype("S")
        elif got.dtype.name != "bfloat16":
            assert got.dtype == wanted.dtype, name
        assert got.shape == wanted.shape, name
        if wanted.dtype.kind in "fc":
            scale = float(np.abs(wanted[np.isfinite(wanted)]).max(initial=0))
            np.testing.assert_allclose(
                got.astype(wanted.dtype), wanted, 0, tolerance * scale + 1e-30, err_msg=name
            )
        else:
            np.testing.assert_array_equal(got, wanted, err_msg=name)
