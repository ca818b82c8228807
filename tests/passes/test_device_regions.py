"""Gathering accepted ops into as few clusters as possible."""

import random

import numpy as np
import pytest

import tflower.dialects  # noqa: F401
from tflower.interpreter.program import compile_function
from tflower.ir.symbols import symbol_table
from tflower.ir.text.parser import parse
from tflower.ir.verifier import verify
from tflower.ops.core import semantics
from tflower.ops.state.variables import Variable
from tflower.passes.device_regions import form_clusters

F, R = "tensor<f32>", "tensor<!tf_type.resource<tensor<f32>>>"


def function(lines, result):
    body = "\n".join(lines)
    return parse(f"func.func @main(%v0: {F}, %r: {R}) -> {F} {{\n{body}\nreturn {result} : {F} }}")


def cluster(module):
    main = symbol_table(module)["main"]
    clusters = form_clusters(main.body, lambda op: "host" not in op.attrs)
    verify(module)
    return [[op.name for op in each.body][:-1] for each in clusters]


def run(module):
    symbols, variable = symbol_table(module), Variable(np.float32(3))
    [result] = compile_function(symbols["main"], symbols, semantics).run([np.float32(1), variable])
    return result, variable.value


def test_host_ops_that_are_in_no_path_do_not_split_a_cluster():
    lines = [
        f'%a = "tf.Neg"(%v0) : ({F}) -> {F}',
        f'%h = "tf.Exp"(%v0) {{host}} : ({F}) -> {F}',
        f'%b = "tf.Mul"(%a, %h) : ({F}, {F}) -> {F}',
    ]
    assert cluster(function(lines, "%b")) == [["tf.Neg", "tf.Mul"]]


def test_captured_values_count_and_constants_are_copied():
    branch = f'{{ "tf.Yield"(%h) : ({F}) -> () }}'
    lines = [
        f'%c = "tf.Const"() {{value = dense<2.0> : {F}}} : () -> {F}',
        f'%a = "tf.Mul"(%v0, %c) : ({F}, {F}) -> {F}',
        f'%h = "tf.Exp"(%a) {{host}} : ({F}) -> {F}',
        f'%b = "tf.IfRegion"(%c) ({branch}, {branch}) {{is_stateless = true}} : ({F}) -> {F}',
    ]
    module = function(lines, "%b")
    assert cluster(module) == [["tf.Const", "tf.Mul"], ["tf.Const", "tf.IfRegion"]]
    assert "tf.Const" not in [op.name for op in symbol_table(module)["main"].body]


@pytest.mark.parametrize("seed", range(30))
def test_results_and_effects_are_kept(seed):
    choose, lines, count = random.Random(seed), [], 1
    for _ in range(20):
        a, b = (f"%v{choose.randrange(count)}" for _ in range(2))
        mark, kind = "{host}" * (choose.random() < 0.3), choose.randrange(4)
        if kind == 0:
            lines.append(f'"tf.AssignVariableOp"(%r, {a}) {mark} : ({R}, {F}) -> ()')
            continue
        read = f'"tf.ReadVariableOp"(%r) {mark} : ({R})'
        computation = read if kind == 1 else f'"tf.AddV2"({a}, {b}) {mark} : ({F}, {F})'
        lines.append(f"%v{count} = {computation} -> {F}")
        count += 1
    module = function(lines, f"%v{count - 1}")
    before = run(module)
    cluster(module)
    assert run(module) == before
