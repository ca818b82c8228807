"""Each program twice: as TensorFlow 1's Switch and Merge, and as functional If and While."""

import numpy as np

from tests.support.case import Case, floats, ints

X, YES, NO, THREE, ZERO = floats(2, 3), np.bool_(True), np.bool_(False), np.int32(3), np.int32(0)


def in_both_forms(name, build, inputs, forms=("v1", "v2"), **fields):
    def in_form(form):
        def build_in_form(tf, *placeholders):
            v1 = tf.compat.v1
            (v1.disable_control_flow_v2 if form == "v1" else v1.enable_control_flow_v2)()
            try:
                return build(tf, *placeholders)
            finally:
                v1.enable_control_flow_v2()

        return Case(f"{name}-{form}", build_in_form, inputs, **fields)

    return [in_form(form) for form in forms]


def repeat(tf, count, step, *initial, **options):
    """`step` takes the iteration's number and the state, and returns a list."""
    return tf.while_loop(
        lambda i, *_: i < count,
        lambda i, *state: [i + 1, *step(i, *state)],
        [0, *initial],
        **options,
    )[1:]


def branch(tf, x, flag):
    return tf.cond(flag, lambda: (x * 2, x), lambda: (tf.tanh(x), tf.ones([2, 3])))


def nested_branches(tf, x, a, b):
    return tf.cond(a, lambda: tf.cond(b, lambda: x + 1, lambda: x * x) - 3, lambda: -x)


def same_condition_twice(tf, x, flag):
    y = tf.exp(tf.cond(flag, lambda: x + 1, lambda: x - 1))
    return tf.cond(flag, lambda: y * x, lambda: y + x)


def guarded_gather(tf, x, index):
    return tf.cond(index < 2, lambda: tf.gather(x, index), lambda: tf.zeros([3]))


def switch(tf, x, index):
    return tf.switch_case(index, [lambda: x + 1, lambda: x * 3, lambda: -x])


def power(tf, x, count):
    return repeat(tf, count, lambda i, y: [y * x + tf.cast(i, tf.float32)], x)


def nested_loops(tf, x, count):
    def outer(i, y):
        return repeat(tf, i + 1, lambda j, z: [tf.tanh(z + x)], y)

    return repeat(tf, count, outer, x)


def branch_in_loop(tf, x, count):
    return repeat(tf, count, lambda i, y: [tf.cond(i % 2 > 0, lambda: y + x, lambda: y * 0.5)], x)


def loop_in_branch(tf, x, count, flag):
    return tf.cond(flag, lambda: power(tf, x, count)[0], lambda: x)


def swapping(tf, x, y, count):
    return repeat(tf, count, lambda i, a, b, c, d: [b, a, a, tf.ones([2, 3])], x, y, x, y)


def until_small(tf, x):
    return tf.while_loop(lambda y: tf.reduce_max(tf.abs(y)) > 0.1, lambda y: [y / 2], [x])


def growing(tf, x, count):
    shapes = [tf.TensorShape([]), tf.TensorShape([None, 3])]
    step = lambda i, y: [tf.concat([y, x[:1] * tf.cast(i, tf.float32)], 0)]  # noqa: E731
    return repeat(tf, count, step, tf.zeros([0, 3]), shape_invariants=shapes)


def appended(tf, x, count):
    array = tf.TensorArray(tf.float32, 0, dynamic_size=True)
    [array] = repeat(tf, count, lambda i, a: [a.write(i, x * tf.cast(i, tf.float32))], array)
    return array.stack(), array.size()


def ragged_rows(tf, x, count):
    array = tf.TensorArray(tf.float32, count, infer_shape=False)
    [array] = repeat(tf, count, lambda i, a: [a.write(count - 1 - i, x[: (i + 1) % 3])], array)
    return array.concat()


