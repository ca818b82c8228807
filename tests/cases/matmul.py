import numpy as np

from tests.support.case import Case, const, floats, ints, op


def batched(name, a, b, **attrs):
    return op("BatchMatMulV2", name, a, b, dynamic=True, **attrs)


def einsum(equation, *shapes):
    operands = [floats(*shape, seed=seed) for seed, shape in enumerate(shapes)]
    return op("Einsum", equation, operands, equation=equation, dynamic=True)


CASES = [
    op("MatMul", "plain", floats(2, 3), floats(3, 4), builtins="BATCH_MATMUL", dynamic=True),
    op("MatMul", "weights", floats(2, 3), const(floats(3, 4)), builtins="FULLY_CONNECTED"),
    op("MatMul", "flip_a", floats(3, 2), const(floats(3, 4)), transpose_a=True, dynamic=True),
    op("MatMul", "empty_inner", floats(2, 0), const(floats(0, 4))),
    Case(
        "tensordot",
        lambda tf, x: tf.nn.relu(tf.tensordot(x, floats(4, 5), 1) + floats(5)),
        [floats(2, 3, 4)],
        shapes=[[None, None, 4]],
        builtins="FULLY_CONNECTED",
    ),
    op("MatMul", "flip_both", floats(3, 2), floats(4, 3), transpose_a=True, transpose_b=True),
    op("MatMul", "weights_first", const(floats(2, 3)), floats(3, 4), dynamic=True),
    op("MatMul", "no_rows", floats(0, 3), const(floats(3, 4))),
    op("MatMul", "integers", ints(2, 3) * 3001, ints(4, 3) * 4001, transpose_b=True, dynamic=True),
    op("MatMul", "longs", ints(2, 3, dtype=np.int64) << 40, const(ints(3, 4, dtype=np.int64))),
    op("SparseMatMul", "plain", floats(2, 3), floats(3, 4), a_is_sparse=True),
    op("BatchMatMul", "plain", floats(2, 2, 3), floats(2, 3, 4), builtins="BATCH_MATMUL"),
    op(
        "BatchMatMulV3",
        "widening",
        ints(2, 2, 3, low=-128, high=128, dtype=np.int8),
        ints(3, 4, low=-128, high=128, dtype=np.int8),
        Tout=np.int32,
    ),
    batched("broadcast", floats(2, 1, 2, 3), floats(3, 3, 4)),
    batched("flipped", floats(2, 3, 2), floats(2, 4, 3), adj_x=True, adj_y=True),
    batched("weights", floats(2, 5, 3), const(floats(1, 3, 4)), builtins="FULLY_CONNECTED"),
    batched("weights_add_axes", floats(5, 3), const(floats(1, 1, 3, 4))),
    batched("weights_for_each", floats(2, 5, 3), const(floats(2, 3, 4))),
    batched("integers", ints(2, 3, 2), ints(1, 3, 4), adj_x=True),
    batched("six_axes", floats(2, 1, 3, 2, 2, 3), floats(2, 1, 2, 4, 3), adj_y=True),
    batched("seven_axes", floats(2, 1, 2, 1, 2, 2, 3), floats(3, 4)),
    batched("seven_axes_weights", floats(2, 1, 2, 1, 2, 2, 3), const(floats(3, 4))),
    Case(
        "transposed_keys",
        lambda tf, a, b: a @ tf.transpose(b, [0, 2, 1]),
        [floats(2, 5, 3), floats(2, 4, 3)],
        builtins="BATCH_MATMUL",
    ),
    einsum("ij,jk->ki", (2, 3), (3, 4)),
    einsum("aecd,abcd->acbe", (2, 3, 2, 4), (2, 5, 2, 4)),
    einsum("abcd,cde->abe", (2, 3, 2, 4), (2, 4, 5)),
    einsum("...ij,...jk->...ik", (2, 1, 2, 3), (4, 3, 2)),
    einsum("i,j->ij", (3,), (4,)),
    einsum("i,i->", (3,), (3,)),
    einsum("ij,ij->ij", (2, 3), (2, 3)),
    einsum("ij,kl->ik", (2, 3), (4, 2)),
    einsum(",i->i", (), (3,)),
    einsum("ijk->ki", (2, 3, 4)),
    einsum("ii->", (3, 3)),
    einsum("iji->ji", (3, 2, 3)),
    einsum("iii->i", (3, 3, 3)),
    einsum("ij->iji", (3, 2)),
    einsum("iij,kjk->kik", (2, 2, 3), (4, 3, 4)),
]
