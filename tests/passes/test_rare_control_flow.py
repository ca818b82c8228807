"""Every form of control flow that the parser takes converts, and gives what it means."""

import numpy as np
import pytest

import tflower
from tests.support.running import run_litert
from tests.support.stateful_programs import B, F, I

FUNCTIONS = f"""
func.func private @double(%x: {F}) -> {F} {{
  %y = "tf.AddV2"(%x, %x) : ({F}, {F}) -> {F}
  func.return %y : {F}
}}
func.func private @negate(%x: {F}) -> {F} {{
  cf.br ^next(%x : {F})
^next(%same: {F}):
  %y = "tf.Neg"(%same) : ({F}) -> {F}
  func.return %y : {F}
}}
func.func private @is_small(%x: {F}) -> {B} {{
  %limit = "tf.Const"() {{value = dense<10.0> : {F}}} : () -> {F}
  %c = "tf.Less"(%x, %limit) : ({F}, {F}) -> {B}
  func.return %c : {B}
}}
func.func private @add_index(%i: {I}, %x: {F}) -> {F} {{
  %f = "tf.Cast"(%i) : ({I}) -> {F}
  %y = "tf.AddV2"(%x, %f) : ({F}, {F}) -> {F}
  func.return %y : {F}
}}"""


def calling(name):
    return f"""{{
      %r = func.call @{name}(%x) : ({F}) -> {F}
      "tf.Yield"(%r) : ({F}) -> ()
    }}"""


def case_region(*branches):
    return (
        f'%y = "tf.CaseRegion"(%i) ({", ".join(branches)}) {{is_stateless = true}} : ({I}) -> {F}'
    )


def while_region(passed):
    return f"""%y = "tf.WhileRegion"(%x) ({{
    ^bb0(%u: {F}):
      %c = func.call @is_small(%u) : ({F}) -> {B}
      "tf.Yield"(%c, {passed}) : ({B}, {F}) -> ()
    }}, {{
    ^bb0(%u: {F}):
      %r = func.call @double(%u) : ({F}) -> {F}
      "tf.Yield"(%r) : ({F}) -> ()
    }}) {{is_stateless = true}} : ({F}) -> {F}"""


def counting(delta):
    return f"""%zero = "tf.Const"() {{value = dense<0> : {I}}} : () -> {I}
    %delta = "tf.Const"() {{value = dense<{delta}> : {I}}} : () -> {I}
    %y = "tf.For"(%zero, %i, %delta, %x) {{body = @add_index}} : ({I}, {I}, {I}, {F}) -> {F}"""


IN_GRAPH = f"""{{
  %g = tf_executor.graph {{
    %r, %done = tf_executor.island wraps "tf.Square"(%x) : ({F}) -> {F}
    tf_executor.fetch %r : {F}
  }}
  "tf.Yield"(%g) : ({F}) -> ()
}}"""
BRANCHES = f"{{then_branch = @double, else_branch = @negate}} : ({I}, {F}) -> {F}"
LOOP = f"{{cond = @is_small, body = @double}} : ({F}) -> {F}"
# What each gives for x = 3, and i = -2, 0, 1 and 4.
FORMS = {
    "case_region": (case_region(calling("double"), calling("negate"), IN_GRAPH), [9, 6, -3, 9]),
    "one_branch": (case_region(calling("double")), [6] * 4),
    "passing_condition": (while_region("%u"), [12] * 4),
    "stateless_if": (f'%y = "tf.StatelessIf"(%i, %x) {BRANCHES}', [6, -3, 6, 6]),
    "xla_if": (f'%y = "tf.XlaIf"(%i, %x) {BRANCHES}', [6, -3, 6, 6]),
    "xla_while": (f'%y = "tf.XlaWhile"(%x) {LOOP}', [12] * 4),
    "count_up": (counting(1), [3, 3, 3, 9]),
    "count_down": (counting(-1), [2, 3, 3, 3]),
    "cluster": (
        f"""%y = "tf_device.cluster"() ({{
          %r = func.call @negate(%x) : ({F}) -> {F}
          tf_device.return %r : {F}
        }}) : () -> {F}""",
        [-3] * 4,
    ),
}


def converted(tmp_path, body):
    main = f"func.func @main(%i: {I}, %x: {F}) -> {F} {{ {body}\n func.return %y : {F} }}"
    (path := tmp_path / "model.mlir").write_text(FUNCTIONS + main)
    return bytes(tflower.convert(path, verify=False))


@pytest.mark.parametrize("form", FORMS)
def test_it_converts(form, tmp_path):
    body, expected = FORMS[form]
    model = converted(tmp_path, body)
    feeds = [{"input_0": np.array(i, "i4"), "input_1": np.array(3, "f4")} for i in (-2, 0, 1, 4)]
    assert [y.item() for x in feeds for y in run_litert(model, x, "main").values()] == expected


def test_a_condition_may_not_change_what_it_passes_on(tmp_path):
    with pytest.raises(tflower.Error, match="changes the values"):
        converted(tmp_path, while_region("%x"))


@pytest.mark.parametrize(
    ("body", "words"),
    [("cf.br ^again ^again: cf.br ^again", "never ends"), ('"my.op"() : () -> ()', "does not end")],
)
def test_a_function_that_never_returns_is_refused(body, words, tmp_path):
    main = "func.func @main(%x: tensor<f32>) -> tensor<f32> { func.return %x : tensor<f32> }"
    text = f"func.func private @f() {{ {body} }} {main}"
    (path := tmp_path / "model.mlir").write_text(text)
    with pytest.raises(tflower.Error, match=words):
        tflower.convert(path, verify=False)
