"""Linear algebra on hard matrices, judged by what must hold of the results."""

import numpy as np
import pytest

import tflower
from tests.support.case import floats
from tests.support.running import assert_matches, run_litert
from tflower.building import Graph, ops
from tflower.ops.core import registry
from tflower.ops.math import spectra


def model_of(build, shape):
    with Graph() as graph:
        results = build(graph.input("x", shape))
        results = results if isinstance(results, list | tuple) else [results]
        return graph.model({f"y{index}": y for index, y in enumerate(results)})


def on_both(build, matrices):
    """Each matrix with its results: from the interpreter, and from one file for every size."""
    model = model_of(build, [None, None])
    converted = tflower.convert(model, verify=False)
    for x in map(np.float32, matrices):
        for found in (model.run({"x": x}), run_litert(converted, {"x": x})):
            yield x.astype(float), *(found[name].astype(float) for name in sorted(found))


def conditioned(rows, columns, condition):
    count = min(rows, columns)
    left, right = (np.linalg.qr(floats(size, count, seed=size))[0] for size in (rows, columns))
    return left * np.geomspace(1, 1 / condition, count) @ right.T


def assert_close(found, wanted):
    np.testing.assert_allclose(found, wanted, 0, 1e-5 * np.abs(wanted).max(initial=0))


def assert_orthonormal(vectors):
    assert_close(vectors.T @ vectors, np.eye(vectors.shape[1]))


HARD = [
    conditioned(24, 19, 1e7), conditioned(7, 20, 1e3), conditioned(9, 9, 1), floats(500, 2),
    floats(12, 2) @ floats(2, 11), np.ones((5, 6)), np.zeros((3, 2)), np.eye(4)[::-1],
    floats(5, 5) * 1e-18, floats(5, 4) * 1e18, floats(1, 1), floats(0, 3), floats(3, 0),
]  # fmt: skip


@pytest.mark.parametrize("is_full", [False, True])
def test_svd(is_full):
    for x, values, left, right in on_both(lambda x: ops.svd(x, full_matrices=is_full), HARD):
        assert_close(values, np.linalg.svd(x, compute_uv=False))
        assert_close(left[:, : len(values)] * values @ right[:, : len(values)].T, x)
        assert_orthonormal(left)
        assert_orthonormal(right)


def test_qr():
    for x, q, r in on_both(ops.qr, HARD):
        assert_close(q @ np.triu(r), x)
        assert_orthonormal(q)


def test_eigenvalues():
    matrices = [*(x.T @ x for x in HARD), np.eye(20, k=1) + np.eye(20, k=-1)]
    for x, values, vectors in on_both(ops.self_adjoint_eig_v2, matrices):
        assert_close(values, np.linalg.eigvalsh(x))
        assert_close(vectors * values @ vectors.T, x)
        assert_orthonormal(vectors)


def test_square_root():
    """TensorFlow's root of the first, which has too few eigenvectors, is not one."""
    product = (floats(9, 4) @ floats(9, 4).T) @ (floats(9, 20) @ floats(9, 20).T)
    others = [[[5, 1, 0], [-1, 3, 1], [0, 0, 4]], product, np.diag([1e8, 1, 0])]
    for x, root in on_both(ops.matrix_square_root, [*others, *(x.T @ x for x in HARD)]):
        assert_close(root @ root, x)
        assert np.linalg.eigvals(root).real.min(initial=0) >= -1e-3 * np.abs(root).max(initial=0)


def test_a_matrix_with_no_real_root_gives_nan():
    for _, root in on_both(
        ops.matrix_square_root, [[[1, 2], [3, -4]], [[1, 2], [2, 1]], np.eye(2, k=1)]
    ):
        assert not np.isfinite(root).any()


def test_an_inverse_leaves_a_small_residual():
    tiny_pivot = [[1e-20, 1], [1, 1]]
    for x, inverse in on_both(ops.matrix_inverse, [conditioned(30, 30, 1e5), tiny_pivot]):
        assert np.abs(x @ inverse - np.eye(len(x))).max() < 1e-6 * np.linalg.cond(x)


SIGNED = {
    "svd": lambda x: ops.svd(x, full_matrices=True),
    "eigen": lambda x: ops.self_adjoint_eig_v2(ops.mat_mul(x, x, transpose_a=True)),
}


@pytest.mark.parametrize("name", SIGNED)
def test_the_signs_are_the_interpreters(name):
    """The second matrix has vectors whose largest entries are equal and opposite."""
    model = model_of(SIGNED[name], [None, None])
    converted = tflower.convert(model, verify=False)
    for x in (floats(6, 3), np.float32([[2, 1], [1, 2]])):
        assert_matches(run_litert(converted, {"x": x}), model.run({"x": x}))


def test_verification_accepts_arbitrary_vectors():
    model = model_of(SIGNED["svd"], [4, 3])
    feeds = [{"x": floats(4, 3)}, {"x": np.ones((4, 3), np.float32)}]
    assert (
        tflower.convert(model, verify_inputs=feeds).report["verification"]["status"] == "verified"
    )


def test_verification_finds_vectors_that_have_not_settled(monkeypatch):
    monkeypatch.setattr(spectra, "_MOST_SWEEPS", 2)
    with pytest.raises(tflower.Error, match="mismatch"):
        tflower.convert(model_of(SIGNED["svd"], [9, 8]))


def test_verification_makes_up_no_matrix_that_takes_minutes(monkeypatch):
    sizes, evaluate = [], registry.EVALUATIONS["tf.Svd"]

    def watched(x, *, compute_uv, full_matrices):
        sizes.append(len(x))
        return evaluate(x, compute_uv=compute_uv, full_matrices=full_matrices)

    monkeypatch.setitem(registry.EVALUATIONS, "tf.Svd", watched)
    model = model_of(lambda x: ops.svd(ops.mat_mul(x, x, transpose_b=True))[0], [None, 3])
    assert tflower.convert(model).report["verification"]["status"] == "verified"
    assert 3 < max(sizes) < 200
