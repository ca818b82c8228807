"""ReduceDataset and its decomposition, against plain Python."""

import numpy as np
import pytest

from tests.support.passes import assert_in_order, assert_unchanged, errors, opt, run

PASS = "tf-decompose-reduce-dataset"
SCALAR, DATASET = "tensor<i64>", "tensor<!tf_type.variant>"
LAYOUT = "output_shapes = [#tf_type.shape<*>], output_types = [i64]"
RANGE = f"""%data = "tf.RangeDataset"(%zero, %n, %one) {{{LAYOUT}}}
  : ({SCALAR}, {SCALAR}, {SCALAR}) -> {DATASET}"""
SLICES = f"""%all = "tf.Range"(%zero, %n, %one) : ({SCALAR}, {SCALAR}, {SCALAR}) -> tensor<?xi64>
  %data = "tf.TensorSliceDataset"(%all) {{output_shapes = [#tf_type.shape<>]}}
  : (tensor<?xi64>) -> {DATASET}"""


def batched(drop):
    return f"""{RANGE.replace("%data", "%rows")}
      %drop = "tf.Const"() {{value = dense<{drop}> : tensor<i1>}} : () -> tensor<i1>
      %data = "tf.BatchDatasetV2"(%rows, %k, %drop) {{{LAYOUT}}}
        : ({DATASET}, {SCALAR}, tensor<i1>) -> {DATASET}"""


def program(dataset, marked=True):
    """The state is `state * k + sum(element)`, and a count of the elements."""
    return f"""
    func.func @main(%n: {SCALAR}, %k: {SCALAR}) -> ({SCALAR}, {SCALAR}) {{
      %zero = "tf.Const"() {{value = dense<0> : {SCALAR}}} : () -> {SCALAR}
      %one = "tf.Const"() {{value = dense<1> : {SCALAR}}} : () -> {SCALAR}
      {dataset}
      %y:2 = "tf.ReduceDataset"(%data, %one, %zero, %k) {{f = @step, Tstate = [i64, i64],
        Targuments = [i64], output_types = [i64, i64], device = "/device:GPU:0",
        output_shapes = [#tf_type.shape<>, #tf_type.shape<>]
        {', _xla_compile_device_type = "GPU"' * marked}}}
        : ({DATASET}, {SCALAR}, {SCALAR}, {SCALAR}) -> ({SCALAR}, {SCALAR})
      return %y#0, %y#1 : {SCALAR}, {SCALAR}
    }}
    func.func private @step(%state: {SCALAR}, %count: {SCALAR}, %x: tensor<*xi64>, %k: {SCALAR})
        -> ({SCALAR}, {SCALAR}) {{
      %one = "tf.Const"() {{value = dense<1> : {SCALAR}}} : () -> {SCALAR}
      %last = "tf.Const"() {{value = dense<-1> : tensor<1xi32>}} : () -> tensor<1xi32>
      %flat = "tf.Reshape"(%x, %last) : (tensor<*xi64>, tensor<1xi32>) -> tensor<?xi64>
      %sum = "tf.Sum"(%flat, %last) : (tensor<?xi64>, tensor<1xi32>) -> {SCALAR}
      %scaled = "tf.Mul"(%state, %k) : ({SCALAR}, {SCALAR}) -> {SCALAR}
      %new = "tf.AddV2"(%scaled, %sum) : ({SCALAR}, {SCALAR}) -> {SCALAR}
      %more = "tf.AddV2"(%count, %one) : ({SCALAR}, {SCALAR}) -> {SCALAR}
      return %new, %more : {SCALAR}, {SCALAR}
    }}"""


DATASETS = {
    "range": (RANGE, range),
    "slices": (SLICES, range),
    "batches": (batched("false"), lambda n: [sum(range(n)[i : i + 3]) for i in range(0, n, 3)]),
    "whole_batches": (batched("true"), lambda n: [3 * i + 3 for i in range(0, n - 2, 3)]),
}


@pytest.mark.parametrize("name", DATASETS)
@pytest.mark.parametrize("n", [0, 1, 7])
def test_both_forms_reduce_in_order(name, n):
    dataset, sums = DATASETS[name]
    state = 1
    for total in sums(n):
        state = state * 3 + total
    for text in (program(dataset), opt(program(dataset), PASS)):
        assert run(text, np.int64(n), np.int64(3)) == [state, len(sums(n))]


def test_only_the_call_is_compiled():
    after = opt(program(RANGE), PASS)
    call = 'call @step...{_xla_compile_device_type = "GPU", device = "/device:GPU:0"}'
    assert_in_order(after, "MakeIterator", "WhileRegion", "GetNextAsOptional", "IfRegion", call)
    assert after.count("_xla_compile_device_type") == 1 and "ReduceDataset" not in after
    assert_unchanged(program(RANGE, marked=False), PASS)


def test_a_function_that_does_not_fit():
    assert (
        "needs 'main' to map" in errors(program(RANGE).replace("f = @step", "f = @main"), PASS)[0]
    )
