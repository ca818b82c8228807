"""Each case is fed nothing on the axes that it leaves unknown. test_empty.py also fills them."""

from tests.support.case import Case, floats


def empty(name, build, *shapes, **fields):
    """A size is a number, 0 if it is unknown and fed as 0, or None if unknown and fed as 2."""
    inputs = [
        floats(*(2 if size is None else size for size in shape), seed=seed)
        for seed, shape in enumerate(shapes)
    ]
    return Case(
        name, build, inputs, shapes=[[size or None for size in s] for s in shapes], **fields
    )


def kept(tf, x):
    """The same rows, but it is the data that say how many."""
    return tf.boolean_mask(x, tf.reduce_sum(x, list(range(1, x.shape.rank))) > -999)


def attend(tf, queries, keys, values):
    return tf.nn.softmax(tf.matmul(queries, keys, transpose_b=True) * 0.5) @ values


def attention_layers(tf, x):
    batch, steps = tf.shape(x)[0], tf.shape(x)[1]
    is_earlier = tf.range(steps)[:, None] >= tf.range(steps)
    for layer in range(3):
        parts = (x @ floats(4, 4, seed=3 * layer + part) for part in range(3))
        q, k, v = (tf.transpose(tf.reshape(y, [batch, steps, 2, 2]), [0, 2, 1, 3]) for y in parts)
        scores = tf.where(is_earlier, tf.matmul(q, k, transpose_b=True) * 0.1, -1e9)
        x += tf.reshape(tf.transpose(tf.nn.softmax(scores) @ v, [0, 2, 1, 3]), [batch, steps, 4])
    return x


def decode(tf, x, cache):
    keys, values = (tf.concat([past, x], 1) for past in tf.unstack(cache))
    return attend(tf, x, keys, values), tf.stack([keys, values])


def decode_beside_cache(tf, x, cache):
    for layer in range(8):
        keys = cache * (layer + 1)
        x = tf.tanh(attend(tf, x, keys, keys) + x)
    return tf.concat([cache, x], 0)


def masked_rnn(tf, x):
    def step(state, row):
        is_present = tf.reduce_any(tf.not_equal(row, 0), -1, keepdims=True)
        return tf.where(is_present, tf.tanh(row @ floats(3, 2) + state @ floats(2, 2)), state)

    rows = tf.reverse(tf.transpose(x, [1, 0, 2]), [0])
    return tf.scan(step, rows, tf.zeros([tf.shape(x)[0], 2]))


def collect(tf, x, **options):
    count = tf.shape(x)[0]
    array = tf.TensorArray(tf.float32, element_shape=[3], **({"size": count} | options))
    write = lambda i, array: (i + 1, array.write(i, x[i] * 2))  # noqa: E731
    return tf.while_loop(lambda i, _: i < count, write, (0, array))[1].stack()


def joined_rows(tf, x):
    x = kept(tf, x)
    array = tf.TensorArray(tf.float32, 2, infer_shape=False)
    write = lambda i, array: (i + 1, array.write(i, x[: i + 1]))  # noqa: E731
    return tf.while_loop(lambda i, _: i < 2, write, (0, array))[1].concat()


def remove_greatest(tf, x):
    def step(rest, total):
        best = rest[tf.argmax(rest)]
        return tf.boolean_mask(rest, rest < best), total / 2 + best

    shapes = tf.TensorShape([None]), tf.TensorShape([])
    return tf.while_loop(lambda rest, _: tf.size(rest) > 0, step, (x, 0.0), shapes)[1]


def unless_empty(name, build):
    def guarded(tf, x):
        x = kept(tf, x)
        return tf.cond(tf.shape(x)[0] > 0, lambda: build(tf, x), lambda: tf.zeros([3]))

    return empty(f"skipped_{name}", guarded, [0, 3])


def convolve(tf, x, seed=0):
    return tf.nn.relu(tf.nn.conv2d(x, floats(3, 3, 3, 3, seed=seed), 1, "SAME"))


def segment(tf, x):
    small = convolve(tf, tf.nn.max_pool2d(convolve(tf, x), 2, 2, "SAME"), 1)
    return tf.concat([x, tf.compat.v1.image.resize_bilinear(small, [4, 4])], 3)


def causal(tf, x):
    x = x @ floats(3, 3)
    for seed in range(2):
        x += tf.nn.conv1d(
            tf.pad(x, [[0, 0], [2, 0], [0, 0]]), floats(3, 3, 3, seed=seed), 1, "VALID"
        )
    return x


def pooled_sequences(tf, x):
    return tf.reduce_sum(tf.nn.conv1d(x, floats(3, 3, 2), 1, "SAME"), 1)


def frames(tf, x):
    return tf.reshape(convolve(tf, tf.reshape(x, [-1, 4, 4, 3])), tf.shape(x))


def fake_quantized(tf, x):
    rounded = lambda x: tf.quantization.fake_quant_with_min_max_args(x, -6, 6)  # noqa: E731
    return rounded(tf.nn.max_pool2d(rounded(x), 2, 2, "SAME"))


def last_words(tf, x):
    """The indices would be -1 for a row of zeros."""
    ids = tf.reduce_sum(tf.cast(tf.not_equal(x, 0), tf.int32), 1) - 1
    words = tf.gather(floats(3, 4), ids)
    return tf.matmul(words, words, transpose_b=True)


