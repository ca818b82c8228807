"""The bridge's passes that need no host program, by structure and by running before and after."""

import random

import numpy as np
import pytest

from tests.support.bridge import CPU, mlir, run, transformed
from tests.support.passes import assert_in_order, assert_unchanged, errors, opt

X, Y = [1, -2], [3, 5]


@pytest.mark.parametrize(
    "line",
    [
        '%0 = tf_device.remote_run "/job:a" @main(%arg0) : ($F) -> $F',
        'tf_device.send %arg0 "key" "/job:a" {note = true} : $F',
        '%0 = tf_device.receive "key" "/job:a" : $F',
        "tf_device.replicate([%arg0, %arg0] as %arg1: $F, %arg0 as %arg2: $F) {n = 2 : i32} {\n}",
    ],
)
def test_device_ops_print_as_they_parse(line):
    spelled = mlir(line).split("\n")[1]
    assert spelled in opt(mlir(f"func.func @main(%arg0: $F) {{\n{line}\nreturn }}"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("tf_device.replicate {n = 1 : i32} {}", "at least 2"),
        ('tf_device.replicate {n = 2 : i32, devices = {A = ["x"]}} {}', "number of devices (1)"),
        ("tf_device.replicate([%x] as %a: $F) {n = 2 : i32} {}", "replicated input 0"),
        ('"tf_device.launch"() ({ tf_device.return }) : () -> ()', "requires attribute 'device'"),
        ('"tf_device.cluster"() ({ "tf.NoOp"() : () -> () }) : () -> ()', "to end with"),
        ('"tf_device.cluster_func"() {func = @absent} : () -> ()', "undefined function: absent"),
        ('"tf_device.parallel_execute"() : () -> ()', "at least one region"),
        (
            '"tf_device.parallel_execute"() ({ tf_device.return %x : $F }) : () -> $I',
            "concatenated",
        ),
        ('"tf_device.parallel_execute"() ({ tf_device.return %x : $F }) : () -> ()', "must match"),
    ],
)
def test_malformed_device_ops_are_refused(line, message):
    [found] = errors(mlir(f"func.func @main(%x: $F) {{\n{line}\nreturn }}"))
    assert message in found


def test_canonicalizing_drops_only_empty_launches():
    text = """func.func @main(%x: $F) -> $F {{
      %a = "tf_device.launch"() ({{ {} tf_device.return %x : $F }}) {{device = "d"}} : () -> $F
      return %a : $F }}"""
    assert "launch" not in opt(mlir(text.format("")), "canonicalize")
    assert_unchanged(mlir(text.format('"tf.Effect"() : () -> ()')), "canonicalize")


@pytest.mark.parametrize("seed", range(25))
def test_launches_keep_every_dependence(seed):
    choose, lines, count = random.Random(seed), [], 1
    for _ in range(25):
        a, b = (f"%v{choose.randrange(count)}" for _ in range(2))
        device = '{device = "' + choose.choice(["", "a", "b", "c"]) + '"}'
        if choose.random() < 0.15:
            lines.append(f'"tf.AssignVariableOp"(%r, {a}) {device} : ($R, $F) -> ()')
            continue
        read = f'"tf.ReadVariableOp"(%r) {device} : ($R)'
        value = read if choose.random() < 0.2 else f'"tf.Sub"({a}, {b}) {device} : ($F, $F)'
        lines.append(f"%v{count} = {value} -> $F")
        count += 1
    body = "\n".join(lines)
    text = mlir(f"func.func @main(%v0: $F, %r: $R) -> $F {{ {body} return %v{count - 1} : $F }}")
    launches = transformed(text, "tf-device-cluster-formation", (X, Y))
    assert launches.count("device = ") - launches.count('device = ""') == launches.count(".launch")
    calls = "tf-device-launch-outlining,tf-device-convert-launch-func-to-tf-call"
    assert "tf_device" not in transformed(launches, calls, (X, Y))


def test_a_device_attribute_becomes_a_launch_and_back():
    text = mlir("""func.func @main(%x: $F) -> $F {
      %a = "tf.Neg"(%x) {device = "d"} : ($F) -> $F
      %b = "tf.Abs"(%a) {device = ""} : ($F) -> $F
      return %b : $F }""")
    launched = transformed(text, "tf-device-attribute-to-launch", (X,))
    assert launched.count("tf_device.launch") == 1
    assert opt(launched, "tf-launch-to-device-attribute") == opt(text)
    clashing = launched.replace('"tf.Neg"(%arg0)', '"tf.Neg"(%arg0) {device = "e"}')
    assert "conflicting" in errors(clashing, "tf-launch-to-device-attribute")[0]


