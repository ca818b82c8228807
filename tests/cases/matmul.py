from tests.case import Case, const, floats, op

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
]
