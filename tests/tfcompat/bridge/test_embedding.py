"""Embedding pipelining and sequencing, run against plain models of their schedules."""

import re

import numpy as np
import pytest

import tflower
from tests.support.passes import assert_in_order, assert_unchanged, errors, opt, run

PIPELINE, SEQUENCE = "tf-embedding-pipelining", "tf-embedding-sequencing"
# Each step looks up a table of one entry, trains a weight on it, and updates the table.
TRAINING = """module attributes {tf_saved_model.semantics} {
  "tf_saved_model.global_tensor"() {is_mutable, sym_name = "table", type = I,
    value = dense<1> : I} : () -> ()
  func.func @main(%n: I {tf_saved_model.index_path = ["input_0"]},
      %table: R {tf_saved_model.bound_input = @table})
      -> (I {tf_saved_model.index_path = ["a"]}, I {tf_saved_model.index_path = ["b"]},
          I {tf_saved_model.index_path = ["c"]})
      attributes {tf_saved_model.exported_names = ["main"]} {
    %zero = "tf.Const"() {value = dense<0> : I} : () -> I
    %y:4 = "tf.While"(%zero, %zero, %n, %table) {cond = @more, body = @step, is_stateless = false}
      : (I, I, I, R) -> (I, I, I, R)
    %entry = "tf.ReadVariableOp"(%table) : (R) -> I
    return %y#0, %y#1, %entry : I, I, I
  }
  func.func private @more(%i: I, %weight: I, %n: I, %table: R) -> tensor<i1> {
    %p = "tf.Less"(%i, %n) : (I, I) -> tensor<i1>
    return %p : tensor<i1>
  }
  func.func private @step(%i: I, %weight: I, %n: I, %table: R) -> (I, I, I, R) {
    "tf.TPUReplicateMetadata"() {TPU, num_replicas = 2 : i64} : () -> ()
    %status = "tf.TPUCompilationResult"() {_tpu_compilation_status = "train"}
      : () -> tensor<!tf_type.string>
    %v = "tf.TPUReplicatedInput"(%table) {is_packed = true} : (R) -> R
    %entry = "tf.ReadVariableOp"(%v) {TPU} : (R) -> I
    %looked_up = "tf.AddV2"(%entry, %i) {TPU, _embedding_pipelining = "forward"} : (I, I) -> I
    %twice = "tf.AddV2"(%weight, %weight) {TPU} : (I, I) -> I
    %trained = "tf.AddV2"(%twice, %looked_up) {TPU} : (I, I) -> I
    %out:2 = "tf.TPUReplicatedOutput"(%trained) : (I) -> (I, I)
    %change = "tf.Sub"(%trained, %i) {TPU, _embedding_pipelining = "backward"} : (I, I) -> I
    %mixed = "tf.AddV2"(%change, %looked_up) {TPU} : (I, I) -> I
    "tf.AssignVariableOp"(%v, %mixed) {TPU} : (R, I) -> ()
    %one = "tf.Const"() {value = dense<1> : I} : () -> I
    %next = "tf.AddV2"(%i, %one) : (I, I) -> I
    return %next, %out#0, %n, %table : I, I, I, R
  }
}"""
_WORDS = {"I": "tensor<i64>", "R": "tensor<!tf_type.resource<tensor<i64>>>"}
_WORDS["TPU"] = '_replication_info = "train"'
TRAINING = re.sub(r"\b(I|R|TPU)\b", lambda match: _WORDS[match[0]], TRAINING)


def model(steps, lag):
    """Lookup i sees the updates of the steps before i - lag."""
    weight, tables = 0, [1]
    for i in range(steps):
        looked_up = tables[max(i - lag, 0)] + i
        weight = 2 * weight + looked_up
        tables.append(weight - i + looked_up)
    return [steps, weight, tables[-1]]


@pytest.mark.parametrize("steps", [0, 1, 2, 3, 9])
def test_lookups_are_stale_by_one_step_only_when_pipelined(steps):
    assert (model(steps, 0) == model(steps, 1)) == (steps < 2)
    for text, lag in ((TRAINING, 0), (opt(TRAINING, SEQUENCE), 0), (opt(TRAINING, PIPELINE), 1)):
        assert run(text, np.int64(steps)) == model(steps, lag)


def test_each_function_is_one_replicated_computation():
    for after in (opt(TRAINING, PIPELINE), opt(TRAINING, SEQUENCE)):
        groups = []
        for function in after.split("func.func"):
            own = set(re.findall(r'(?:_replication_info|_status) = "(\w+)"', function))
            assert len(own) == function.count("TPUReplicateMetadata") <= 1
            groups += own
        assert len(set(groups)) == len(groups) >= 3 and "_embedding_pipelining" not in after


def test_the_steady_state_updates_then_trains_then_looks_up():
    body = opt(TRAINING, PIPELINE).partition("private @new_while_body")[2]
    assert_in_order(body, "AssignVariableOp", "TPUReplicatedOutput", "@non_tpu", "ReadVariableOp")


def test_what_is_left_to_sequencing():
    sequential = TRAINING.replace('"backward"', '"backward_sequential"')
    assert_unchanged(sequential, PIPELINE)
    assert_unchanged(TRAINING, f"{PIPELINE}{{disable=true}}")
    assert opt(sequential, PIPELINE, SEQUENCE) == opt(TRAINING, SEQUENCE)


def test_a_condition_on_the_dense_layers_is_refused():
    with pytest.raises(tflower.Error, match="would run a step too long"):
        tflower.opt(TRAINING.replace('Less"(%i,', 'Less"(%weight,'), PIPELINE)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("%next, %out#0", "%next, %mixed", "carries a result of its backward pass"),
        ("is_packed = true", "is_packed = false", "not packed"),
        ('"forward"', '"sideways"', "unknown _embedding_pipelining"),
        ('_status = "train"', '_status = "other"', "not part of the replication region"),
        ('"tf.AssignVariableOp"(%v', '"tf.AssignAddVariableOp"(%v', "only read or assign"),
    ],
)
def test_refusals(old, new, words):
    assert words in errors(TRAINING.replace(old, new), PIPELINE)[0]
