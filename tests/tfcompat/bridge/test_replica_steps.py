"""The steps that check a replicated graph, and those that spread values over replicas and cores."""

import pytest

import tflower
from tests.support.bridge import TPUS, mlir, transformed
from tests.support.passes import assert_in_order, assert_unchanged, errors, opt
from tflower.tfcompat.bridge.shardings import TILED, Sharding, decoded, on_core

BRIDGE, ROWS = "tf-replicated-clustering-bridge-v2", "{devices=[2,1]0,1}"


def replicated(middle, inputs="%x, %x"):
    kinds = ", ".join(["$F"] * inputs.count("%"))
    return mlir(
        f"""func.func @main(%x: $F) -> $F {{
      "tf.TPUReplicateMetadata"() {{$IN, num_replicas = 2, topology = "", device_assignment = []}}
        : () -> ()
      %in = "tf.TPUReplicatedInput"({inputs}) : ({kinds}) -> $F
      %a = "tf.Neg"(%in) {{$IN}} : ($F) -> $F
      {middle}
      %out:2 = "tf.TPUReplicatedOutput"(%b) : ($F) -> ($F, $F)
      return %out#1 : $F }}""",
        TPUS[:4],
    )


def absolute(attrs="$IN"):
    return f'%b = "tf.Abs"(%a) {{{attrs}}} : ($F) -> $F'


@pytest.mark.parametrize("as_graph", [False, True])
@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (replicated(absolute(), "%x, %x, %x"), "num_replicas=2 no. of inputs=3"),
        (replicated(absolute("")), "non-cluster op = tf.Abs has invalid successor"),
        (replicated(absolute('_tpu_replicate = "d"')), "mismatch clusters"),
        (replicated(absolute('$IN, _XlaSharding = "{maximal device=1}"')), "sharding device 1"),
        (replicated(absolute() + '%s = "tf.AsString"(%a) {$IN} : ($F) -> $S'), "has no strings"),
    ],
    ids=["count", "unmarked", "two_clusters", "core", "string"],
)
def test_a_graph_that_contradicts_its_metadata_is_refused(as_graph, text, fault):
    if as_graph:
        text = opt(text, "tf-functional-to-executor-conversion", "tf-executor-break-up-islands")
    assert any(fault in message for message in errors(text, BRIDGE))


@pytest.mark.parametrize("attrs", ["$IN", "$TPU"])
def test_both_spellings_of_the_mark_are_valid(attrs):
    assert not tflower.opt(replicated(absolute(attrs)), "tf-tpu-validate-inputs").diagnostics


def test_the_interpreter_runs_the_result_with_and_without_the_broadcast():
    text = replicated('%b = "tf.Mul"(%a, %x) {$IN} : ($F, $F) -> $F')
    after = transformed(text, BRIDGE, [[1, -2]])
    assert_in_order(after, "TPUDummyInput", "replicate", "launch", "XlaAllReduce")
    assert "AllReduce" not in transformed(text, BRIDGE + "{xla-broadcast=false}", [[1, -2]])


def broadcasting(type="$F", devices=TPUS[:4]):
    return mlir(
        f"""func.func @main(%x: {type}, %r: $R) {{
      tf_device.replicate(%r as %packed: $R) {{n = 2 : i32, _mirrored_variable_indices = [0]}} {{
        "tf_device.cluster"() ({{
          "tf.A"(%x, %packed) : ({type}, $R) -> ()
          tf_device.return
        }}) {{topology = "", device_assignment = []}} : () -> ()
      }}
      return }}""",
        devices,
    )


def test_a_broadcast_input_goes_before_the_packed_ones():
    assert_in_order(
        opt(broadcasting(), "tf-xla-broadcast"),
        "replicate([%arg0, %0] as %arg2...%arg1 as %arg3..._mirrored_variable_indices = [1]",
        '"tf.A"(...%arg3)',
    )


@pytest.mark.parametrize(
    "text", [broadcasting("$I"), broadcasting("$D"), broadcasting(devices=TPUS[:1])]
)
def test_only_a_float_of_fixed_shape_is_broadcast_and_only_among_tpus(text):
    assert_unchanged(text, "tf-xla-broadcast")


def test_a_broadcast_needs_a_core_for_each_replica():
    assert "1 or 4 replicas" in errors(broadcasting(devices=TPUS), "tf-xla-broadcast")[0]


def test_the_forms_of_a_sharding_agree():
    transposed = Sharding(TILED, (2,), (0, 2, 1, 3))
    assert decoded("{devices=[2,2]<=[2,2]T(1,0) last_tile_dim_replicate}") == transposed
    assert decoded("\x08\x03\x1a\x02\x02\x02\x22\x04\x00\x02\x01\x03\x30\x01") == transposed
    assert decoded(on_core(3)) == decoded("{maximal device=3}")
    assert decoded("\x01\x02") is decoded("{devices=[2]<=[99999999999]}") is None


def sharded(first, second="", aliasing=""):
    return mlir(f"""func.func @main(%x: $M) {{
      %0 = "tf_device.cluster_func"(%x, %x) {{func = @f, num_cores_per_replica = 2,
        use_spmd_for_xla_partitioning = true}} : ($M, $M) -> $M
      return }}
    func.func @f(%x: $M {aliasing}, %y: $M) -> $M {{
      %0 = "tf.Neg"(%x) : ($M) -> $M
      %1 = "tf.XlaSharding"(%0) {{_XlaSharding = "{first}"}} : ($M) -> $M
      %2 = "tf.MatMul"(%1, %y) {{{second}}} : ($M, $M) -> $M
      return %2 : $M }}""")


