"""Cuts a failed conversion down to a few nodes that fail in the same way."""

from __future__ import annotations

import bisect
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tflower.dialects.tf import CONST
from tflower.dialects.tf_saved_model import (
    BOUND_INPUT,
    EXPORTED_NAMES,
    INDEX_PATH,
    bound_inputs,
    named_inputs,
    set_outputs,
)
from tflower.formats.files import replacing_folder, write_arrays
from tflower.frontends.flattening import SHAPE_OPS, fixed_ops, flattened, tensor_name
from tflower.frontends.selection import Selection
from tflower.ir.attributes import Attributes, SymbolRef
from tflower.ir.constants import Constant
from tflower.ir.core import Block, Op, Origin, Value
from tflower.ir.locations import Location, nodes
from tflower.ir.names import Names
from tflower.ir.pass_manager import PassManager
from tflower.ir.symbols import (
    entry_functions,
    new_function,
    new_module,
    referenced_symbols,
    symbol_table,
)
from tflower.ir.text.printer import to_text
from tflower.ir.types import Array, TensorType
from tflower.ops.control.control_flow import all_inputs
from tflower.ops.core.semantics import HANDLES
from tflower.passes import pipeline
from tflower.runtimes.numpy.session import Session
from tflower.verify.verdict import FailedCall

MODEL, INPUTS, COMMAND = "model.mlir", "inputs.npz", "command.txt"
_LONGEST_SHAPE = 8


def write_reproducer(
    model: Selection,
    call: FailedCall,
    location: Location,
    fails: Callable[[Path], bool],
    command: str,
    folder: Path,
) -> int | None:
    """Returns how many nodes it took. None if not even the whole signature fails again.

    `fails` converts the model in a folder, on the inputs there. `location` is the node at fault.
    """
    cutter = _Cutter(model, call)
    order = cutter.nearest_first(location)

    def fails_with(count: int) -> bool:
        with tempfile.TemporaryDirectory(prefix="tflower-") as trial:
            cutter.write(order[:count], Path(trial))
            return fails(Path(trial))

    if (count := _least(fails_with, len(order))) is None:
        return None
    with replacing_folder(folder) as staged:
        (staged / COMMAND).write_text(f"{command}\n", encoding="utf-8")
        return cutter.write(order[:count], staged)


def _least(holds: Callable[[int], bool], most: int) -> int | None:
    """Doubles, then bisects. The count that it returns is one that was tried."""
    low, high = 0, 1
    while not holds(high):
        if high >= most:
            return None
        low, high = high, min(2 * high, most)
    return bisect.bisect_left(range(high), True, low + 1, key=holds)


def _is_data(value: Value) -> bool:
    return isinstance(value.type, TensorType) and value.dtype not in HANDLES


