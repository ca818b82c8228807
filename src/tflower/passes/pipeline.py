"""From a module as imported to flat functions of typed tf ops. Every back end starts from here."""

from __future__ import annotations

from tflower.ir.pass_manager import Before, Pass, check_order
from tflower.passes.arrays_to_lists import arrays_to_lists
from tflower.passes.bind_globals import bind_globals
from tflower.passes.control_flow.unify import unify_control_flow
from tflower.passes.dead_state import remove_dead_state
from tflower.passes.executor_to_functional import executor_to_functional
from tflower.passes.expand_xla_ops import expand_xla_ops
from tflower.passes.forward_invariants import forward_invariants
from tflower.passes.freeze_variables import freeze_variables
from tflower.passes.inline import inline_calls
from tflower.passes.origins import record_origins
from tflower.passes.prune import remove_dead_functions, remove_dead_ops
from tflower.passes.simplify import simplify
from tflower.passes.twin_signatures import merge_twin_signatures, separate_twin_signatures

PASSES: list[Pass] = [
    executor_to_functional,
    unify_control_flow,
    inline_calls,
    bind_globals,
    remove_dead_functions,
    record_origins,
    forward_invariants,
    remove_dead_ops,
    arrays_to_lists,
    freeze_variables,
    simplify,
    expand_xla_ops,
    remove_dead_state,
]
ALL_PASSES = [*PASSES, merge_twin_signatures, separate_twin_signatures]

ORDER = [
    Before(executor_to_functional, inline_calls, "an island holds one op, not a function's body"),
    Before(unify_control_flow, inline_calls, "it knows one spelling of If, Case and While"),
    Before(inline_calls, record_origins, "a node in a function is a different tensor in each call"),
    Before(inline_calls, freeze_variables, "a call hides who writes a variable"),
    Before(remove_dead_ops, freeze_variables, "a dead use of a variable would count as a write"),
    Before(bind_globals, freeze_variables, "only a signature's arguments are searched for writes"),
    Before(forward_invariants, freeze_variables, "a loop hides that its body only reads"),
    Before(forward_invariants, arrays_to_lists, "a loop hides which array a handle is"),
    Before(record_origins, simplify, "rewrites can only pass on origins that exist"),
    Before(simplify, remove_dead_state, "a branch that is never taken would keep its seed alive"),
    Before(simplify, expand_xla_ops, "its rules need ranks, and settings that are constants"),
    Before(freeze_variables, simplify, "only frozen weights fold"),
]

check_order(PASSES, ORDER)
