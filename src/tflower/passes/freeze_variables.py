"""Makes constants of the variables that nothing writes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence

from tflower.analysis.callees import callee_names, retarget
from tflower.analysis.handle_flow import HandleFlow, Trace, function_of_argument
from tflower.dialects.tf_saved_model import GLOBAL_TENSOR
from tflower.ir.attributes import SymbolRef
from tflower.ir.constants import Constant
from tflower.ir.core import Block, Op, Value
from tflower.ops.core.builder import TfBuilder
from tflower.ops.state.variables import read_from
from tflower.passes.outline import Outliner
from tflower.passes.signatures import drop_arguments, drop_operands, drop_results, replace_loosely


def freeze_variables(module: Op, *, kept: Collection[str] = ()) -> None:
    flow = HandleFlow(module)
    tensors = {
        symbol: op
        for symbol, op in global_tensors(module).items()
        if op.attrs["sym_name"] not in kept and symbol in flow.variables and "value" in op.attrs
        if not flow.trace(symbol).writers
    }
    for symbol in freeze(flow, {symbol: op.attrs["value"] for symbol, op in tensors.items()}):
        tensors[symbol].erase()


def global_tensors(module: Op) -> dict[Hashable, Op]:
    """By the keys that `HandleFlow` has for them."""
    return {SymbolRef(op.attrs["sym_name"]): op for op in module.body if op.name == GLOBAL_TENSOR}


def freeze(flow: HandleFlow, values: Mapping[Hashable, Constant]) -> list[Hashable]:
    """Replaces the reads of variables that have no writers, and removes their handles.

    Returns those that it froze: not one that a branch or a loop may exchange for another.
    """
    while True:
        traces = {variable: flow.trace(variable) for variable in values}
        shared = {variable: flow.shared_copies(trace) for variable, trace in traces.items()}
        if not _separate_callers(flow, [value for copies in shared.values() for value in copies]):
            break
        flow = HandleFlow(flow.module)
    frozen = {variable: trace for variable, trace in traces.items() if not shared[variable]}
    for variable, trace in frozen.items():
        for reader in trace.readers:
            tf = TfBuilder.preceding(reader)
            value = read_from(tf, reader, tf.const(values[variable]))
            value.origin = reader.result.origin
            replace_loosely(reader, [value])
    _remove_handles(frozen.values())
    return list(frozen)


def _separate_callers(flow: HandleFlow, shared: Sequence[Value]) -> bool:
    """Gives each caller its own copy of a function that is passed different resources."""
    if not shared:
        return False
    outliner, recursive, changed = Outliner(flow.module), flow.calls.recursive(), False
    for function in dict.fromkeys(filter(None, map(function_of_argument, shared))):
        name = function.attrs["sym_name"]
        users = list(filter(flow.is_plain_user, dict.fromkeys(flow.calls.users(function))))
        for user in users[not flow.has_unseen_callers(function) :] * (function not in recursive):
            copy = outliner.copy(function, name).attrs["sym_name"]
            retarget(user, [copy if old == name else old for old in callee_names(user)])
            changed = True
    return changed


def _remove_handles(traces: Iterable[Trace]) -> None:
    """All that still uses them only passes them on."""
    operands: dict[Op, list[int]] = defaultdict(list)
    results: dict[Op, list[int]] = defaultdict(list)
    arguments: dict[Block, list[int]] = defaultdict(list)
    for value in (value for trace in traces for value in (*trace.handles, *trace.copies)):
        for user, index in value.uses:
            operands[user].append(index)
        if value.op is not None:
            results[value.op].append(value.index)
        elif value.block is not None:
            arguments[value.block].append(value.index)
    for op, indices in operands.items():
        drop_operands(op, indices)
    for block, indices in arguments.items():
        drop_arguments(block, indices)
    for op, indices in results.items():
        drop_results(op, indices)
        if not (op.results or op.regions or callee_names(op)):
            op.erase()
