"""Lifting, read-only references and freezing, as text; and the tf_saved_model verifiers."""

import numpy as np
import pytest

from tests.support.passes import (
    assert_becomes,
    assert_in_order,
    assert_same_results,
    assert_unchanged,
    errors,
    opt,
)
from tests.support.stateful_programs import B, F, R, bound, global_tensor
from tflower.ir.constants import Constant
from tflower.ir.text.parser import parse
from tflower.ir.text.printer import to_text
from tflower.tfcompat.passes.saved_model.freeze_named_variables import freeze_named_variables

LIFT, FREEZE = "tf-resource-op-lifting", "tf-saved-model-freeze-global-tensors"
OPTIMIZE = "tf-saved-model-optimize-global-tensors"
SAVED = "tf_saved_model"


def read(name, handle):
    return f'%{name} = "tf.ReadVariableOp"({handle}) : ({R}) -> {F}\n'


def write(handle, value="%x", op="AssignVariableOp"):
    return f'"tf.{op}"({handle}, {value}) : ({R}, {F}) -> ()\n'


def named(name):
    return f'%{name} = "tf.VarHandleOp"() {{shared_name = "v"}} : () -> {R}\n'


def cluster(body):
    return f'%y = "tf_device.cluster"() ({{ {body} tf_device.return %r : {F} }}) : () -> {F}\n'


def main(body, mutable=True, result="%y"):
    tensors = global_tensor("a", 2.0, mutable) + global_tensor("b", 3.0, mutable)
    head = f"func.func @main(%x: {F}, {bound('a')}, {bound('b')}) -> {F}"
    return f"{tensors}{head} {{\n{body} func.return {result} : {F} }}\n"


def test_lifting_keeps_only_the_last_write():
    text = main(cluster(read("s", "%a") + write("%b") + write("%b", "%s") + read("r", "%b")))
    lifted = f'%y:2 = "tf_device.cluster"() ({{ tf_device.return %s, %s : {F}, {F} }})'
    after = f"{read('s', '%a')} {lifted} : () -> ({F}, {F})\n{write('%b', '%y#1')}"
    assert_becomes(text, LIFT, main(after, result="%y#0"))


def test_no_store_is_forwarded_past_another_use():
    update = write("%a", op="AssignAddVariableOp")
    assert_unchanged(main(cluster(write("%a") + update + read("r", "%a"))), LIFT)


def test_handles_with_one_name_are_lifted_as_one_variable():
    text = main(named("h") + named("k") + cluster(write("%h") + read("r", "%k")))
    assert "ReadVariableOp" not in opt(text, LIFT)


def test_a_variable_passed_twice_is_lifted_as_one():
    callee = f"""func.func private @f(%x: {F}, %u: {R}, %v: {R}) -> {F} {{
      {read("old", "%v")} {write("%u", "%old")} {write("%v")} {read("r", "%u")} func.return %r : {F}
    }}"""
    call = f"%r = func.call @f(%x, %a, %a) : ({F}, {R}, {R}) -> {F}\n"
    text = main(cluster(call)) + callee
    assert_same_results(text, LIFT, np.float32(7))
    assert_in_order(opt(text, LIFT), "ReadVariableOp", "tf_device.cluster", "AssignVariableOp")


def test_a_variable_passed_twice_to_a_loop_is_lifted_as_one():
    state = f"({F}, {R}, {R})"
    head = f"(%x: {F}, %u: {R}, %v: {R})"
    functions = f"""func.func private @going{head} -> {B} {{
      {read("r", "%v")} %c = "tf.Less"(%r, %x) : ({F}, {F}) -> {B}
      func.return %c : {B}
    }}
    func.func private @step{head} -> {state} {{
      {write("%u")} func.return %x, %u, %v : {F}, {R}, {R}
    }}"""
    attrs = "cond = @going, body = @step, is_stateless = false"
    loop = f'%w:3 = "tf.While"(%x, %a, %a) {{{attrs}}} : {state} -> {state}\n'
    text = main(cluster(loop + read("r", "%w#2"))) + functions
    assert_same_results(text, LIFT, np.float32(7))
    assert_in_order(opt(text, LIFT), f'"tf.While"...: ({F}, {F}) ->')


CHOICE = f"""
    %zero = "tf.Const"() {{value = dense<0.0> : {F}}} : () -> {F}
    %p = "tf.Less"(%x, %zero) : ({F}, {F}) -> {B}
    %h = "tf.IfRegion"(%p) ({{ "tf.Yield"(%a) : ({R}) -> () }}, {{ "tf.Yield"(%b) : ({R}) -> () }})
        {{is_stateless = false}} : ({B}) -> {R}
"""


def test_a_variable_chosen_at_run_time_is_neither_lifted_nor_frozen():
    assert (
        "not tied to the same capture" in errors(main(cluster(CHOICE + read("r", "%h"))), LIFT)[0]
    )
    text = main(CHOICE + read("y", "%h"), mutable=False)
    assert "could not freeze" in errors(text, FREEZE)[0]
    assert_unchanged(text, FREEZE + "{allow-mutable-tensors=true}")


def test_a_write_through_a_copy_of_the_handle_counts():
    assert_unchanged(main(CHOICE + write("%h") + read("y", "%a")), OPTIMIZE)


