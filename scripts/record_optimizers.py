"""Builds tests/fixtures/optimizers.tar.xz: every op that updates a variable. Needs TensorFlow.

python scripts/record_optimizers.py

The calls are recorded as in record_stateful.py.
"""

from pathlib import Path

import numpy as np
import tensorflow as tf
from record_fixtures import packed_as
from record_stateful import save_tf2, signature
from tensorflow.python.framework import op_def_registry

RANDOM = np.random.RandomState(0)
SETTINGS = {
    "lr": 0.3, "alpha": 0.4, "l1": 0.6, "l2": 0.2, "l2_shrinkage": 0.1, "lr_power": -0.7,
    "momentum": 0.8, "rho": 0.7, "epsilon": 0.05, "beta": 0.6, "beta1": 0.9, "beta2": 0.75,
    "beta1_power": 0.81, "beta2_power": 0.56, "sign_decay": 0.5, "logbase": 0.7, "global_step": 3,
}  # fmt: skip
MAY_BE_NEGATIVE = ("var", "m", "mg", "mom", "linear", "gradient_accumulator")


def variable(model, low=-0.9):
    model.held.append(tf.Variable(RANDOM.uniform(low, 1, (4, 2)).astype(np.float32)))
    return model.held[-1]


def steps(model, prefix):
    """For each op, with each of its switches both ways: its name, arguments and variables."""
    for name in (name for name in dir(tf.raw_ops) if name.startswith(prefix)):
        definition = op_def_registry.get(name)
        inputs = definition.input_arg
        switches = [x for x in definition.attr if x.type == "bool" and x.name != "use_locking"]
        for options in [{}, *({x.name: not x.default_value.b} for x in switches)]:
            slots = {
                arg.name: variable(model, -0.9 if arg.name in MAY_BE_NEGATIVE else 0.9)
                for arg in inputs
                if arg.type == tf.resource.as_datatype_enum
            }
            yield "_".join([name, *options]), name, [arg.name for arg in inputs], options, slots


def optimizers(model, prefix, rows=None):
    cases = list(steps(model, prefix))

    @signature(4, 2)
    def apply(x):
        fed = {"grad": x, "delta": x}
        if rows is not None:
            fed = {"indices": rows(x), "grad": x[:3]}
        results = {}
        for key, name, inputs, options, slots in cases:
            known = SETTINGS | fed | {slot: held.handle for slot, held in slots.items()}
            arguments = {arg: known[arg] for arg in inputs}
            getattr(tf.raw_ops, name)(**arguments, **options)
            results[key] = tf.stack([held.read_value() for held in slots.values()])
        return results

    return apply


def scatters(model):
    by_rows = [(f"ResourceScatter{kind}", variable(model)) for kind in ("Max", "Min", "Mul", "Div")]
    by_places = [(f"ResourceScatterNd{kind}", variable(model)) for kind in ("Max", "Min")]
    sliced = variable(model)

    @signature(4, 2)
    def apply(x):
        for name, held in by_rows:
            scatter = getattr(tf.raw_ops, name)
            scatter(resource=held.handle, indices=[2, 0, 2], updates=x[:3])
            scatter(resource=held.handle, indices=[1], updates=x[3, 0])
        for name, held in by_places:
            getattr(tf.raw_ops, name)(ref=held.handle, indices=[[1, 0], [1, 0]], updates=x[0])
        sliced[::2, 1].assign(x[1])
        return {name: held + 0 for name, held in [*by_rows, *by_places, ("slice", sliced)]}

    return apply


def build(path):
    model = tf.Module()
    model.held = []
    repeated = tf.constant([3, 0, 3, 1])
    signatures = {
        "dense": optimizers(model, "ResourceApply"),
        "sparse": optimizers(
            model,
            "ResourceSparseApply",
            lambda x: tf.unique(repeated - tf.cast(x[0, 0] > 9, tf.int32)).y,
        ),
        "repeated": optimizers(model, "ResourceSparseApply", lambda x: [2, 0, 2]),
        "scatter": scatters(model),
    }
    feeds = [{"x": RANDOM.uniform(-2, 2, (4, 2)).astype(np.float32)} for _ in range(2)]
    save_tf2(path, model, signatures, [(key, feed) for key in signatures for feed in feeds])


def main():
    with packed_as("optimizers"):
        build(Path("optimizers"))


if __name__ == "__main__":
    main()