def unlike_lists(tf, x, count):
    """They start from blank lists that look the same."""

    def step(i, rows, totals, pieces):
        return [rows.write(i, x), totals.write(i, tf.reduce_sum(x)), pieces.write(i, x[: i + 1])]

    arrays = [tf.TensorArray(tf.float32, count, infer_shape=False) for _ in range(3)]
    rows, totals, pieces = repeat(tf, count, step, *arrays)
    return rows.stack(), totals.stack(), pieces.concat()


def reads_what_it_wrote(tf, x, count):
    array = tf.TensorArray(tf.float32, count + 1, clear_after_read=False).write(0, x)
    [array] = repeat(tf, count, lambda i, a: [a.write(i + 1, a.read(i) * 2)], array)
    return array.read(count), array.gather([2, 0])


def writes_in_branch(tf, x, count):
    def step(i, array):
        return [tf.cond(i > 0, lambda: array.write(i, x), lambda: array.write(i, -x))]

    return repeat(tf, count, step, tf.TensorArray(tf.float32, count))[0].stack()


def scattered(tf, x):
    array = tf.TensorArray(tf.float32, 3).scatter([2, 0], x).write(1, x[0] * 5)
    with (
        tf.control_dependencies([stacked := array.stack()]),
        tf.control_dependencies([array.close()]),
    ):
        return tf.identity(stacked)


def list_ops(tf, x):
    raw, float32 = tf.raw_ops, {"element_dtype": tf.float32}
    listed = raw.EmptyTensorList(element_shape=-1, max_num_elements=-1, **float32)
    for item in (x, x * 2, x * 3):
        listed = raw.TensorListPushBack(input_handle=listed, tensor=item)
    listed, last = raw.TensorListPopBack(input_handle=listed, element_shape=-1, **float32)
    listed = raw.TensorListResize(input_handle=listed, size=3)
    return last, raw.TensorListStack(input_handle=listed, element_shape=-1, **float32)


def list_scatters(tf, x):
    given = {"tensor": x, "indices": [2, 0], "element_shape": [3]}
    lists = (
        tf.raw_ops.TensorListScatter(**given),
        tf.raw_ops.TensorListScatterV2(**given, num_elements=4),
    )
    stack = {"element_shape": [3], "element_dtype": tf.float32}
    shape = tf.raw_ops.TensorListElementShape(input_handle=lists[0], shape_type=tf.int32)
    return [shape, *(tf.raw_ops.TensorListStack(input_handle=item, **stack) for item in lists)]


def split_and_joined(tf, x):
    array = tf.TensorArray(tf.float32, 2, infer_shape=False).split(x, [1, 3])
    return array.read(1)


def reversed_by_stack(tf, x):
    stack = tf.raw_ops.StackV2(max_size=-1, elem_type=tf.float32)

    def push(i, total):
        return [total + tf.raw_ops.StackPushV2(handle=stack, elem=x[i] + total)]

    def pop(i, total):
        with tf.control_dependencies([total]):
            return [total * 2 + tf.raw_ops.StackPopV2(handle=stack, elem_type=tf.float32)]

    options = {
        "parallel_iterations": 1,
        "shape_invariants": [tf.TensorShape([]), tf.TensorShape(None)],
    }
    [total] = repeat(tf, 2, pop, *repeat(tf, 2, push, x[0], **options), **options)
    with (
        tf.control_dependencies([total]),
        tf.control_dependencies([tf.raw_ops.StackCloseV2(handle=stack)]),
    ):
        return tf.identity(total)


def integer_condition(tf, x, count):
    spec = tf.TensorSpec([2, 3])
    then, otherwise = (
        tf.function(f, autograph=False).get_concrete_function(spec)
        for f in (lambda y: y + 1, lambda y: -y)
    )
    return tf.raw_ops.If(
        cond=count, input=[x], Tout=[tf.float32], then_branch=then, else_branch=otherwise
    )


def counted_down(tf, x, start):
    @tf.function(input_signature=[tf.TensorSpec([], tf.int32), tf.TensorSpec([3], tf.int32)])
    def step(i, total):
        return total * 2 + i

    return tf.raw_ops.For(
        start=start, limit=-2, delta=-2, input=[x], body=step.get_concrete_function()
    )


