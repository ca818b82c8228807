"""Sets of ops, written as their bare names."""


def tf_ops(names: str) -> frozenset[str]:
    return frozenset(f"tf.{name}" for name in names.split())


def tfl_ops(names: str) -> frozenset[str]:
    return frozenset(f"tfl.{name}" for name in names.split())
