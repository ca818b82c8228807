import numpy as np

from tests.support.case import floats
from tests.support.text import RunOnly


def weighted_sum(tf, dataset):
    """It depends on the elements' order."""

    def step(total, element):
        parts = (tf.cast(tf.reduce_sum(x), tf.float32) for x in tf.nest.flatten(element))
        return total * 0.5 + sum(parts)

    return dataset.reduce(0.0, step)


def ranges(tf, n):
    numbers = tf.data.Dataset.range(n, -3, -2)
    forms = (numbers, numbers.batch(2), numbers.batch(2, drop_remainder=True), numbers.take(3))
    return [weighted_sum(tf, dataset) for dataset in forms]


def slices(tf, x, y):
    return weighted_sum(tf, tf.data.Dataset.from_tensor_slices((x, y)).batch(3).prefetch(1))


def iterate(tf, n):
    layout = {"output_types": [tf.int64], "output_shapes": [[None]]}
    raw, numbers = tf.raw_ops, tf.data.Dataset.range(n)._variant_tensor
    batches = raw.BatchDatasetV2(
        input_dataset=numbers, batch_size=2, drop_remainder=False, **layout
    )
    batches = raw.OptionsDataset(input_dataset=batches, serialized_options="", **layout)
    iterator = raw.AnonymousIteratorV3(**layout)
    dataset = raw.FinalizeDataset(input_dataset=batches, **layout)
    with tf.control_dependencies([raw.MakeIterator(dataset=dataset, iterator=iterator)]):
        first = raw.IteratorGetNext(iterator=iterator, **layout)
    with tf.control_dependencies(first):
        second = raw.IteratorGetNextAsOptional(iterator=iterator, **layout)
    with tf.control_dependencies([second]):
        third = raw.IteratorGetNextAsOptional(iterator=iterator, **layout)
    optionals = (second, third, raw.OptionalNone(), raw.OptionalFromValue(components=first))
    present = [raw.OptionalHasValue(optional=optional) for optional in optionals]
    return [first, raw.OptionalGetValue(optional=second, **layout), present]


CASES = [
    RunOnly("ranges", ranges, [np.int64(6)]),
    RunOnly("empty_ranges", ranges, [np.int64(-5)]),
    RunOnly("slices", slices, [floats(7, 2), floats(7)]),
    RunOnly("iterate", iterate, [np.int64(3)]),
]
