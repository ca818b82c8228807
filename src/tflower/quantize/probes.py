"""Shows the tensors inside a module as LiteRT runs it.

A tensor in a signature becomes one more output. One in a loop or a branch cannot, so each region
becomes a signature of its own, and is run again here, step by step, from its op's operands.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

from tflower.backends.tflite.builtins import TENSOR_TYPES
from tflower.backends.tflite.integers.schemes import as_stored
from tflower.dialects.tf_saved_model import named_inputs, set_outputs, signature_key
from tflower.ir.core import Block, Op, Value
from tflower.ir.symbols import entry_functions, new_function, symbol_table
from tflower.ir.types import Array
from tflower.quantize.modules import IF, WHILE, copied, signatures
from tflower.runtimes.litert.process import Process, Run

Seen: TypeAlias = dict[Value, list[Array]]
"""What each tensor held during one call: in a loop, once for each step."""


class _Exposed(NamedTuple):
    signature: str
    inputs: list[str]
    outputs: dict[str, Value]


def can_look_inside(op: Op) -> bool:
    """Running its regions again must change no state, and their arguments must be tensors."""
    return (
        op.name in (IF, WHILE)
        and all(x.dtype in TENSOR_TYPES for x in op.operands)
        and all(inner.name != "tfl.assign_variable" for inner in op.walk())
    )


class Probe:
    def __init__(self, module: Op, wanted: Collection[Value]) -> None:
        self._wanted, self._signatures = set(wanted), signatures(module)
        self._exposed: dict[Block, _Exposed] = {}
        self._entered: dict[Block, list[Op]] = {}
        self._module, copies = copied(module)
        keys = map(signature_key, entry_functions(module))
        self._longest_name = max([*symbol_table(module), *keys], key=len)
        self._run: Run
        for key, function in signatures(self._module).items():
            self._expose(self._signatures[key].body, function, copies)

    @contextmanager
    def running_on(self, process: Process) -> Iterator[Probe]:
        with process.loaded(self._module) as self._run:
            yield self

    def __call__(self, signature: str, feed: Mapping[str, Array]) -> Seen:
        """Float inputs are rounded if the signature takes integers."""
        function, seen = self._signatures[signature], Seen()
        arguments = [as_stored(feed[name], x) for name, x in named_inputs(function).items()]
        self._run_block(function.body, arguments, seen)
        return seen

    def _expose(self, block: Block, copy: Op, copies: Mapping[Value, Value]) -> None:
        self._entered[block] = [op for op in block if op.regions and self._has_wanted_inside(op)]
        shown = [x for op in block for x in op.results if x in self._wanted]
        shown += [x for op in (*self._entered[block], block.terminator) for x in op.operands]
        computed = (x for x in dict.fromkeys(shown) if x.op and x.constant is None)
        inputs = list(named_inputs(copy))
        prefix = max(inputs, key=len, default="")
        outputs = {f"{prefix}/probe{index}": x for index, x in enumerate(computed)}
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

    def _run_block(self, block: Block, arguments: Sequence[Array], seen: Seen) -> list[Array]:
        signature, inputs, outputs = self._exposed[block]
        values = dict(zip(block.arguments, arguments, strict=True))
        if outputs:
            found = self._run(signature, dict(zip(inputs, arguments, strict=True)))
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
        first, second = (region.blocks[0] for region in op.regions)
        if op.name == IF:
            self._run_block(first if operands[0].item() else second, operands[1:], seen)
            return
        while self._run_block(first, operands, {})[0].item():
            operands = self._run_block(second, operands, seen)