def test_compile_attributes():
    text = 'func.func @main() {{ "tf.NoOp"() {{{}}} : () -> ()\n return }}'
    flag = "tf-canonicalize-compile-and-replicate-attributes"
    gpu = opt(mlir(text.format('_XlaMustCompile = true, device = "/gpu:0"')), flag)
    assert '{_xla_compile_device_type = "GPU", device' in gpu
    assert "_X" not in opt(mlir(text.format("_XlaMustCompile = false")), flag)
    assert "contradicts" in errors(mlir(text.format("_XlaMustCompile = false, $TPU")), flag)[0]
    legacy = mlir(text.format('_tpu_replicate = "c"'))
    assert opt(legacy, flag) == opt(mlir(text.format("$TPU")))
    assert_unchanged(legacy, f"{flag},tf-convert-to-legacy-compile-and-replicate-attributes")


def test_each_call_gets_a_function_of_its_own():
    twice = """func.func {}(%x: $F) -> $F {{
      %a = func.call @{callee}(%x) : ($F) -> $F
      %b = func.call @{callee}(%a) : ($F) -> $F
      return %b : $F }}"""
    leaf = 'func.func private @g(%x: $F) -> $F { %a = "tf.Sin"(%x) : ($F) -> $F\n return %a : $F }'
    text = twice.format("@main", callee="f") + twice.format("private @f", callee="g") + leaf
    after = transformed(mlir(text), "tf-guarantee-all-funcs-one-use", (X,))
    assert (after.count("private @f"), after.count("private @g")) == (2, 4)
    looping = mlir(twice.format("@main", callee="main"))
    assert "recursive" in errors(looping, "tf-guarantee-all-funcs-one-use")[0]


def test_xla_launch_takes_resources_last_without_changing_other_callers():
    text = mlir("""func.func @main(%r: $R, %x: $F) -> ($F, $F) {
      %a = "tf_device.cluster_func"(%r, %x) {func = @f} : ($R, $F) -> $F
      %b = func.call @f(%r, %x) : ($R, $F) -> $F
      return %a, %b : $F, $F }
    func.func private @f(%r: $R, %x: $F) -> $F { return %x : $F }""")
    assert_in_order(
        opt(text, "tf-xla-rewrite"),
        '"tf.XlaLaunch"(%arg1, %arg0) <{function = @f_0, operandSegmentSizes = array<i32: 0, 1, 1>',
        "call @f(%arg0, %arg1)",
        "@f_0(%arg0: tensor<2xf32>, %arg1: tensor<!tf_type.resource",
    )


def test_only_the_updates_in_clusters_are_decomposed():
    text = mlir("""func.func @main(%r: $R, %x: $F, %i: $I) -> tensor<*xf32> {
      "tf.AssignSubVariableOp"(%r, %x) : ($R, $F) -> ()
      %a = "tf_device.cluster"() ({
        func.call @f(%r, %x) : ($R, $F) -> ()
        %g = "tf.ResourceGather"(%r, %i) {$HOST} : ($R, $I) -> tensor<*xf32>
        tf_device.return %g : tensor<*xf32> }) : () -> tensor<*xf32>
      return %a : tensor<*xf32> }
    func.func private @f(%r: $R, %x: $F) {
      %y = "tf.Square"(%x) : ($F) -> $F
      "tf.AssignAddVariableOp"(%r, %y) : ($R, $F) -> ()
      return }""")
    after = transformed(text, "tf-device-decompose-resource-ops-in-cluster", (X, Y, 1))
    assert_in_order(after, "AssignSubVariableOp", "GatherV2..._xla_outside", "tf.AssignVariableOp")


def test_variables_become_arguments_and_results():
    text = mlir("""func.func @main(%r: $R) {
      %in = "tf.VarHandleOp"() {container = "", shared_name = "in"} : () -> $R
      %out = "tf.VarHandleOp"() {container = "", shared_name = "out"} : () -> $R
      %a = "tf.ReadVariableOp"(%in) : ($R) -> $F
      %b = "tf.ReadVariableOp"(%r) : ($R) -> $F
      %c = "tf.Sub"(%a, %b) : ($F, $F) -> $F
      "tf.AssignVariableOp"(%r, %a) : ($R, $F) -> ()
      "tf.AssignVariableOp"(%out, %c) : ($R, $F) -> ()
      return }""")
    after = opt(text, "tf-promote-resources-to-args")
    assert_in_order(after, 'aliasing_output = 0...resource_name = "in"...->...name = "out"')
    np.testing.assert_array_equal(run(after, X, Y), [Y, np.subtract(Y, X)])
    unread = text.replace('"tf.ReadVariableOp"(%r)', '"tf.Other"(%r)')
    assert "got [tf.Other]" in errors(unread, "tf-promote-resources-to-args")[0]


