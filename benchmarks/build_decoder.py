"""Saves a small transformer decoder, with random weights, as two SavedModels. Needs TensorFlow.

python benchmarks/build_decoder.py build/decoder

`logits` reads a text of a fixed length. `generate` continues a prompt greedily, in a loop that
appends each step's keys and values to a cache.
"""

import sys

import tensorflow as tf

LAYERS, HEADS, WIDTH, VOCABULARY = 4, 4, 256, 8000
TEXT, PROMPT, NEW_TOKENS = 64, 16, 48


def weights(*shape):
    return tf.Variable(tf.random.normal(shape, stddev=0.06))


def normalized(x):
    mean, variance = tf.nn.moments(x, -1, keepdims=True)
    return (x - mean) * tf.math.rsqrt(variance + 1e-5)


class Layer(tf.Module):
    def __init__(self):
        self.attending = [weights(WIDTH, WIDTH) for _ in range(3)]
        self.mixing = weights(WIDTH, WIDTH)
        self.up, self.down = weights(WIDTH, 4 * WIDTH), weights(4 * WIDTH, WIDTH)

    def __call__(self, x, past, mask):
        y, length = normalized(x), x.shape[1]
        q, k, v = (
            tf.transpose(tf.reshape(y @ w, [1, length, HEADS, -1]), [0, 2, 1, 3])
            for w in self.attending
        )
        if past:
            k, v = tf.concat([past[0], k], 2), tf.concat([past[1], v], 2)
        scores = tf.matmul(q, k, transpose_b=True) / (WIDTH / HEADS) ** 0.5
        y = tf.nn.softmax(scores if past else scores + mask) @ v
        x += tf.reshape(tf.transpose(y, [0, 2, 1, 3]), x.shape) @ self.mixing
        return x + tf.nn.gelu(normalized(x) @ self.up, approximate=True) @ self.down, [k, v]


class Decoder(tf.Module):
    def __init__(self):
        self.tokens, self.positions = weights(VOCABULARY, WIDTH), weights(TEXT, WIDTH)
        self.layers = [Layer() for _ in range(LAYERS)]

    def __call__(self, ids, start=0, cache=(None,) * LAYERS):
        steps = tf.range(ids.shape[1])
        x = tf.gather(self.tokens, ids) + tf.gather(self.positions, start + steps)
        mask, longer = tf.where(steps[:, None] < steps, -1e4, 0), []
        for layer, past in zip(self.layers, cache, strict=True):
            x, present = layer(x, past, mask)
            longer.append(present)
        return tf.matmul(normalized(x), self.tokens, transpose_b=True), longer

    def logits(self, ids):
        return {"logits": self(ids)[0]}

    def generate(self, ids):
        def extended(place, text, logits, cache):
            token = tf.argmax(logits[:, -1:], -1, tf.int32)
            return [place, tf.concat([text, token], 1), token, cache]

        def step(place, text, token, cache):
            return extended(place + 1, text, *self(token, place, cache))

        growing = [[tf.TensorShape([1, HEADS, None, WIDTH // HEADS])] * 2] * LAYERS
        _, text, _, _ = tf.while_loop(
            lambda place, *_: place < PROMPT + NEW_TOKENS - 1,
            step,
            extended(PROMPT, ids, *self(ids)),
            [tf.TensorShape([]), tf.TensorShape([1, None]), tf.TensorShape([1, 1]), growing],
        )
        return {"tokens": text[:, PROMPT:]}


if __name__ == "__main__":
    tf.random.set_seed(0)
    decoder = Decoder()
    for method, length in ((decoder.logits, TEXT), (decoder.generate, PROMPT)):
        function = tf.function(method, [tf.TensorSpec([1, length], tf.int32, "ids")])
        tf.saved_model.save(decoder, f"{sys.argv[1]}/{method.__name__}", signatures=function)
