"""Shows the tensors inside a module as a runtime runs it.

A tensor in a signature becomes one more output. One in a tfl loop or branch cannot, so each region
becomes a signature of its own, and is run again here, step by step, from its op's operands.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

from tflower.backends.tflite.builtins import TENSOR_TYPES
from tflower.backends.tflite.integers.schemes import as_stored
from tflower.dialects import tfl
from tflower.dialects.tf_saved_model import named_inputs, named_outputs, set_outputs, signature_key
from tflower.ir.core import Block, Op, Value
from tflower.ir.symbols import entry_functions, new_function, symbol_table
from tflower.ir.types import Array
from tflower.runtimes.runtime import SECONDS_PER_CALL, Calls, Feed, Run, Runtime

_IF, _WHILE = "tfl.if", "tfl.while"
Seen: TypeAlias = dict[Value, list[Array]]
"""What each tensor held during one call: in a loop, once for each step."""


class _Exposed(NamedTuple):
    signature: str
    inputs: list[str]
    outputs: dict[str, Value]


def can_look_inside(op: Op) -> bool:
    """Running its regions again must change no state, and their arguments must be tensors."""
    return (
        op.name in (_IF, _WHILE)
        and all(x.dtype in TENSOR_TYPES for x in op.operands)
        and all(inner.name != "tfl.assign_variable" for inner in op.walk())
    )


class Probe:
    def __init__(self, runtime: Runtime, wanted: Collection[Value]) -> None:
        """`wanted` are tensors of the runtime's module, which is left as it is."""
        self._runtime, self._wanted = runtime, set(wanted)
        self._exposed: dict[Block, _Exposed] = {}
        self._entered: dict[Block, list[Op]] = {}
        self._module = runtime.module.clone(copies := dict[Value, Value]())
        functions = {signature_key(f): f for f in entry_functions(self._module)}
        self._longest_name = max([*symbol_table(self._module), *functions], key=len)
        self._run: Run
        for key, function in runtime.functions.items():
            functions[key].attrs.pop(tfl.UNSIGNED, None)
            self._expose(function.body, functions[key], copies)

    @contextmanager
    def started(self, seconds: float = SECONDS_PER_CALL) -> Iterator[Probe]:
        with self._runtime.of(self._module).start(seconds) as self._run:
            yield self

    def __call__(self, signature: str, feed: Feed) -> Seen:
        """Float inputs are rounded if the signature takes integers."""
        if signature == self._runtime.reset:
            self._run(signature, feed)
            return {}
        function, seen = self._runtime.functions[signature], Seen()
        inputs = named_inputs(function).items()
        self._run_block(function.body, {x: as_stored(feed[name], x) for name, x in inputs}, seen)
        return seen

    def last(self, calls: Calls, seconds: float = SECONDS_PER_CALL) -> dict[Value, Array]:
        """What the tensors hold at the end of the last of these calls."""
        with self.started(seconds):
            for call in calls:
                seen = self(*call)
        return {x: arrays[-1] for x, arrays in seen.items()}

    def _expose(self, block: Block, copy: Op, copies: Mapping[Value, Value]) -> None:
        self._entered[block] = [op for op in block if op.regions and self._has_wanted_inside(op)]
        shown = [x for op in block for x in op.results if x in self._wanted]
        shown += [x for op in (*self._entered[block], block.terminator) for x in op.operands]
        inputs, own = list(named_inputs(copy)), named_outputs(copy)
        # A signature's own outputs stay, and stay last, where StableHLO gives the new state.
        kept = dict(zip(own, block.terminator.operands, strict=False))
        prefix, known = max([*inputs, *own], key=len, default=""), set(kept.values())
        computed = (x for x in dict.fromkeys(shown) if x.op and x.constant is None)
        outputs = {f"{prefix}/probe{i}": x for i, x in enumerate(computed) if x not in known} | kept
        set_outputs(copy, {name: copies[x] for name, x in outputs.items()})
        self._exposed[block] = _Exposed(signature_key(copy), inputs, outputs)
        for region in (region for op in self._entered[block] for region in op.regions):
            inner: dict[Value, Value] = {}
            [body] = region.clone(inner).blocks
            body.terminator.erase()
            function = new_function(f"{self._longest_name}/{len(self._exposed)}", body, [])
            self._expose(region.blocks[0], self._module.body.insert(function), inner)

    def _has_wanted_inside(self, op: Op) -> bool:
        used = (x for inner in op.walk()[1:] for x in (*inner.operands, *inner.results))
        return can_look_inside(op) and not self._wanted.isdisjoint(used)

    def _run_block(self, block: Block, arguments: Mapping[Value, Array], seen: Seen) -> list[Array]:
        signature, inputs, outputs = self._exposed[block]
        values = dict(arguments)
        if outputs or block.parent in self._runtime.functions.values():
            found = self._run(signature, dict(zip(inputs, arguments.values(), strict=True)))
            values |= {x: found[name] for name, x in outputs.items()}
        for x, array in values.items():
            if x in self._wanted:
                seen.setdefault(x, []).append(array)

        def operands(op: Op) -> list[Array]:
            return [values[x] if x in values else x.array() for x in op.operands]

        for op in self._entered[block]:
            self._run_regions(op, operands(op), seen)
        return operands(block.terminator)

    def _run_regions(self, op: Op, operands: list[Array], seen: Seen) -> None:
        def run(region: int, arguments: Sequence[Array], seen: Seen) -> list[Array]:
            [block] = op.regions[region].blocks
            return self._run_block(block, dict(zip(block.arguments, arguments, strict=True)), seen)

        if op.name == _IF:
            run(0 if operands[0].item() else 1, operands[1:], seen)
            return
        while run(0, operands, {})[0].item():
            operands = run(1, operands, seen)