def branch_gradient(tf, x):
    y = tf.cond(x[0, 0] > 0, lambda: tf.tanh(x) * x, lambda: tf.sin(tf.reduce_sum(x * x, 0)) * x)
    return tf.gradients(y, x)


def map_gradient(tf, x):
    return tf.gradients(tf.map_fn(lambda row: tf.sin(row) * row, x), x)


_CASES = [
    in_both_forms("then", branch, [X, YES]),
    in_both_forms("else", branch, [X, NO]),
    in_both_forms("known", lambda tf, x: branch(tf, x, tf.identity(True))[0], [X], builtins="MUL"),
    in_both_forms("nested_branches", nested_branches, [X, YES, NO], dynamic=True),
    in_both_forms("same_condition_twice", same_condition_twice, [X, NO], dynamic=True),
    in_both_forms("untaken_branch_would_fail", guarded_gather, [X, THREE]),
    in_both_forms("case", switch, [X, np.int32(1)], dynamic=True),
    in_both_forms("case_out_of_range", switch, [X, np.int32(-4)]),
    in_both_forms("loop", power, [X, THREE], dynamic=True),
    in_both_forms("no_iterations", power, [X, ZERO]),
    in_both_forms("one_iteration", lambda tf, x: power(tf, x, 1), [X], builtins="MUL"),
    in_both_forms("nested_loops", nested_loops, [X, THREE], dynamic=True),
    in_both_forms("branch_in_loop", branch_in_loop, [X, THREE], dynamic=True),
    in_both_forms("loop_in_branch", loop_in_branch, [X, THREE, YES]),
    in_both_forms("loop_in_untaken_branch", loop_in_branch, [X, THREE, NO]),
    in_both_forms("swapping", swapping, [X, floats(2, 3, seed=1), THREE]),
    in_both_forms("until_small", until_small, [X], dynamic=True),
    in_both_forms("growing", growing, [X, THREE]),
    in_both_forms(
        "map", lambda tf, x: tf.map_fn(tf.nn.softmax, x), [floats(4, 2, 3)], dynamic=True
    ),
    in_both_forms("map_of_integers", lambda tf, x: tf.map_fn(tf.reduce_sum, x), [ints(4, 2)]),
    in_both_forms(
        "nested_map",
        lambda tf, x: tf.map_fn(lambda y: tf.map_fn(tf.sin, y), x),
        [floats(3, 2, 4)],
        dynamic=True,
    ),
    in_both_forms(
        "scan",
        lambda tf, x: tf.scan(lambda a, b: a * 0.5 + b, x, reverse=True),
        [floats(4, 3)],
        dynamic=True,
    ),
    in_both_forms("appended", appended, [X, THREE], dynamic=True),
    in_both_forms("ragged_rows", ragged_rows, [X, np.int32(4)], dynamic=True),
    in_both_forms("unlike_lists", unlike_lists, [X, THREE]),
    in_both_forms("reads_what_it_wrote", reads_what_it_wrote, [X, THREE]),
    in_both_forms("writes_in_branch", writes_in_branch, [X, THREE]),
    in_both_forms("scattered", scattered, [X]),
    in_both_forms("split", split_and_joined, [floats(4, 2)], converts=False),
    in_both_forms("stack", reversed_by_stack, [X], forms=["v1"]),
    [Case("list_ops", list_ops, [X]), Case("list_scatters", list_scatters, [X])],
    [Case("for", counted_down, [ints(3), THREE])],
    in_both_forms("branch_gradient", branch_gradient, [X], forms=["v2"], dynamic=True),
    in_both_forms("other_branch_gradient", branch_gradient, [-X], forms=["v2"]),
    in_both_forms("map_gradient", map_gradient, [X], forms=["v2"]),
    in_both_forms("map_gradient", map_gradient, [X], forms=["v1"], converts=False),
    [Case("integer_condition", integer_condition, [X, THREE])],
]
CASES = [case for group in _CASES for case in group]
