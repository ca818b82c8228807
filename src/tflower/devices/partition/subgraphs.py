"""Moves each group of ops that share a target into a function of its own."""

from __future__ import annotations

import itertools
from collections.abc import Hashable

from tflower.analysis.side_effects import SideEffects
from tflower.devices.partition import marks
from tflower.devices.partition.groups import form_groups
from tflower.dialects import tfl
from tflower.ir.attributes import SymbolRef
from tflower.ir.core import Block, Op, Value
from tflower.ir.named_passes import named_pass
from tflower.ir.symbols import functions
from tflower.passes.device_regions import dependences, move_before
from tflower.passes.outline import Outliner


@named_pass("tfl-raise-target-subgraphs")
def raise_subgraphs(
    module: Op, *, skip_raise_cpu_ops: bool = False, ignore_inference_type: bool = False
) -> None:
    """Replace each group of tfl ops on one device with a call of a new function."""
    raiser = _Raiser(module, ignore_inference_type)
    for block in [block for function in functions(module) for block in function.regions[0].blocks]:
        raiser.raise_in(block, skip_raise_cpu_ops)


class _Raiser:
    def __init__(self, module: Op, ignores_types: bool) -> None:
        self._outliner, self._effects = Outliner(module), SideEffects(module)
        self._ignores_types, self._numbers = ignores_types, itertools.count()

    def raise_in(self, block: Block, leaves_cpu: bool) -> None:
        def key_of(op: Op) -> Hashable:
            target = marks.target_of(op)
            if target is None or (leaves_cpu and target.device == marks.CPU):
                return None
            return target[: 1 if self._ignores_types else 2], op.attrs.get(marks.FINGERPRINT)

        groups = form_groups(self._dependences(block), key_of)
        move_before((op for group in groups for op in group.ops), block.terminator)
        ranks = {key: rank for rank, key in enumerate(dict.fromkeys(x.key for x in groups))}
        # The other devices' functions are numbered before the CPU's, as TensorFlow numbers them.
        groups.sort(key=lambda x: (marks.device_of(x.ops[0]) == marks.CPU, ranks[x.key], x.start))
        for group in groups:
            if group.key is not None:
                self._outline(group.ops)
            for op in (op for op in group.ops if marks.device_of(op) == marks.CPU):
                for inner in (inner for region in op.regions for inner in region.blocks):
                    self.raise_in(inner, leaves_cpu=True)

    def _dependences(self, block: Block) -> dict[Op, list[Op]]:
        """The users of a variable tensor also keep their order, since they change it in place."""
        earlier, last_user = dependences(block, self._effects), dict[Value, Op]()
        for op in earlier:
            for state in dict.fromkeys(filter(tfl.is_state, op.operands)):
                earlier[op] += [last_user[state]] if state in last_user else []
                last_user[state] = op
        return earlier

    def _outline(self, ops: list[Op]) -> None:
        target, interface = marks.target_of(ops[0]), f"func_{next(self._numbers)}"
        assert target is not None
        attrs = target.attrs | {marks.INTERFACE: interface}
        function, _ = self._outliner.outline_ops(ops, target.function_name(interface), attrs=attrs)
        function.attrs |= attrs | ops[0].pick(marks.FINGERPRINT)


def retarget(call: Op, function: Op) -> None:
    call.attrs |= function.pick(marks.DEVICE, marks.INFERENCE_TYPE)
    call.attrs["callee"] = SymbolRef(function.attrs["sym_name"])
