"""The passes over tf_executor graphs, and the dialect's verifiers."""

import pytest

from tests.support.passes import assert_becomes, assert_in_order, assert_unchanged, errors, opt
from tests.support.stateful_programs import B, F, R
from tflower.ir.text.parser import parse
from tflower.ir.text.printer import to_text
from tflower.tfcompat.passes.executor.canonicalize import canonicalize_executor

C = "!tf_executor.control"
SPLIT = ("tf-functional-to-executor-conversion", "tf-executor-break-up-islands")


def function(body, result="%x", head=""):
    arguments = f"%x: {F}, %p: {B}, %a: {R}{head}, %b: {R}{head}"
    return f"func.func @f({arguments}) -> {F} {{\n{body}\nfunc.return {result} : {F}\n}}"


def graph(nodes, fetched="%x"):
    return function(
        f"%g = tf_executor.graph {{\n{nodes}\ntf_executor.fetch {fetched} : {F} }}", "%g"
    )


def island(name, op, operand="%x", controls=""):
    wrapped = f'"tf.{op}"({operand}) : ({F}) -> {F}'
    return f"%{name}, %{name}_done = tf_executor.island({controls}) wraps {wrapped}\n"


def read(name, handle):
    return f'%{name} = "tf.ReadVariableOp"({handle}) : ({R}) -> {F}\n'


def assign(handle):
    return f'"tf.AssignVariableOp"({handle}, %x) : ({R}, {F}) -> ()\n'


def waits(text):
    """For each island that holds a variable's op or an unknown one: whether it has controls."""
    lines = opt(text, *SPLIT).partition("tf_executor.fetch")[0].splitlines()
    return ["island(" in line for line in lines if "Variable" in line or "Custom" in line]


def test_reads_wait_only_for_writes_of_their_variable():
    body = read("r", "%a") + read("s", "%a") + assign("%b") + assign("%a") + read("t", "%b")
    assert waits(function(body)) == [False, False, False, True, True]


def test_arguments_with_one_id_are_one_variable():
    body = assign("%a") + read("r", "%b")
    assert waits(function(body)) == [False, False]
    assert waits(function(body, head=" {tf._resource_arg_unique_id = 0}")) == [False, True]


@pytest.mark.parametrize(("name", "is_same"), [("v", True), ("w", False)])
def test_handles_with_one_name_are_one_variable(name, is_same):
    handles = [
        f'%{handle} = "tf.VarHandleOp"() {{shared_name = "{shared}"}} : () -> {R}\n'
        for handle, shared in (("h", "v"), ("k", name))
    ]
    assert waits(function("".join(handles) + assign("%h") + read("r", "%k"))) == [False, is_same]


def test_an_unknown_op_is_a_barrier():
    body = read("r", "%a") + '"tf.Custom"() : () -> ()\n' + read("s", "%b")
    assert waits(function(body)) == [False, True, True]


def test_a_call_has_the_effects_of_its_function_on_what_it_is_passed():
    callee = f"func.func private @g(%v: {R}, %x: {F}) {{ {assign('%v')} func.return }}"
    call = f"func.call @g(%a, %x) : ({R}, {F}) -> ()\n"
    assert waits(function(call + read("r", "%a") + read("s", "%b")) + callee) == [True, False]


def test_a_loop_that_swaps_handles_may_return_either():
    pair = f"({R}, {R})"
    loop = f"""%w:2 = "tf.WhileRegion"(%a, %b) ({{
      ^bb0(%u: {R}, %v: {R}): "tf.Yield"(%p) : ({B}) -> ()
    }}, {{
      ^bb0(%u: {R}, %v: {R}): "tf.Yield"(%v, %u) : {pair} -> ()
    }}) {{is_stateless = false}} : {pair} -> {pair}\n"""
    assert waits(function(loop + assign("%w#0") + read("r", "%b"))) == [False, True]


def test_breaking_up_needs_a_graph():
    [message] = errors(function(read("r", "%a")), "tf-executor-break-up-islands")
    assert "not one tf_executor.graph" in message