def lengths(tf, x):
    return tf.reduce_sum(tf.cast(x[:, :, 0] > 0, tf.int32), 1)


CASES = [
    empty("unstack_pair", lambda tf, x: tf.unstack(x), [2, 0, 4], builtins="GATHER GATHER"),
    empty(
        "unstack_steps", lambda tf, x: tf.unstack(x, axis=1), [0, 5, 2], builtins="RESHAPE SPLIT"
    ),
    empty("unstack_columns", lambda tf, x: tf.unstack(x, axis=1), [0, 4]),
    empty("reverse", lambda tf, x: tf.reverse(x > 0, [0]), [3, 0, 1]),
    empty("reverse_sequence", lambda tf, x: tf.reverse_sequence(x, lengths(tf, x), 1), [0, 3, 2]),
    empty("mirror_pad", lambda tf, x: tf.pad(x, [[0, 0], [1, 1]], "SYMMETRIC"), [0, 3]),
    empty("unique_rows", lambda tf, x: tf.raw_ops.UniqueV2(x=x, axis=[0]), [0, 2]),
    empty("last_words", last_words, [0, 3]),
    empty("softmax", lambda tf, x: tf.nn.softmax(x), [None, 0]),
    empty("softmax_of_kept", lambda tf, x: tf.nn.softmax(kept(tf, x)), [0]),
    empty("softmax_of_no_rows", lambda tf, x: tf.nn.softmax(x), [0, 3], builtins="SOFTMAX"),
    empty("log_softmax", lambda tf, x: tf.nn.log_softmax(x), [2, 0]),
    empty("product_of_no_rows", lambda tf, a, b: a @ b, [0, 3], [3, None]),
    empty("product_over_nothing", lambda tf, a, b: a @ b + 1, [2, 0], [0, 3]),
    empty("no_products", lambda tf, a, b: a @ b, [0, 2, 3], [0, 3, 2], builtins="BATCH_MATMUL"),
    empty("no_products_with_one", lambda tf, a, b: a @ b, [0, 2, 3], [3, 2]),
    empty("similarities", lambda tf, x: kept(tf, x) @ tf.transpose(kept(tf, x)), [0, 3]),
    empty("extremes", lambda tf, x: [tf.reduce_max(x, 0), tf.reduce_min(kept(tf, x))], [0, 3]),
    empty("totals", lambda tf, x: [tf.reduce_sum(x, 0), tf.reduce_mean(x, 0)], [0, 3]),
    empty("no_memory", lambda tf, q, x: attend(tf, q, x, x) + q, [None, 1, 4], [None, 0, 4]),
    empty("attention_on_no_steps", attention_layers, [None, 0, 4], tolerance=1e-4),
    empty("attention_on_no_batch", attention_layers, [0, None, 4], tolerance=1e-4),
    empty("pooled", lambda tf, x: tf.reduce_sum(attend(tf, x, x, x), 1) + 1, [None, 0, 4]),
    empty("first_step", decode, [None, 1, 4], [2, None, 0, 4]),
    empty("first_step_of_many_layers", decode_beside_cache, [1, 4], [0, 4], tolerance=1e-4),
    empty("no_new_steps", decode, [1, 0, 4], [2, 1, None, 4]),
    empty("map", lambda tf, x: tf.map_fn(lambda row: row * row[0], kept(tf, x)), [0, 3]),
    empty(
        "nested_map",
        lambda tf, x: tf.map_fn(lambda y: tf.map_fn(tf.sin, y), kept(tf, x)),
        [None, 0],
    ),
    empty("rnn_on_no_batch", masked_rnn, [0, None, 3]),
    empty("collect", collect, [0, 3]),
    empty("append", lambda tf, x: collect(tf, x, size=0, dynamic_size=True), [0, 3]),
    empty("joined_rows", joined_rows, [None, 0]),
    empty("remove_greatest", remove_greatest, [0]),
    unless_empty("best", lambda tf, x: x[tf.argmax(x[:, 0])]),
    unless_empty("head", lambda tf, x: tf.reshape(x[:1], [3])),
    unless_empty("mirror", lambda tf, x: tf.pad(x, [[1, 1], [0, 0]], "SYMMETRIC")[0]),
    empty("convolution", convolve, [0, 4, 4, 3]),
    empty("segmentation", segment, [0, 4, 4, 3]),
    empty("images_of_any_size", convolve, [0, None, None, 3]),
    empty("frames", frames, [None, 0, 4, 4, 3]),
    empty("fake_quantized", fake_quantized, [0, 4, 4, 3]),
    empty("space_to_depth", lambda tf, x: tf.nn.space_to_depth(x, 2), [0, 4, 4, 3]),
    empty("conv1d", lambda tf, x: tf.nn.conv1d(x, floats(3, 3, 2), 2, "SAME"), [None, 0, 3]),
    empty("pooled_sequences", pooled_sequences, [0, None, 3]),
    empty("causal", causal, [None, 0, 3]),
    empty("top_k", lambda tf, x: tf.math.top_k(x, 2), [0, 4]),
    empty("columns", lambda tf, x: x[:, 1:3], [0, 4]),
    empty("positions", lambda tf, x: tf.range(tf.shape(x)[0]), [0]),
    empty("regrouped", lambda tf, x: tf.reshape(x, [*tf.unstack(tf.shape(x)), 1, 1]), [None, 0]),
]
