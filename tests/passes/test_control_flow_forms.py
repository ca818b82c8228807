"""If, Case and While, with functions and with regions; and outlining."""

import numpy as np
import pytest

from tests.support.passes import (
    assert_becomes,
    assert_in_order,
    assert_same_results,
    errors,
    opt,
    run,
)
from tests.support.stateful_programs import B, F, I
from tflower.ir.text.parser import parse
from tflower.ir.text.printer import to_text
from tflower.passes.outline import Outliner

TO_FUNCTIONS = "tf-region-control-flow-to-functional"
TO_REGIONS = "tf-functional-control-flow-to-regions"
HINT = "_xla_propagate_compile_time_consts = true"


def unary(name, op):
    body = f'%y = "tf.{op}"(%x) : ({F}) -> {F}\nfunc.return %y : {F}'
    return f"func.func private @{name}(%x: {F}) -> {F} {{ {body} }}\n"


def selecting(op, attrs):
    return f"""{unary("sin", "Sin")} {unary("cos", "Cos")}
    func.func @main(%i: {I}, %x: {F}) -> {F} {{
      %y = "tf.{op}"(%i, %x) {{{attrs}, is_stateless = true, {HINT}}} : ({I}, {F}) -> {F}
      func.return %y : {F}
    }}"""


def loop(passed="%u, %v", forwarded="%u, %v"):
    pair = f"({F}, {F})"
    return f"""
    func.func private @less(%u: {F}, %v: {F}) -> {B} {{
      %c = "tf.Less"(%u, %v) : {pair} -> {B}
      func.return %c : {B}
    }}
    func.func private @step(%u: {F}, %v: {F}) -> {pair} {{
      %h = "tf.Sub"(%u, %v) : {pair} -> {F}
      func.return %v, %h : {F}, {F}
    }}
    func.func @main(%x: {F}, %y: {F}) -> {F} {{
      %w:2 = "tf.WhileRegion"(%x, %y) ({{
        ^bb0(%u: {F}, %v: {F}):
        %c = func.call @less({passed}) : {pair} -> {B}
        "tf.Yield"(%c, {forwarded}) : ({B}, {F}, {F}) -> ()
      }}, {{
        ^bb0(%u: {F}, %v: {F}):
        %n:2 = func.call @step({passed}) : {pair} -> {pair}
        "tf.Yield"(%n#0, %n#1) : {pair} -> ()
      }}) {{is_stateless = true}} : {pair} -> {pair}
      func.return %w#0 : {F}
    }}"""


def test_an_if_comes_back_as_it_was():
    text = selecting("If", "then_branch = @sin, else_branch = @cos")
    regions = opt(text, TO_REGIONS)
    assert_in_order(regions, "tf.ToBool", "tf.IfRegion", "call @sin", "call @cos")
    assert_becomes(regions, TO_FUNCTIONS, text)


@pytest.mark.parametrize("index", [0, 1, 7])
def test_a_case_keeps_its_branches(index):
    text, arguments = selecting("Case", "branches = [@sin, @cos]"), (np.int32(index), np.float32(1))
    assert_same_results(text, TO_REGIONS, *arguments)
    assert_same_results(opt(text, TO_REGIONS), TO_FUNCTIONS, *arguments)


def test_a_loop_reuses_functions_only_if_it_passes_its_arguments_in_order():
    assert_in_order(opt(loop(), TO_FUNCTIONS), "body = @step, cond = @less")
    assert_in_order(opt(loop(passed="%v, %u"), TO_FUNCTIONS), "body = @tf.WhileRegion_body")


def test_a_condition_that_changes_the_carried_values_is_refused():
    assert "its condition changes" in errors(loop(forwarded="%v, %u"), TO_FUNCTIONS)[0]


def test_a_missing_function_is_refused():
    assert errors(selecting("If", "then_branch = @sin, else_branch = @absent"), TO_REGIONS)


@pytest.mark.parametrize(("size", "copies"), [(8, 2), (5000, 1)])
def test_only_small_constants_are_copied_into_branches(size, copies):
    type = f"tensor<{size}xf32>"
    branch = f'{{ "tf.Yield"(%c) : ({type}) -> () }}'
    text = f"""func.func @main(%p: {B}) -> {type} {{
      %c = "tf.Const"() {{value = dense<2.0> : {type}}} : () -> {type}
      %y = "tf.IfRegion"(%p) ({branch}, {branch}) {{is_stateless = true}} : ({B}) -> {type}
      func.return %y : {type}
    }}"""
    assert opt(text, TO_FUNCTIONS).count("tf.Const") == copies


def test_outlining_ops_takes_a_free_name():
    text = f"""func.func @main(%x: {F}) -> {F} {{
      %s = "tf.Sin"(%x) : ({F}) -> {F}
      %c = "tf.Cos"(%s) : ({F}) -> {F}
      %y = "tf.Sub"(%c, %x) : ({F}, {F}) -> {F}
      func.return %y : {F}
    }}"""
    module = parse(text)
    Outliner(module).outline_ops(list(module.body.first.body)[:2], "main")
    outlined = opt(to_text(module))
    assert_in_order(
        outlined, "call @main_0(%arg0)", "tf.Sub", "private @main_0", "tf.Sin", "tf.Cos"
    )
    assert run(outlined, np.float32(2)) == run(text, np.float32(2))