REPLICATED = """func.func @main(%x: $F, %y: $F, %r: $R) -> ($F, $F, $F) {{
  "tf.TPUReplicateMetadata"() {{$TPU, num_replicas = 2, topology = ""}} : () -> ()
  %p = "tf.TPUReplicatedInput"(%r) {{is_packed = true, is_mirrored_variable = true}} : ($R) -> $R
  %in = "tf.TPUReplicatedInput"(%x, %y) : ($F, $F) -> $F
  %w = "tf.ReadVariableOp"(%p) {{$TPU, device = "/device:TPU:0"}} : ($R) -> $F
  %early = "tf.Neg"(%w) : ($F) -> $F
  %late = "tf.Abs"({}) : ($F) -> $F
  %a = "tf.Mul"(%in, %w) {{$TPU}} : ($F, $F) -> $F
  %b = "tf.AddV2"(%a, %late) {{$TPU}} : ($F, $F) -> $F
  %out:2 = "tf.TPUReplicatedOutput"(%b) : ($F) -> ($F, $F)
  return %out#0, %out#1, %early : $F, $F, $F }}"""


def test_a_replicated_cluster_runs_on_each_input():
    after = opt(mlir(REPLICATED.format("%x")), "tf-tpu-cluster-formation")
    assert_in_order(
        after,
        "tf.Abs",
        "replicate([%arg0, %arg1] as ..., %arg2 as ...{_mirrored_variable_indices = [1], n = 2",
        'cluster"...',
        '"tf.ReadVariableOp"(%arg4) :',
        '_replication_info = "c"',
        "tf.Neg",
    )
    np.testing.assert_array_equal(run(after, X, Y, [2, 3]), [[3, -4], [7, 17], [-2, -3], [2, 3]])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"tf.Abs"(%x)', '"tf.Abs"(%w)', "cyclic dependency"),
        ("num_replicas = 2", "num_replicas = 3", "requires 3 operands"),
        ('"tf.Neg"(%w)', '"tf.Neg"(%in)', "in no replicated cluster"),
        ('"tf.Neg"(%w)', '"tf.Neg"(%w) {_replication_info = "c"}', "both or none"),
    ],
)
def test_a_cluster_that_cannot_be_formed_is_refused(old, new, message):
    text = mlir(REPLICATED.format("%x").replace(old, new))
    assert message in errors(text, "tf-tpu-cluster-formation")[0]


def test_partitioned_values_are_joined_and_split_under_the_replicate():
    whole, pair = "tensor<4xf32>", "($F, $F)"
    text = mlir(f"""func.func @main(%a: $F, %b: $F, %c: $F, %d: $F) -> ($F, $F, $F, $F) {{
      "tf.TPUReplicateMetadata"() {{$TPU, num_replicas = 2, num_cores_per_replica = 2}} : () -> ()
      %0 = "tf.TPUPartitionedInput"(%a, %b) {{partition_dim = 0}} : {pair} -> {whole}
      %1 = "tf.TPUPartitionedInput"(%c, %d) {{partition_dim = 0}} : {pair} -> {whole}
      %2 = "tf.TPUReplicatedInput"(%0, %1) : ({whole}, {whole}) -> {whole}
      %3 = "tf.Neg"(%2) {{$TPU}} : ({whole}) -> {whole}
      %4:2 = "tf.TPUReplicatedOutput"(%3) : ({whole}) -> ({whole}, {whole})
      %5 = "tf.Identity"(%4#0) : ({whole}) -> {whole}
      %6:2 = "tf.TPUPartitionedOutput"(%5) {{partition_dim = 0}} : ({whole}) -> {pair}
      %7:2 = "tf.TPUPartitionedOutput"(%4#1) {{partition_dim = 0}} : ({whole}) -> {pair}
      return %6#0, %6#1, %7#0, %7#1 : $F, $F, $F, $F }}""")
    steps = "tf-tpu-partitioned-op-conversion,tf-tpu-reorder-replicate-partitioned-inputs"
    assert_in_order(
        opt(text, steps, "tf-tpu-cluster-formation"),
        "replicate([%arg0, %arg2] as %arg4...[%arg1, %arg3] as %arg5",
        "TPUPartitionedInputV2...(%arg4, %arg5)...partition_dims = [2]",
        "tf_device.cluster",
        "TPUPartitionedOutputV2",
        "return %0#0, %0#2, %0#1, %0#3",
    )


