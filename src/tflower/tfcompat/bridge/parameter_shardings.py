"""Finds how each argument and result of a cluster is spread over a replica's cores."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from tflower.analysis.callees import defined_callees
from tflower.dialects.device_names import DeviceName
from tflower.dialects.tf import WHILE
from tflower.ir.core import Block, Op, Value, reachable
from tflower.ir.diagnostics import error
from tflower.ir.named_passes import named_pass
from tflower.ir.op_errors import op_error
from tflower.ir.symbols import argument_attrs, result_attrs, symbol_table
from tflower.ops.core.registry import ELEMENT_WISE
from tflower.passes.resources.accesses import ASSIGN, READ
from tflower.tfcompat.bridge import shardings
from tflower.tfcompat.bridge.hosts import cores_per_replica
from tflower.tfcompat.bridge.markers import (
    ALIASING_OUTPUT,
    PARTITIONED_INPUT,
    PARTITIONED_OUTPUT,
    REPLICATION_INFO,
    USE_SPMD,
    device_of,
)
from tflower.tfcompat.bridge.parameters import beyond_parallel_execute, cluster_calls
from tflower.tfcompat.bridge.shardings import decoded, stated_sharding

_ANNOTATION = "tf.XlaSharding"
_KEEP_LAYOUT = ("tf.Cast", "tf.XlaAllReduce", READ)


class _Found(NamedTuple):
    sharding: str
    partitioned_op: Op | None = None
    """If it is the layout of values outside the cluster, and so is no mere hint."""


@named_pass("tf-tpu-sharding-identification")
def identify_shardings(module: Op) -> None:
    """State the sharding of each argument and result, on a cluster_func and on its function."""
    symbols = symbol_table(module)
    for call, function in cluster_calls(module):
        # A cluster that was formed from metadata has that op's default of one core.
        if not call.pick("num_cores_per_replica", REPLICATION_INFO):
            raise op_error(call, "requires attribute 'num_cores_per_replica'")
        inputs, outputs = function.body.arguments, function.body.terminator.operands
        if (len(call.operands), len(call.results)) != (len(inputs), len(outputs)):
            raise op_error(call, "does not have the operands and results that its function has")
        hints, uses_spmd = _Hints(call, symbols), call.attrs.get(USE_SPMD) is True
        given = [*map(_of_operand, call.operands), *map(_of_result, call.results)]
        hinted = [*map(hints.of_argument, inputs), *map(hints.of_returned, outputs)]
        found = [a or b for a, b in zip(given, hinted, strict=True)]
        chosen = _completed(call, function, found, uses_spmd)
        fits = [_fits(*pair, uses_spmd) for pair in zip(chosen, [*inputs, *outputs], strict=True)]
        if not all(fits):
            call.attrs[USE_SPMD] = False
            chosen = _completed(call, function, given, uses_spmd=False)
        _state(call, function, [x.sharding for x in chosen])


def _of_partitioned(op: Op | None) -> _Found | None:
    stated = stated_sharding(op) if op else None
    return None if stated is None else _Found(stated, op)


def _of_operand(value: Value) -> _Found | None:
    read = value.producer(READ)
    return _of_partitioned((read.operands[0] if read else value).producer(PARTITIONED_INPUT))


def _of_result(value: Value) -> _Found | None:
    if len(users := beyond_parallel_execute(value).users) != 1:
        return None
    if users[0].name == ASSIGN:
        return _of_partitioned(users[0].operands[0].producer(PARTITIONED_INPUT))
    return _of_partitioned(users[0]) if users[0].name == PARTITIONED_OUTPUT else None


class _Hints:
    """The nearest annotation in the computation, beyond ops that keep a tensor's layout."""

    def __init__(self, call: Op, symbols: Mapping[str, Op]) -> None:
        self._call, self._symbols = call, symbols

    def of_argument(self, argument: Value) -> _Found | None:
        users = (user for x in reachable([argument], self._following) for user in x.users)
        return self._first(users, lambda op: op.name == _ANNOTATION)

    def of_returned(self, value: Value) -> _Found | None:
        producers = (x.op for x in reachable([value], self._preceding) if x.op)
        return self._first(producers, lambda op: stated_sharding(op) is not None)

    def _first(self, ops: Iterable[Op], is_annotated: Callable[[Op], bool]) -> _Found | None:
        for op in ops:
            if is_annotated(op):
                return self._annotation(op)
            device = DeviceName.parse(device_of(op))
            if device and device.type == "TPU_REPLICATED_CORE":
                if (core := device.id or 0) >= (count := cores_per_replica(self._call)):
                    raise op_error(op, f"is on core {core}, but a replica has only {count}")
                return _Found(shardings.on_core(core))
        return None

    def _annotation(self, op: Op) -> _Found | None:
        old, new = op.attrs.get(shardings.SHARDING), stated_sharding(op)
        if isinstance(old, str) and new is not None and decoded(old) != decoded(new):
            names = f"{shardings.SHARDING_V2} is not equivalent to {shardings.SHARDING}"
            raise op_error(self._call, f"{names}: {new} vs {old}")
        return None if new is None else _Found(new)

    def _following(self, value: Value) -> Iterable[Value]:
        for user, index in value.uses:
            if user.name == WHILE:
                yield from (block.arguments[index] for block in user.blocks)
            elif body := self._callee_body(user):
                yield from body.arguments[index : index + 1]
            elif user.name in _KEEP_LAYOUT or _has_layout_of(user, value):
                yield from user.results[:1]

    def _preceding(self, value: Value) -> list[Value]:
        if (op := value.op) is None:
            return []
        if body := op.blocks[1] if op.name == WHILE else self._callee_body(op):
            return body.terminator.operands[value.index : value.index + 1]
        return [x for x in op.operands if _has_layout_of(op, x)]

    def _callee_body(self, op: Op) -> Block | None:
        callees = defined_callees(op, self._symbols) if op.info.callee else None
        return callees[0].body if callees else None