def test_pruning_keeps_what_is_fetched_preserved_or_must_run():
    kept = island("a1", "Abs") + island("n", "Neg", controls="%a1_done")
    text = graph(kept + island("s", "Sin"), "%n")
    assert_becomes(text, "tf-executor-graph-pruning", graph(kept, "%n"))
    assert_unchanged(text, "tf-executor-graph-pruning{ops-to-preserve=tf.Sin}")
    assert_unchanged(text.replace("@f", "@main"), "tf-executor-graph-pruning")
    check = island("c", "CheckNumerics").replace("(%x)", '(%x) {message = ""}')
    assert_unchanged(graph(check), "tf-executor-graph-pruning")


def test_coarsening_stops_at_a_switch():
    nodes = island("s", "Sin") + island("c", "Cos", "%s")
    nodes += f"%no, %yes, %done = tf_executor.Switch %c, %p : {F}\n"
    text = opt(
        graph(nodes + island("n", "Neg", "%yes") + island("m", "Abs", "%n"), "%m"),
        "tf-executor-island-coarsening",
    )
    assert text.count("tf_executor.island") == 2
    assert_in_order(text, "tf.Sin", "tf.Cos", "tf_executor.Switch", "tf.Neg", "tf.Abs")
    [message] = errors(text, "tf-executor-to-functional-conversion")
    assert message.startswith("'tf_executor.Switch' op is not supported")


def test_canonicalizing_removes_what_orders_nothing():
    empty = "%e = tf_executor.island { tf_executor.yield }\n%t = tf_executor.ControlTrigger %e\n"
    plain = function(f'%s = "tf.Sin"(%x) : ({F}) -> {F}', "%s")
    module = parse(graph(empty + island("s", "Sin", controls="%t"), "%s"))
    assert canonicalize_executor(module)
    assert opt(to_text(module)) == opt(plain)
    two_islands = graph(island("s", "Sin") + island("c", "Cos", "%s"), "%c")
    assert not canonicalize_executor(parse(two_islands))


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (f"%l:2 = tf_executor.LoopCond %x : {F}", "operand #0 must be tensor of 1-bit"),
        (f'%t = "tf_executor.ControlTrigger"(%x) : ({F}) -> {C}', "must be variadic of control"),
        (f'%e:2 = "tf_executor.Exit"(%x) : ({F}) -> ({F}, {F})', "result #1 must be control"),
        (
            f'%s:2 = "tf_executor._SwitchN"(%x, %p) {{num_outs = 1}} : ({F}, {B}) -> ({F}, {C})',
            "operand #1 must be tensor of 32-bit",
        ),
    ],
)
def test_malformed_nodes_are_refused(node, message):
    assert message in errors(graph(node))[0]


@pytest.mark.parametrize(
    "node", ["%s:3 = tf_executor._SwitchN %x, %i of 2", "%e:2 = tf_executor.Exit %x"]
)
def test_a_better_known_operand_keeps_the_short_form(node):
    text = opt(graph(f"{node} : tensor<*xf32>").replace("(%x: ", "(%i: tensor<i32>, %x: "))
    assert " : tensor<*xf32>" in text
    assert opt(text) == text


def placed_effects(*ids):
    ops = "\n".join(f'"tf.A"() {{_parallel_execution_ids = "{id}"}} : () -> ()' for id in ids)
    text = opt(f"func.func @main() {{ {ops} return }}", "tf-functional-to-executor-conversion")
    return opt(text, "tf-launch-to-device-attribute{legacy-graph-export=false}")


def test_control_edges_are_left_to_the_last_step_of_export():
    text = placed_effects("", "")
    assert "island(" not in text
    after = opt(text, "tf-executor-update-control-dependencies")
    assert_in_order(after, "%control = ", "%control_0 = ...island(%control)", "fetch %control_0 :")


def test_parallel_branches_wait_only_for_what_is_around_them():
    text = placed_effects("", "r0:0", "r0:1", "")
    assert_in_order(
        opt(text, "tf-executor-update-control-dependencies"),
        *["island(%control) wraps"] * 2,
        "island(%control_0, %control_1) wraps",
    )
    assert "Malformed" in errors(placed_effects("r0"), "tf-executor-update-control-dependencies")[0]
