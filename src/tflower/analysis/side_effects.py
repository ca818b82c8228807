"""What each op reads and writes, and so which ops of a block must keep their order."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from tflower.analysis.callees import callee_names, defined_callees
from tflower.analysis.resource_aliases import (
    ANY_RESOURCE,
    BRANCHING,
    BY_POSITION,
    FROM_ANY_OPERAND,
    ResourceAliases,
    is_resource,
    only_makes_handle,
)
from tflower.dialects.tf import WHILE
from tflower.dialects.tf_types import is_reference
from tflower.ir.core import Op
from tflower.ir.symbols import DEEPEST_CALL

Effects: TypeAlias = dict[Hashable, bool]
"""For each resource that an op touches, whether it may write it."""


class Channel(NamedTuple):
    """Transfers on one channel keep their order, but not even an unknown op waits for them."""

    direction: str
    key: tuple[Hashable, ...] = ()


_TRANSFERS = {
    "send": ("Send", "_Send", "_HostSend", "XlaSend", "XlaSendToHost", "_XlaSendFromHost",
             "_XlaSendFromHostV2"),
    "receive": ("Recv", "_Recv", "_HostRecv", "XlaRecv", "XlaRecvFromHost", "_XlaRecvAtHost",
                "_XlaRecvAtHostV2"),
}  # fmt: skip
_DIRECTIONS = {f"tf.{name}": way for way, names in _TRANSFERS.items() for name in names}
_CHANNEL_ATTRS = ("key", "send_device", "send_device_incarnation", "recv_device", "tensor_name")
_ONLY_READ = ("tf.IteratorToStringHandle", "tf.MultiDeviceIteratorToStringHandle")
_ORDERED_COLLECTIVES = (
    "tf.CollectiveReduceV2", "tf.CollectiveGatherV2", "tf.CollectiveAllToAllV2",
    "tf.CollectiveReduceScatterV2",
)  # fmt: skip
MUST_EXECUTE = {
    "tf.CheckNumerics", "tf.TPUCompilationResult", "tf.TPUCompileSucceededAssert",
    "tf._TPUCompileMlir", "tf._XlaCompileMlirPlaceholderProgramKey",
}  # fmt: skip
_EMBEDDING_TABLES = "embedding tables"


class SideEffects:
    """Answers hold for the module as it was when each op was first asked about."""

    def __init__(self, module: Op) -> None:
        self.aliases = ResourceAliases(module)
        self._of_function: dict[Op, Effects] = {}
        self._depth = 0

    def of(self, op: Op) -> Effects:
        """Includes the op's regions and callees. Empty if the op may run at any time."""
        if op.info.terminator or op.info.constant or op.attrs.get("is_stateless") is True:
            return {}
        if op.info.transparent or op.name in (*BRANCHING, WHILE):
            return self._of_regions(op)
        if callee_names(op):
            return self._of_call(op)
        if op.name.startswith("tf_executor.") or only_makes_handle(op):
            return {}
        if op.name in BY_POSITION or op.name in FROM_ANY_OPERAND:
            return {ANY_RESOURCE: False} if any(is_reference(x.type) for x in op.operands) else {}
        if op.regions or not op.info.is_registered:
            return {ANY_RESOURCE: True}
        return self._of_kernel(op)

    def predecessors(self, ops: Iterable[Op]) -> dict[Op, list[Op]]:
        """For each of a block's ops that has effects, the nearest ops that must finish first."""
        order = _Order()
        return {op: order.add(op, effects) for op in ops if (effects := self.of(op))}

    def _of_kernel(self, op: Op) -> Effects:
        writes = not (op.info.read_only or op.name in _ONLY_READ)
        effects = _implicit_effects(op)
        for operand in op.operands:
            if is_reference(operand.type):
                _add(effects, [ANY_RESOURCE], writes and not op.info.pure)
            elif is_resource(operand):
                _add(effects, self.aliases.resources(operand), writes)
        is_understood = effects or op.info.pure or not writes
        return effects if is_understood else {ANY_RESOURCE: True}

    def _of_regions(self, op: Op) -> Effects:
        effects: Effects = {}
        for inner in (x for block in op.blocks for x in block):
            for resource, writes in self.of(inner).items():
                _add(effects, [resource], writes)
        return effects

    def _of_call(self, op: Op) -> Effects:
        callees = defined_callees(op, self.aliases.symbols)
        if callees is None or self._depth > DEEPEST_CALL:
            return {ANY_RESOURCE: True}
        effects: Effects = {}
        for function in callees:
            for_caller = self.aliases.in_caller(function, self.aliases.passed_by(op))
            for resource, writes in self._of_body(function).items():
                _add(effects, for_caller.get(resource, [resource]), writes)
        return effects

    def _of_body(self, function: Op) -> Effects:
        if function not in self._of_function:
            self._of_function[function] = {ANY_RESOURCE: True}  # What a recursive call sees.
            self._depth += 1
            self._of_function[function] = self._of_regions(function)
            self._depth -= 1
        return self._of_function[function]