def test_a_function_is_copied_for_each_variable_that_it_is_passed():
    callee = f"func.func private @f(%v: {R}) -> {F} {{ {read('r', '%v')} func.return %r : {F} }}"
    calls = "".join(f"%{v}1 = func.call @f(%{v}) : ({R}) -> {F}\n" for v in "ab")
    text = main(f'{calls} %y = "tf.Sub"(%a1, %b1) : ({F}, {F}) -> {F}\n', mutable=False) + callee
    assert "resource" not in opt(text, FREEZE)
    assert_same_results(text, FREEZE, np.float32(0))


def test_freezing_refuses_what_may_change():
    assert "is not immutable" in errors(main(read("y", "%a")), FREEZE)[0]
    text = main(write("%b") + read("y", "%a"), mutable=False)
    assert errors(text, FREEZE) == ["this op may write an immutable bound input"]


def exported(name="f", arguments="", body="", more=""):
    attrs = f'{SAVED}.exported_names = ["{name}"]{more}'
    return f"func.func @{name}({arguments}) attributes {{{attrs}}} {{ {body} func.return }}\n"


def saved_model(*members):
    return f"module attributes {{{SAVED}.semantics}} {{\n{''.join(members)}}}"


def initializers(*names):
    listed = ", ".join(f"@{name}" for name in names)
    return f'"{SAVED}.session_initializer"() {{initializers = [{listed}]}} : () -> ()\n'


@pytest.mark.parametrize("is_written", [False, True])
def test_a_named_variable_that_is_only_initialized_freezes(is_written):
    constant = f'%x = "tf.Const"() {{value = dense<1.0> : {F}}} : () -> {F}\n'
    serving = named("h") + read("r", "%h") + write("%h", "%r") * is_written
    initializer = exported("init", body=constant + named("h") + write("%h"))
    module = parse(saved_model(initializers("init"), initializer, exported(body=serving)))
    freeze_named_variables(module, lambda handle: Constant.of(np.float32(5)))
    text = opt(to_text(module))
    assert ("VarHandleOp" in text, "dense<5.0" in text) == (is_written, not is_written)


PATH = f"{SAVED}.index_path"
NAMED_INPUT = f"%x: {F} {{{PATH} = []}}"
INIT = f', {SAVED}.initializer_type = "init_op"'
MALFORMED = {
    "duplicate exported name": exported() + exported().replace("@f", "@g"),
    "should be private": "func.func @g() { func.return }",
    "should be public": exported().replace("@f", "private @f"),
    "all arguments should have": exported(arguments=f"%x: {F}"),
    "strings or 64-bit integers": exported(arguments=f"%x: {F} {{{PATH} = [1.5]}}"),
    "invalid symbol 'a'": exported(arguments=bound("a")),
    "expected to have type": global_tensor("a") + exported(arguments=bound("a").replace(R, F)),
    "should precede": global_tensor("a") + exported(arguments=f"{bound('a')}, {NAMED_INPUT}"),
    "internally referenced": exported() + exported("g", body="func.call @f() : () -> ()\n"),
    "does not exist": initializers("absent"),
    "no more than one": initializers() * 2,
    "duplicate values": initializers("f", "g") + exported(more=INIT) + exported("g", more=INIT),
    "static shape": global_tensor("a", 1.0, False).replace(f"type = {F}", "type = tensor<*xf32>"),
    "compatible tensor types": global_tensor("a").replace(f"type = {F}", "type = tensor<2xf32>"),
    "unknown tf_saved_model dialect attribute": exported(more=f", {SAVED}.other"),
}  # fmt: skip


@pytest.mark.parametrize("message", MALFORMED)
def test_a_malformed_saved_model_is_refused(message):
    assert message in errors(saved_model(MALFORMED[message]))[0]


def test_a_table_and_a_handle_in_a_function_verify():
    table, one = "tensor<!tf_type.resource>", "dense<1> : tensor<1xi32>"
    attrs = f'is_mutable, sym_name = "t", type = tensor<1xi32>, value = {one}, keys = {one}'
    text = saved_model(
        f'"{SAVED}.global_tensor"() {{{attrs}}} : () -> ()\n',
        exported(arguments=bound("t").replace(R, table)),
        exported("g", body=f'%h = "{SAVED}.handle_of"() {{global = @t}} : () -> {table}\n'),
    )
    assert "handle_of" in opt(text)


def reference(user, attrs='shared_name = "v"'):
    type = "tensor<!tf_type.f32ref>"
    variable = f'%v = "tf.VariableV2"() {{shape = #tf_type.shape<>, {attrs}}} : () -> {type}\n'
    return main(f'{variable} %y = "tf.{user}"(%v) : ({type}) -> {F}\n')


@pytest.mark.parametrize("attrs", ['shared_name = "v"', '_class = ["loc:@v"]'])
def test_a_reference_that_is_only_read_becomes_a_resource(attrs):
    handle = named("h").replace("{", '{container = "", device = "", ')
    after = main(handle + read("y", "%h"))
    assert_becomes(reference("Identity", attrs), "tf-readonly-references-to-resources", after)


def test_a_reference_with_another_user_is_refused():
    [message] = errors(reference("Neg"), "tf-readonly-references-to-resources")
    assert "but got user tf.Neg" in message


def test_exported_names_need_the_semantics_or_named_inputs():
    assert "immediate parent" in errors(exported())[0]
    assert "exported_names" in opt(exported(arguments=NAMED_INPUT))
