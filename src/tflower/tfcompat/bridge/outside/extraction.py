"""Splits a cluster into a device program and a host program, which run at the same time.

Each run of marked ops moves to the host, between a receive and a send, and a host-compute op takes
its place. Control flow around marked ops is mirrored on the host, which is sent each decision.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from tflower.analysis.nesting import holder_in, innermost_first, ops_named
from tflower.analysis.resource_aliases import BRANCHING
from tflower.dialects.tf import IF, WHILE, YIELD
from tflower.dialects.tf_device import CLUSTER, DEVICE_RETURN, LAUNCH, PARALLEL_EXECUTE
from tflower.ir import types
from tflower.ir.attributes import Attributes
from tflower.ir.core import Block, Op, Region, Value
from tflower.ir.diagnostics import Error
from tflower.ir.named_passes import named_pass
from tflower.ir.op_errors import op_error, op_problem
from tflower.ir.rewrite import Builder
from tflower.ir.types import HandleType, TensorType, Type
from tflower.passes.outline import escaping_results, outer_values
from tflower.tfcompat.bridge.hosts import devices_of, has_tpu, hosts_of
from tflower.tfcompat.bridge.markers import (
    MAP_OUTSIDE_COMPILATION,
    OUTSIDE_COMPILATION,
    is_marked_for_host,
    runs_on_host,
)
from tflower.tfcompat.bridge.outside.transfers import (
    HAS_TRANSFER,
    HOST_COMPUTE,
    Host,
    Shards,
    shape_module,
)
from tflower.tfcompat.bridge.wrappers import set_results

_LONGEST_RUN = 32
"""A run is studied again for each op that joins it. Ending one early only costs a transfer."""


@named_pass("tf-extract-outside-compilation")
def extract_outside_compilation(module: Op) -> None:
    """Move the marked ops of each cluster to a host launch, in a parallel_execute with it."""
    _check_marks([op for op in module.walk() if is_marked_for_host(op)])
    devices, problems = devices_of(module), []
    for cluster in filter(_holds_marked_ops, ops_named(module, CLUSTER)):
        try:
            _Extraction(cluster, hosts_of(cluster, devices), has_tpu(devices)).run()
        except Error as failure:
            problems += failure.diagnostics
    for op in module.walk():
        op.attrs.pop(OUTSIDE_COMPILATION, None)
        op.attrs.pop(MAP_OUTSIDE_COMPILATION, None)
    problems += [
        op_problem(cluster, f"has a result with a non-XLA type: '{result.type}'")
        for cluster in ops_named(module, CLUSTER)
        for result in cluster.results
        if not _can_be_sent(result)
    ]
    if problems:
        raise Error(*problems)


def _check_marks(marked: list[Op]) -> None:
    for op in marked:
        if runs_on_host(op.parent):
            raise op_error(op, "is marked, and has an ancestor marked for outside compilation.")
        if _is_mapped(op) != _is_mapped(marked[0]):
            raise op_error(op, "and another marked op differ in using map_outside_compilation")
        if _is_mapped(op) and op.parent and op.parent.name in (*BRANCHING, WHILE):
            raise op_error(
                op, "is under map_outside_compilation, and so may be in no branch or loop"
            )


def _is_mapped(op: Op) -> bool:
    return MAP_OUTSIDE_COMPILATION in op.attrs


def _holds_marked_ops(op: Op) -> bool:
    return any(map(is_marked_for_host, op.walk()[1:]))


def _can_be_sent(value: Value) -> bool:
    return isinstance(value.type, TensorType) and value.dtype not in (types.string, types.resource)


def _is_dynamic(type: Type) -> bool:
    if not isinstance(type, TensorType):
        return False
    if isinstance(type.element, HandleType):
        return not type.is_static or any(map(_is_dynamic, type.element.subtypes))
    return not type.is_static or type.dtype in (types.resource, types.variant)


def _any_dynamic(values: Sequence[Value]) -> bool:
    return any(_is_dynamic(value.type) for value in values)


class _Extraction:
    """XLA must know the shapes that it receives. It infers a dynamic one from the host op's inputs,
    so those all pass through the device; any other value that the host has stays there.
    """

    def __init__(self, cluster: Op, devices: list[str], has_tpu: bool) -> None:
        self.cluster, self.devices = cluster, devices
        self.hosts = [Host(cluster, core, has_tpu) for core in range(len(devices))]
        self.shards, self.channels = Shards(len(devices)), itertools.count()
        self.copies: list[dict[Value, Value]] = [{} for _ in devices[1:]]
        """What each other core's host has in place of the first host's values."""
        self.on_host: set[Op] = set()
        self.end = cluster.body.terminator

    def run(self) -> None:
        for op in innermost_first(self.cluster):
            if op.regions and _holds_marked_ops(op):
                self._mirror(op)
        self._move_marked(self.cluster.body, self.hosts[0].body, None)
        self._assemble()

    def _mirror(self, op: Op) -> None:
        """Puts a marked copy of the control flow before it, holding its marked ops."""
        if op.name not in (*BRANCHING, WHILE):
            raise op_error(
                op, "holds ops marked for outside compilation, but is no If, Case or While"
            )
        blocks = [Block() for _ in op.regions]
        ends = [block.insert(Op(YIELD, location=op.location)) for block in blocks]
        attrs = op.pick("_then_func_name", "_else_func_name")
        if op.name == WHILE:
            attrs["parallel_iterations"] = op.attrs.get("parallel_iterations", 10)
            ends[0] = self._relay_condition(op, ends[0])
        op.attrs["is_stateless"] = False
        attrs |= {"is_stateless": False, OUTSIDE_COMPILATION: "control flow"}
        selector = [] if op.name == WHILE else op.operands
        Builder.preceding(op).create(op.name, selector, (), attrs, list(map(Region, blocks)))
        for region, block, end in zip(op.regions, blocks, ends, strict=True):
            self._move_marked(region.blocks[0], block, end)

    def _relay_condition(self, loop: Op, host_end: Op) -> Op:
        key, end = f"while_condition_channel_{next(self.channels)}", loop.body.terminator
        Builder.preceding(end).create("tf.XlaSendToHost", end.operands[:1], (), {"key": key})
        received = self.hosts[0].receive(Builder.preceding(host_end), [end.operands[0].type], key)
        host_end.set_operands(received.results)
        return received

    def _move_marked(self, source: Block, target: Block, before: Op | None) -> None:
        """A run grows only while its dynamic results go to marked ops, which saves a round trip."""
        run: list[Op] = []
        for op in source:
            is_marked, inputs = is_marked_for_host(op), outer_values([op]) if run else []
            if is_marked:
                interrupts = not _any_dynamic([x for each in op.walk() for x in each.operands])
            else:
                interrupts = op is source.terminator or any(x.op in run for x in inputs)
            if run and interrupts:
                self._move(run, target, before)
                run = []
            if is_marked:
                run.append(op)
                if len(run) == _LONGEST_RUN or self._is_complete(run):
                    self._move(run, target, before)
                    run = []

    def _is_complete(self, run: list[Op]) -> bool:
        kept = [x for x in escaping_results(run) if not _can_be_sent(x) and x.users != [self.end]]
        dynamic = [value for value in self._outputs(run) + kept if _is_dynamic(value.type)]
        users = (user for value in dynamic for user in value.users)
        return not dynamic or any(not (runs_on_host(user) or user is self.end) for user in users)

    def _outputs(self, run: list[Op]) -> list[Value]:
        """What the device must be sent."""
        escaping, inside = escaping_results(run), {x for op in run for x in op.walk()}
        is_dynamic = _any_dynamic(escaping)

        def needs_it(user: Op) -> bool:
            is_elsewhere = user not in inside and user is not self.end
            return is_elsewhere and (is_dynamic or _takes_from_device(user))

        return [x for x in escaping if _can_be_sent(x) and any(map(needs_it, x.users))]

    def _inputs(self, run: list[Op]) -> list[Value]:
        """What the host must be sent."""
        is_dynamic = _any_dynamic(escaping_results(run))

        def is_needed(value: Value) -> bool:
            if value.op in self.on_host or value in self.hosts[0].address:
                return False
            if is_dynamic or value.op is None:
                return is_dynamic or value.block is run[0].block
            return value.op.is_inside(self.cluster) and not runs_on_host(value.op)

        outer = {value for value in outer_values(run) if _can_be_sent(value) and is_needed(value)}
        used = (x for op in run for each in (*innermost_first(op), op) for x in each.operands)
        return [value for value in dict.fromkeys(used) if value in outer]

    def _move(self, run: list[Op], target: Block, before: Op | None) -> None:
        inputs, outputs, source = self._inputs(run), self._outputs(run), run[0].block
        keys = self._keys(run, inputs) if inputs or outputs else []
        on_device = self._host_compute(run, inputs, outputs, keys) if keys else []
        host, builder = self.hosts[0], Builder(target, before, run[-1].location)
        received = host.receive(builder, [x.type for x in inputs], keys[0]) if inputs else None
        for op in run:
            if op.name != LAUNCH:
                op.attrs.pop("device", None)
            builder.insert(op.detach())
        if outputs:
            host.send(builder, outputs, keys[1])
        moved = {inner for op in builder.created for inner in op.walk()}
        self.on_host |= moved

        def can_share(user: Op) -> bool:
            """Whether it is in this run, or in a later one that needs no second copy."""
            return user in moved or (user.block is source and not _takes_from_device(user))

        def is_sent_to(user: Op) -> bool:
            return user not in moved and (_any_dynamic(outputs) or _takes_from_device(user))

        for old, new in zip(inputs, received.results if received else [], strict=True):
            old.replace_uses(new, moved.__contains__ if _is_dynamic(old.type) else can_share)
        for old, new in zip(outputs, on_device, strict=True):
            old.replace_uses(new, is_sent_to)
        if _is_mapped(run[0]):
            self._copy_to_other_hosts(builder.created, keys)

    def _keys(self, run: list[Op], inputs: list[Value]) -> list[str]:
        """Of the channels to the host, and back."""
        number = next(self.channels)
        keys = [f"host_compute_channel_{number}_{way}" for way in ("args", "retvals")]
        if len(run) == len(inputs) == 1 and run[0].name == IF:
            keys[0] = f"if_predicate_channel_{number}"
        return keys

    def _host_compute(
        self, run: list[Op], inputs: list[Value], outputs: list[Value], keys: list[str]
    ) -> list[Value]:
        """The device's side of the exchange, which gives it `outputs`."""
        last, builder = run[-1], Builder.preceding(run[-1])
        module = shape_module(run, inputs, outputs) if _any_dynamic(outputs) else ""
        attrs: Attributes = {"send_key": keys[0], "recv_key": keys[1], "host_mlir_module": module}
        attrs |= {"manual_sharding": _is_mapped(last)}
        if not _is_mapped(last):
            return builder.create(HOST_COMPUTE, inputs, [x.type for x in outputs], attrs).results
        part_types = [self.shards.part(last, value) for value in outputs]
        parts = [self.shards.split(builder, last, value) for value in inputs]
        results = builder.create(HOST_COMPUTE, parts, part_types, attrs).results
        pairs = zip(results, outputs, strict=True)
        return [self.shards.join(builder, part, whole.tensor_type) for part, whole in pairs]

    def _copy_to_other_hosts(self, ops: list[Op], keys: list[str]) -> None:
        for host, mapping in zip(self.hosts[1:], self.copies, strict=True):
            for op in ops:
                builder = Builder(host.body, None, op.location)
                if HAS_TRANSFER not in op.attrs:
                    builder.insert(op.clone(mapping))
                elif op.results:
                    copy = host.receive(builder, [x.type for x in op.results], keys[0])
                    mapping.update(zip(op.results, copy.results, strict=True))
                else:
                    host.send(
                        builder, [mapping[x] for x in op.operands[: -len(host.address)]], keys[1]
                    )

    def _assemble(self) -> None:
        """The first host returns those of the cluster's results that are there."""
        cluster, location = self.cluster, self.cluster.location
        old = list(zip(self.end.operands, cluster.results, strict=True))
        position = {op: index for index, op in enumerate(self.hosts[0].body)}
        from_host = [pair for pair in old if pair[0].op in position]
        from_host.sort(key=lambda pair: position[pair[0].op or cluster])
        from_device = [pair for pair in old if pair[0].op not in position]
        parts = []
        for host, device in zip(self.hosts, self.devices, strict=True):
            host.drop_unused_address()
            returned = [value for value, _ in from_host if host is self.hosts[0]]
            host.body.insert(Op(DEVICE_RETURN, returned, location=location))
            attrs, regions = {"device": device}, [Region(host.body)]
            parts.append(Op(LAUNCH, (), [x.type for x in returned], attrs, regions, location))
        result_types = [value.type for value, _ in from_host + from_device]
        blocks = [Block() for _ in range(len(parts) + 1)]
        both = Builder.preceding(cluster).create(
            PARALLEL_EXECUTE, (), result_types, None, list(map(Region, blocks))
        )
        for (_, result), new in zip(from_host + from_device, both.results, strict=True):
            result.replace_uses(new)
        set_results(cluster, [value for value, _ in from_device])
        for block, part in zip(blocks, [*parts, cluster.detach()], strict=True):
            block.insert(part)
            block.insert(Op(DEVICE_RETURN, part.results, location=location))
        _require_separate(both)


def _takes_from_device(user: Op) -> bool:
    return not runs_on_host(user) or _any_dynamic(user.results)


def _require_separate(both: Op) -> None:
    for block in both.blocks:
        for value in outer_values(block):
            owner = value.parent_block.terminator if value.parent_block else None
            if owner is not None and owner.is_inside(both):
                user = next(user for user in value.users if holder_in(block, user))
                between = "cannot be sent between a cluster and its host"
                raise op_error(user, f"uses a '{value.type}', which {between}")