def test_shared_variables_are_read_before_the_replicas_and_written_after():
    text = mlir(f"""func.func @main(%x: $F, %r: $R {{tf.device = "{CPU}"}}, %w: $R, %far: $R) {{
      tf_device.replicate([%x, %x] as %each: $F) {{n = 2 : i32}} {{
        %a = "tf.ReadVariableOp"(%r) : ($R) -> $F
        %f = "tf.ReadVariableOp"(%far) : ($R) -> $F
        %b = "tf_device.cluster_func"(%each, %a, %f) {{func = @f}} : ($F, $F, $F) -> $F
        "tf.AssignVariableOp"(%w, %b) : ($R, $F) -> ()
      }}
      return }}
    func.func private @f(%a: $F, %b: $F, %c: $F) -> $F {{ return %b : $F }}""")
    steps = [
        "tf-hoist-broadcast-read",
        "tf-tpu-resource-read-for-write",
        "tf-device-mark-input-output-aliases",
        "tf-annotate-parameter-replication",
        "tf-hoist-replicate-invariant-resource-writes",
    ]
    assert_in_order(
        transformed(text, ",".join(steps), (X, Y, X, X)),
        'ReadVariableOp"(%arg1)',
        "tf_device.replicate",
        'ReadVariableOp"(%arg3)',
        'ReadVariableOp"(%arg2)',
        "tf_device.return",
        'AssignVariableOp"(%arg2, %1#0)',
        "@f(%arg0: tensor<2xf32>, %arg1...is_same_data...%arg3...tf.aliasing_output = 0",
    )


def test_a_resource_takes_its_device_into_callees():
    text = mlir("""func.func @main(%a: $R {tf.device = "/CPU:0"}, %b: $R {tf.device = "/CPU:1"}) {
      func.call @f(%a) : ($R) -> ()
      func.call @f(%a) : ($R) -> ()
      return }
    func.func private @f(%r: $R) { %i = "tf.Identity"(%r) : ($R) -> $R\n return }""")
    after = opt(text, "tf-resource-device-inference")
    assert_in_order(after, 'private @f...tf.device = "/CPU:0"', 'Identity...{device = "/CPU:0"}')
    clashing = text.replace("(%a)", "(%b)", 1)
    assert "Conflicting" in errors(clashing, "tf-resource-device-inference")[0]


@pytest.mark.parametrize("trains", [False, True])
def test_embedding_ops_are_completed(trains):
    layer, string = '_tpu_embedding_layer = "a"', "tensor<!tf_type.string>"
    send = (
        f'"tf.SendTPUEmbeddingGradients"(%a) {{{layer}, config = "c", N = 1, NN = 0}} : ($F) -> ()'
    )
    text = mlir(f"""func.func @main(%i: $I, %x: $F, %mode: {string}) {{
      "tf.EnqueueTPUEmbeddingArbitraryTensorBatch"(%i, %i, %x, %mode) {{{layer}}}
        : ($I, $I, $F, {string}) -> ()
      %a = "tf.RecvTPUEmbeddingActivations"() {{{layer}, config = "c"}} : () -> $F
      {send * trains}
      return }}""")
    assert_in_order(
        opt(text, "tf-tpu-update-embedding-enqueue-op-inputs,tf-rewrite-tpu-embedding-ops"),
        '%0 = "tf.XlaRecvTPUEmbeddingDeduplicationData"',
        'dense<"train">' if trains else 'dense<"inference">',
        'XlaRecvTPUEmbeddingActivations"(%0)',
        'XlaSendTPUEmbeddingGradients"(%1, %0)...array<i32: 1, 0, 1>' * trains,
    )


def test_ops_that_leave_a_launch_can_get_islands_of_their_own():
    text = mlir("""func.func @main(%x: $F) -> $F {
      %y = "tf_device.launch"() ({
        %0 = "tf.Neg"(%x) : ($F) -> $F
        %1 = "tf.Abs"(%0) : ($F) -> $F
        tf_device.return %1 : $F
      }) {device = "CPU:0"} : () -> $F
      func.return %y : $F
    }""")
    graph, flag = opt(text, "tf-functional-to-executor-conversion"), "tf-launch-to-device-attribute"
    assert "wraps" not in opt(graph, flag)
    assert transformed(graph, flag + "{legacy-graph-export=false}", [[1, -2]]).count("wraps") == 2


def test_a_cluster_that_returns_too_little_is_refused():
    text = mlir("""func.func @main() -> $F {
      %y = "tf_device.cluster"() ({ tf_device.return }) : () -> $F
      func.return %y : $F
    }""")
    assert "results that its body returns" in errors(text, "tf-xla-inline-device-ops")[0]