class _Cutter:
    """Knows what each tensor of the source held in the call that failed."""

    def __init__(self, model: Selection, call: FailedCall) -> None:
        self._key, self._module = call.signature, flattened(model, [call.signature])
        [self._function] = entry_functions(self._module)
        self._fixed, inputs = fixed_ops(self._function), named_inputs(self._function)
        self._input_names = {value: name for name, value in inputs.items()}
        self._arrays = {value: call.feed[name] for name, value in inputs.items()}
        Session(self._module).fork(call.state).run(self._key, call.feed, self._observe)
        PassManager().run(simplified := model.import_module([self._key]), pipeline.PASSES)
        results = (x for op in entry_functions(simplified)[0].body for x in op.results)
        self._simplified: dict[Origin | None, Value] = {x.origin: x for x in results if x.origin}

    def _observe(self, op: Op, location: Location, results: Sequence[Any]) -> None:
        if op not in self._fixed:
            pairs = zip(op.results, results, strict=False)
            self._arrays |= {x: array for x, array in pairs if isinstance(array, np.ndarray)}

    def nearest_first(self, location: Location) -> list[Op]:
        """The node at fault, what leads to it, and then the rest of the signature."""
        body, blamed = self._function.body, nodes(location)
        ops = [op for op in body if op not in self._fixed and op is not body.terminator]
        start = [op for op in ops if any(node in blamed for node in nodes(op.location)[:1])]
        order = start[-1:] or ops[-1:]
        left = set(ops) - set(order)
        for op in order:
            for source in (x.op for x in all_inputs(op) if x.op and x.op in left):
                left.remove(source)
                order.append(source)
        return order + [op for op in ops if op in left]

    def write(self, chosen: Sequence[Op], folder: Path) -> int:
        """Returns how many nodes that took, not counting weights."""
        module, feed = self._cut(ops := self._with_needs(chosen))
        (folder / MODEL).write_text(to_text(module, locations=True), encoding="ascii")
        write_arrays(folder / INPUTS, feed)
        return sum(op not in self._fixed for op in ops)

    def _with_needs(self, chosen: Sequence[Op]) -> list[Op]:
        """In order, with their weights, and with whatever makes a value that cannot be an input."""
        kept, pending = set(chosen), list(chosen)
        while pending:
            for x in all_inputs(pending.pop()):
                if x.op and x.op not in kept and not (_is_data(x) and x in self._arrays):
                    kept.add(x.op)
                    pending.append(x.op)
        return [op for op in self._function.body if op in kept]

    def _cut(self, ops: Sequence[Op]) -> tuple[Op, dict[str, Array]]:
        body, kept, names = Block(), set(ops), Names((), first=1)
        copies: dict[Value, Value] = {}
        arguments: list[Attributes] = []
        feed, state = {}, bound_inputs(self._function)
        needed = dict.fromkeys(x for op in ops for x in all_inputs(op) if x.op not in kept)
        for x in sorted(needed, key=state.__contains__):
            if x in state:
                copies[x] = body.add_argument(x.type.erased)
                arguments.append({BOUND_INPUT: SymbolRef(state[x])})
            elif self._is_folded(x):
                value = Constant.of(self._arrays[x], x.dtype)
                copies[x] = body.insert(Op(CONST, (), [value.type], {"value": value})).result
            else:
                name = names.claim(self._input_names.get(x) or tensor_name(x) or "input", "_")
                copies[x], feed[name] = body.add_argument(self._type(x)), self._arrays[x]
                arguments.append({INDEX_PATH: (name,)})
        for op in ops:
            body.insert(op.clone(copies))
        attrs = {EXPORTED_NAMES: (self._key,), "arg_attrs": tuple(arguments)}
        function = new_function(self._function.attrs["sym_name"], body, [], attrs)
        outputs = {names.claim(tensor_name(x) or "output", "_"): copies[x] for x in self._ends(ops)}
        set_outputs(function, outputs)
        return self._module_of(function), feed

    def _ends(self, ops: Sequence[Op]) -> Iterator[Value]:
        """A tensor with a use outside stays an output, since a fusion may wrongly ignore that."""
        inside = {inner for op in ops for inner in op.walk()}
        for x in (x for op in ops if op not in self._fixed for x in op.results if _is_data(x)):
            users = [user for user in x.users if user not in inside]
            is_only_measured = len(users) < len(x.users) and all(u.name in SHAPE_OPS for u in users)
            if users and not is_only_measured:
                yield x

    def _is_folded(self, x: Value) -> bool:
        """Whether the conversion knew its value, as it may know a shape's."""
        array, simplified = self._arrays[x], self._simplified.get(x.origin)
        if simplified is not None:
            return simplified.constant is not None
        return x.op is not None and array.dtype.kind == "i" and array.size <= _LONGEST_SHAPE

    def _type(self, x: Value) -> TensorType:
        """Sizes that the conversion did not know stay unknown, since they change what it does."""
        known = self._simplified.get(x.origin, x)
        stated = known.tensor_type.erased.shape if known.has_rank else self._arrays[x].shape
        return x.tensor_type.with_shape(stated)

    def _module_of(self, function: Op) -> Op:
        """With only the variables, tables and functions that it uses."""
        module, symbols = new_module(dict(self._module.attrs)), symbol_table(self._module)
        copied, pending = {function.attrs["sym_name"]}, [module.body.insert(function)]
        for user in pending:
            for name in referenced_symbols(user):
                if name in symbols and name not in copied:
                    copied.add(name)
                    pending.append(module.body.insert(symbols[name].clone({}), function))
        return module
