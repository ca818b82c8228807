"""How replicas run beside each other, and the ops at which they meet."""

from __future__ import annotations

import contextvars
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tflower.ir.core import Op
from tflower.ir.types import Array
from tflower.ops.core.registry import Scope, nested_kernel
from tflower.ops.xla.turns import Mail, in_turns

_MOST_REPLICAS = 1024
"""Each takes a thread."""
_Kernel = Callable[..., list[Array]]
_COMBINERS: dict[str, Any] = {
    "Add": np.add, "Mean": np.add, "Mul": np.multiply, "Min": np.minimum, "Max": np.maximum,
}  # fmt: skip


class _Replica(NamedTuple):
    number: int
    everyone: range
    mail: Mail


_REPLICA: contextvars.ContextVar[_Replica] = contextvars.ContextVar("replica")


def run_replicas(count: int, work: Callable[[int], Any]) -> list[Any]:
    if count > _MOST_REPLICAS:
        raise ValueError(f"at most {_MOST_REPLICAS} replicas can run")
    everyone, mail = range(count), Mail()

    def run(number: int) -> Any:
        _REPLICA.set(_Replica(number, everyone, mail))
        return work(number)

    return in_turns([functools.partial(run, number) for number in everyone])


def _among_replicas(kernel: _Kernel) -> _Kernel | None:
    """A replica's ops are compiled when it first runs. Anywhere else, the op is refused."""
    return kernel if _REPLICA.get(None) else None


@nested_kernel("tf.XlaReplicaId")
def replica_id(op: Op, scope: Scope) -> _Kernel | None:
    return _among_replicas(lambda: [np.array(_REPLICA.get().number, np.int32)])


def _gathered(op: Op, x: Array, groups: Array) -> Sequence[Array]:
    """What each replica of this one's group has. No groups mean one of all."""
    own, everyone, mail = _REPLICA.get()
    if groups.size and (groups.ndim != 2 or sorted(groups.flat) != list(everyone)):
        raise ValueError("its groups must name each replica once")
    group = next((row for row in groups.tolist() if own in row), everyone)
    for other in group:
        mail.send((op, own, other), [x])
    return [mail.receive((op, i, own), f"replica {i} never gets to this op")[0] for i in group]


@nested_kernel("tf.CrossReplicaSum", "tf.XlaAllReduce")
def all_reduce(op: Op, scope: Scope) -> _Kernel | None:
    def run(x: Array, groups: Array) -> list[Array]:
        if (how := op.attrs.get("reduce_op", "Add")) not in _COMBINERS:
            raise ValueError(f"'{how}' is not a reduction")
        total = functools.reduce(_COMBINERS[how], terms := _gathered(op, x, groups))
        return [np.asarray(total / len(terms) if how == "Mean" else total).astype(x.dtype)]

    return _among_replicas(run)