def _has_layout_of(op: Op, operand: Value) -> bool:
    """As in TensorFlow, an operand that lacks only axes of unknown size counts as not broadcast."""
    if op.name not in ELEMENT_WISE and op.name != "tf.Identity":
        return False
    if operand.dtype is not (result := op.result).dtype or len(op.operands) == 1:
        return operand.dtype is result.dtype
    if not (operand.has_rank and result.has_rank):
        return False
    given, wanted = ([n for n in x.shape if isinstance(n, int)] for x in (operand, result))
    return given == wanted or operand.tensor_type.admits(result.shape)


def _completed(call: Op, function: Op, found: list[_Found | None], uses_spmd: bool) -> list[_Found]:
    """A variable is written as it is read. The rest is on every core, or else on the first."""
    found = list(found)
    for index, attrs in enumerate(argument_attrs(function)):
        if (result := attrs.get(ALIASING_OUTPUT, -1)) in range(len(call.results)):
            read, written = found[index], found[other := len(call.operands) + result]
            if read and written and not _are_same(read.sharding, written.sharding):
                pair = f"arg#{index} is aliased to retval#{result}"
                raise op_error(call, f"{pair} but their sharding configurations don't match.")
            found[index], found[other] = read or written, written or read
    default = _Found(shardings.ON_EVERY_CORE if uses_spmd else shardings.on_core(0))
    return [x or default for x in found]


def _are_same(a: str, b: str) -> bool:
    return a == b or decoded(a) == decoded(b) is not None


def _fits(found: _Found, value: Value, uses_spmd: bool) -> bool:
    """SPMD has no value that is on one core alone."""
    if (sharding := decoded(found.sharding)) is None:
        return True
    if value.has_rank and (extra := len(sharding.tiles) - value.rank) > 0:
        if found.partitioned_op:
            tensor = f"tensor of type {value.type} (rank={value.rank})"
            message = f"{tensor} sharded in {extra} extra dimension(s)"
            raise error("invalid-ir", message, found.partitioned_op.location)
        return False
    return not (uses_spmd and sharding.kind == shardings.MAXIMAL)


def _state(call: Op, function: Op, chosen: list[str]) -> None:
    count = len(call.operands)
    for side, name, old, new in (
        ("input", "arg_attrs", argument_attrs(function), chosen[:count]),
        ("output", "res_attrs", result_attrs(function), chosen[count:]),
    ):
        call.attrs[f"{side}_sharding_configuration"] = tuple(new)
        if new:
            pairs = zip(old, new, strict=True)
            function.attrs[name] = tuple(attrs | {"mhlo.sharding": x} for attrs, x in pairs)