def must_execute(op: Op) -> bool:
    """Whether a graph keeps the op even if nothing that is fetched depends on it."""
    return op.name in MUST_EXECUTE or _EMBEDDING_TABLES in _implicit_effects(op)


def _add(effects: Effects, resources: Iterable[Hashable], writes: bool) -> None:
    for resource in resources:
        effects[resource] = writes or effects.get(resource, False)


def _implicit_effects(op: Op) -> Effects:
    """On state that no operand names."""
    name = op.name
    if name in _DIRECTIONS:
        key = tuple(map(op.attrs.get, _CHANNEL_ATTRS)) if name.startswith("tf._") else ()
        return {Channel(_DIRECTIONS[name], key): True}
    if name in ("tf.XlaHostCompute", "tf._XlaHostComputeMlir"):
        return {Channel("send"): True, Channel("receive"): True, "host computation": True}
    if "TPUEmbedding" in name and not op.info.pure:
        if "Enqueue" in name:
            return {
                ("embedding queue", op.attrs.get("device"), op.attrs.get("device_ordinal")): True
            }
        if name.removeprefix("tf.").removeprefix("Xla").startswith(("Load", "Re", "Send")):
            return {_EMBEDDING_TABLES: False}
    if name.startswith("tf.Random") and not op.info.pure and "Dataset" not in name:
        return {op if name == "tf.RandomUniform" else "random numbers": True}
    if name in _ORDERED_COLLECTIVES and not any(map(is_resource, op.operands)):
        return {"collectives": True}
    return {"generators": True} if name == "tf.GeneratorDataset" else {}


@dataclass
class _History:
    writer: Op | None
    readers: list[Op] = field(default_factory=list)

    def before(self, writes: bool) -> list[Op]:
        """A reader already follows the writer, so a new writer need only follow the readers."""
        if writes and self.readers:
            return self.readers
        return [self.writer] if self.writer else []


class _Order:
    """An op that may touch any resource is a barrier even if it only reads: edges stay linear."""

    def __init__(self) -> None:
        self._positions: dict[Op, int] = {}
        self._barrier: Op | None = None
        self._since_barrier: dict[Hashable, _History] = {}
        self._channels: dict[Hashable, _History] = {}

    def add(self, op: Op, effects: Effects) -> list[Op]:
        self._positions[op] = len(self._positions)
        found: set[Op] = set()
        if is_barrier := ANY_RESOURCE in effects:
            for history in list(self._since_barrier.values()) or [_History(self._barrier)]:
                found.update(history.before(writes=True))
            self._barrier, self._since_barrier = op, {}
        for resource, writes in effects.items():
            if isinstance(resource, Channel):
                history = self._channels.setdefault(resource, _History(None))
            elif is_barrier:
                continue
            else:
                history = self._since_barrier.setdefault(resource, _History(self._barrier))
            found.update(history.before(writes))
            if writes:
                history.writer, history.readers = op, []
            else:
                history.readers.append(op)
        return sorted(found, key=self._positions.__getitem__)