IDENTIFY, ALIASED = "tf-tpu-sharding-identification", "{tf.aliasing_output = 0}"


@pytest.mark.parametrize(("aliasing", "output"), [("", ""), (ALIASED, ROWS)])
def test_an_annotation_reaches_its_argument_and_the_result_that_replaces_it(aliasing, output):
    assert_in_order(
        opt(sharded(ROWS, aliasing=aliasing), IDENTIFY),
        f'input_sharding_configuration = ["{ROWS}", ""]',
        f'output_sharding_configuration = ["{output}"]',
        f'@f(%arg0: tensor<2x2xf32> {{mhlo.sharding = "{ROWS}"',
    )


@pytest.mark.parametrize("sharding", ["{maximal device=1}", "{devices=[2,1,1]0,1}"])
def test_spmd_is_given_up_for_a_sharding_that_it_cannot_take(sharding):
    first_core = r'"\08\01\1A\01\01\22\01\00"'
    assert_in_order(
        opt(sharded(sharding), IDENTIFY),
        f"input_sharding_configuration = [{first_core}, {first_core}]...partitioning = false",
    )


def test_shardings_that_cannot_hold_are_refused():
    columns = '_XlaSharding = "{devices=[1,2]0,1}"'
    assert "don't match" in errors(sharded(ROWS, columns, ALIASED), IDENTIFY)[0]
    core = 'device = "/device:TPU_REPLICATED_CORE:2"'
    assert "a replica has only 2" in errors(sharded(ROWS, core), IDENTIFY)[0]


def test_a_host_reads_a_partitioned_variable_only_if_each_part_is_the_whole():
    text = mlir("""func.func @main(%v: $R, %w: $R) -> $F {
      %r = "tf.TPUPartitionedInputV2"(%v, %w) {_XlaSharding = "", partition_dims = []}
        : ($R, $R) -> $R
      "tf.A"() : () -> ()
      %x = "tf.ReadVariableOp"(%r) : ($R) -> $F
      "tf_device.cluster_func"(%x) {func = @f, use_spmd_for_xla_partitioning = true} : ($F) -> ()
      return %x : $F }
    func.func @f(%x: $F) { return }""")
    flag = "tf-tpu-resource-partition"
    reads = '%0 = "tf.ReadVariableOp"(%arg0)', '"tf.ReadVariableOp"(%arg1)'
    assert_in_order(opt(text, flag), "tf.A", *reads, "PartitionedInputV2", "return %0")
    split = text.replace('_XlaSharding = ""', '_XlaSharding = "{devices=[2]0,1}"')
    assert "REPLICATED sharding" in errors(split, flag)[0]


def test_an_annotated_vector_gets_a_bound():
    text = mlir("""func.func @main(%x: $F) {
      %y = "tf_device.launch"() ({
        %0 = "tf.TPUAnnotateTensorsWithDynamicShape"(%x) : ($F) -> $F
        tf_device.return %0 : $F }) {device = "h"} : () -> $F
      "tf_device.cluster_func"(%x, %y) {$TPU, func = @f} : ($F, $F) -> ()
      return }
    func.func @f(%x: $F, %y: $F) { return }""")
    after = opt(opt(text, "tf-tpu-annotate-dynamic-shape-inputs"))
    assert_in_order(
        after,
        "(%arg0, %arg0)..._dynamic_arg_index = [1 : i32]",
        "%arg0: tensor<2xf32>, %arg1: tensor<?xf32> {...bounds = [2]",
    )
    assert "launch" not in after


def branches(between, used):
    def branch(operand):
        return f"""({{ %0 = "tf.Neg"({operand}) : ($F) -> $F
            "tf.AssignVariableOp"(%r, %0) : ($R, $F) -> ()
            "tf.Yield"(%0) : ($F) -> () }}, {{ "tf.Yield"({operand}) : ($F) -> () }})
          {{is_stateless = false}} : ($B) -> $F"""

    return mlir(f"""func.func @main(%p: $B, %x: $F, %r: $R) -> ($F, $F) {{
      %y:2 = "tf_device.cluster"() ({{
        %a = "tf.IfRegion"(%p) {branch("%x")}
        %m = {between}
        %b = "tf.IfRegion"(%p) {branch(used)}
        tf_device.return %m, %b : $F, $F }}) : () -> ($F, $F)
      return %y#0, %y#1 : $F, $F }}""")


@pytest.mark.parametrize(
    ("between", "used", "count"),
    [
        ('"tf.Square"(%a) : ($F) -> $F', "%a", 1),
        ('"tf.Square"(%x) : ($F) -> $F', "%m", 1),
        ('"tf.Square"(%a) : ($F) -> $F', "%m", 2),
        ('"tf.ReadVariableOp"(%r) : ($R) -> $F', "%a", 2),
    ],
)
def test_branches_merge_unless_an_op_must_run_between_them(between, used, count):
    calls = [(taken, [1, 2], [5, 7]) for taken in (True, False)]
    after = transformed(branches(between, used), "tf-merge-control-flow", *calls)
    assert after.count("IfRegion") == count
