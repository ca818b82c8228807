"""Keeps on the host the arguments of an If, a While or a call that only its host nodes use.

Lifting takes such an argument out of the device's function. An Identity marked `_xla_is_lifted_arg`
brings it to the host once, outside the function, and a Placeholder inside names that Identity's
cluster in `_xla_lifted_arg_oc`. When the host has functions of its own, it is passed to those.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tflower.analysis.call_graph import CallGraph
from tflower.analysis.callees import defined_callees, passed_operands
from tflower.dialects.tf_executor import FETCH, add_controls, wrapped
from tflower.ir import types
from tflower.ir.attributes import ShapeAttr
from tflower.ir.core import Op, Value, erased_types
from tflower.ir.diagnostics import error
from tflower.ir.named_passes import named_pass
from tflower.passes.outline import Outliner
from tflower.tfcompat.autocluster.editing import (
    insert_before,
    new_node,
    rebuild,
    results_of,
    set_signature,
)
from tflower.tfcompat.autocluster.graph import graph_in, restore_order
from tflower.tfcompat.autocluster.launch.callees import copy_callees

OUTSIDE = "_xla_outside_compilation"
_IS_LIFTED, _LIFTED_FROM = "_xla_is_lifted_arg", "_xla_lifted_arg_oc"


def lift_arguments(node: Op, functions: Sequence[Op], names: Iterator[str]) -> None:
    """`functions` are the node's own copies, and `names` gives unused names for clusters."""
    op = wrapped(node)
    passed, is_loop = passed_operands(op), op.name == "tf.While"
    lifted = [i for i in range(len(passed)) if _is_for_host(functions, i, is_loop)]
    if not lifted:
        return
    for index in lifted:
        name, x = next(names), passed[index]
        attrs = {OUTSIDE: name, _IS_LIFTED: True}
        sender = insert_before(node, new_node("Identity", name, [x], erased_types([x]), attrs))
        add_controls(node, sender.results[-1:])
        for function in functions:
            _stand_in(function, function.body.arguments[index], name)
        if is_loop:
            node.results[index].replace_uses(x)
    rest = [index for index in range(len(passed)) if index not in lifted]
    for function in functions:
        results, is_body = results_of(function), is_loop and function is functions[1]
        returned = [results[index] for index in rest] if is_body else results
        set_signature(function, [function.body.arguments[index] for index in rest], returned)
    operands = [*op.operands[: len(op.operands) - len(passed)], *(passed[i] for i in rest)]
    rebuild(node, operands, rest if is_loop else range(len(op.results)))


def _is_for_host(functions: Sequence[Op], index: int, is_loop: bool) -> bool:
    arguments = [function.body.arguments[index] for function in functions]
    uses = [use for argument in arguments for use in argument.uses]
    if is_loop:
        if results_of(functions[1])[index] is not arguments[1]:
            return False
        uses.remove((graph_in(functions[1]).body.terminator, index))
    is_resource = arguments[0].dtype is types.resource
    return bool(uses) and not is_resource and all(OUTSIDE in user.attrs for user, _ in uses)


def _stand_in(function: Op, argument: Value, name: str) -> None:
    """One Placeholder for each cluster that uses the argument."""
    nodes, stand_ins = graph_in(function).body, dict[str, Value]()
    for user, index in list(argument.uses):
        if user.name == FETCH:
            continue
        if (cluster := user.attrs[OUTSIDE]) not in stand_ins:
            shape = ShapeAttr(argument.tensor_type.erased.shape)
            attrs = {OUTSIDE: cluster, _LIFTED_FROM: name, "shape": shape}
            node = new_node("Placeholder", f"{name}/{cluster}", (), erased_types([argument]), attrs)
            stand_ins[cluster] = nodes.insert(node, nodes.first).results[0]
        user.set_operand(index, stand_ins[cluster])


@named_pass("tf-pass-lifted-arguments")
def pass_lifted_arguments(module: Op) -> None:
    """Passes each lifted argument to the If, While or call whose Placeholder stands for it."""
    outliner = Outliner(module)
    for function in CallGraph(module).bottom_up():
        if function.regions[0].blocks:
            pass_lifted_in(graph_in(function), outliner)


def pass_lifted_in(graph: Op, outliner: Outliner) -> None:
    sources = {
        op.attrs.get(OUTSIDE): node.results[0]
        for node in graph.body
        if (op := wrapped(node)).attrs.get(_IS_LIFTED)
    }
    for node in graph.body:
        op = wrapped(node)
        functions = defined_callees(op, outliner.symbols) or ()
        wanted = dict.fromkeys(name for f in functions for name in _stand_ins(f).values())
        for name in (name for name in wanted if name not in sources):
            message = f"its function needs the lifted argument of '{name}', which is not here"
            raise error("bad-graph", message, op.location)
        if wanted:
            _pass_to(node, {name: sources[name] for name in wanted}, outliner)
    if sources:
        restore_order(graph)


def _stand_ins(function: Op) -> dict[Op, str]:
    ops = {node: wrapped(node) for node in graph_in(function).body}
    return {
        node: op.attrs[_LIFTED_FROM]
        for node, op in ops.items()
        if op.name == "tf.Placeholder" and _LIFTED_FROM in op.attrs
    }


def _pass_to(node: Op, lifted: dict[str, Value], outliner: Outliner) -> None:
    op, added = wrapped(node), erased_types(lifted.values())
    is_loop = op.name == "tf.While"
    for index, function in enumerate(copy_callees(op, outliner, "lifted_arg")):
        arguments = dict(zip(lifted, map(function.body.add_argument, added), strict=True))
        for stand_in, name in _stand_ins(function).items():
            # As an Identity, it keeps its control edges.
            inner = wrapped(stand_in)
            new = new_node("Identity", name, [arguments[name]], erased_types(inner.results))
            add_controls(new, stand_in.operands)
            stand_in.replace_with(insert_before(stand_in, new).results)
        returned = list(arguments.values()) if is_loop and index == 1 else []
        set_signature(function, function.body.arguments, [*results_of(function), *returned])
    operands = [*op.operands, *lifted.values()]
    rebuild(node, operands, range(len(op.results)), added=added if is_loop else ())
