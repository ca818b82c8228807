"""The replicated bridge's result on several XLA devices, against the graph before clustering."""

import numpy as np
import pytest

from tests.support.bridge import CPU, TPUS, mlir, recorded, run, run_main
from tests.support.passes import opt
from tests.support.replica_devices import run_on_devices
from tests.support.replicas import WithPartitions, unrolled
from tflower.formats import protos

pytest.importorskip("jax")
BRIDGE = "tf-replicated-clustering-bridge-v2"


def escaped(name, **fields):
    data = protos.to_bytes(protos.new(name, **fields))
    return '"' + "".join(f"\\{byte:02X}" for byte in data) + '"'


def tiled(*counts):
    fields = {"tile_assignment_dimensions": counts, "tile_assignment_devices": [0, 1]}
    return escaped("xla.OpSharding", type=3, **fields)


def metadata(replicas, cores=1):
    places = [0, 0, 0, 0, 0, 0, 0, 1, 1, 0, 0, 0, 1, 0, 0, 1]
    mesh = {"mesh_shape": [2, 1, 1, 2], "num_tasks": 1, "num_tpu_devices_per_task": 4}
    topology = escaped("tpu.TopologyProto", device_coordinates=places, **mesh)
    return f""""tf.TPUReplicateMetadata"() {{$IN, num_replicas = {replicas},
        num_cores_per_replica = {cores}, use_spmd_for_xla_partitioning = true,
        topology = {topology}, device_assignment = {places[: 4 * replicas * cores]}}} : () -> ()"""


def groups(*members):
    shape = "x".join(map(str, np.shape(members)))
    type = f"tensor<{shape}xi32>"
    return f'"tf.Const"() {{value = dense<{list(members)}> : {type}}} : () -> {type}'


ON_CPU = f'{{tf.device = "{CPU}"}}'
ROWS, COLUMNS = (
    f"_XlaSharding = {tiled(*counts)}, partition_dims = {list(counts)}"
    for counts in [(2, 1), (1, 2)]
)
ROW, COLUMN = "tensor<1x2xf32>", "tensor<2x1xf32>"
PART, WHOLE = (f"tensor<!tf_type.resource<{held}>>" for held in (COLUMN, "$M"))

# A shared variable is read once and broadcast, summed over pairs of replicas, and written once.
SHARED = f"""func.func @main(%a: $F, %b: $F, %c: $F, %d: $F, %shift: $F, %w: $R {ON_CPU})
    -> ($F, $F, $F, $F) {{
  {metadata(4)}
  %x = "tf.TPUReplicatedInput"(%a, %b, %c, %d) : ($F, $F, $F, $F) -> $F
  %packed = "tf.TPUReplicatedInput"(%shift) {{is_packed = true}} : ($F) -> $F
  %pairs = {groups([0, 2], [1, 3])}
  %all = {groups([0, 1, 2, 3])}
  %old = "tf.ReadVariableOp"(%w) {{$IN}} : ($R) -> $F
  %y = "tf.Mul"(%x, %old) {{$IN}} : ($F, $F) -> $F
  %paired = "tf.CrossReplicaSum"(%y, %pairs) {{$IN}} : ($F, tensor<2x2xi32>) -> $F
  %new = "tf.CrossReplicaSum"(%y, %all) {{$IN}} : ($F, tensor<1x4xi32>) -> $F
  "tf.AssignVariableOp"(%w, %new) {{$IN}} : ($R, $F) -> ()
  %id = "tf.XlaReplicaId"() {{$IN}} : () -> $I
  %scale = "tf.Cast"(%id) {{$IN}} : ($I) -> tensor<f32>
  %own = "tf.Mul"(%packed, %scale) {{$IN}} : ($F, tensor<f32>) -> $F
  %z = "tf.Sub"(%paired, %own) {{$IN}} : ($F, $F) -> $F
  %out:4 = "tf.TPUReplicatedOutput"(%z) : ($F) -> ($F, $F, $F, $F)
  return %out#0, %out#1, %out#2, %out#3 : $F, $F, $F, $F }}"""

# Each replica trains its own copy, on a gradient that goes through its host before the sum.
MIRRORED = f"""func.func @main(%a: $F, %b: $F, %v: $R, %w: $R) -> ($F, $F) {{
  {metadata(2)}
  %x = "tf.TPUReplicatedInput"(%a, %b) : ($F, $F) -> $F
  %r = "tf.TPUReplicatedInput"(%v, %w) {{is_mirrored_variable = true}} : ($R, $R) -> $R
  %all = {groups([0, 1])}
  %rate = "tf.Const"() {{value = dense<0.5> : tensor<f32>}} : () -> tensor<f32>
  %old = "tf.ReadVariableOp"(%r) {{$IN}} : ($R) -> $F
  %y = "tf.Mul"(%x, %old) {{$IN}} : ($F, $F) -> $F
  %text = "tf.AsString"(%y) {{$IN, $HOST, precision = 1}} : ($F) -> $S
  %rounded = "tf.StringToNumber"(%text) {{$IN, $HOST}} : ($S) -> $F
  %sum = "tf.CrossReplicaSum"(%rounded, %all) {{$IN}} : ($F, tensor<1x2xi32>) -> $F
  "tf.ResourceApplyGradientDescent"(%r, %rate, %sum) {{$IN}} : ($R, tensor<f32>, $F) -> ()
  %z = "tf.Sub"(%sum, %y) {{$IN}} : ($F, $F) -> $F
  %out:2 = "tf.TPUReplicatedOutput"(%z) : ($F) -> ($F, $F)
  return %out#0, %out#1 : $F, $F }}"""

# Two replicas of two cores. Inputs and results are in rows, and each variable is in columns.
PARTITIONED = f"""func.func @main(%a0: {ROW}, %a1: {ROW}, %b0: {ROW}, %b1: {ROW},
    %v0: {PART}, %v1: {PART}, %w0: {PART}, %w1: {PART}) -> ({ROW}, {ROW}, {ROW}, {ROW}) {{
  {metadata(2, 2)}
  %a = "tf.TPUPartitionedInputV2"(%a0, %a1) {{{ROWS}}} : ({ROW}, {ROW}) -> $M
  %b = "tf.TPUPartitionedInputV2"(%b0, %b1) {{{ROWS}}} : ({ROW}, {ROW}) -> $M
  %v = "tf.TPUPartitionedInputV2"(%v0, %v1) {{{COLUMNS}}} : ({PART}, {PART}) -> {WHOLE}
  %w = "tf.TPUPartitionedInputV2"(%w0, %w1) {{{COLUMNS}}} : ({PART}, {PART}) -> {WHOLE}
  %x = "tf.TPUReplicatedInput"(%a, %b) : ($M, $M) -> $M
  %r = "tf.TPUReplicatedInput"(%v, %w) : ({WHOLE}, {WHOLE}) -> {WHOLE}
  %all = {groups([0, 1])}
  %old = "tf.ReadVariableOp"(%r) {{$IN}} : ({WHOLE}) -> $M
  %y = "tf.MatMul"(%x, %old) {{$IN}} : ($M, $M) -> $M
  %sum = "tf.CrossReplicaSum"(%y, %all) {{$IN}} : ($M, tensor<1x2xi32>) -> $M
  "tf.AssignSubVariableOp"(%r, %sum) {{$IN}} : ({WHOLE}, $M) -> ()
  %out:2 = "tf.TPUReplicatedOutput"(%y) : ($M) -> ($M, $M)
  %p:2 = "tf.TPUPartitionedOutputV2"(%out#0) {{{ROWS}}} : ($M) -> ({ROW}, {ROW})
  %q:2 = "tf.TPUPartitionedOutputV2"(%out#1) {{{ROWS}}} : ($M) -> ({ROW}, {ROW})
  return %p#0, %p#1, %q#0, %q#1 : {ROW}, {ROW}, {ROW}, {ROW} }}"""

# Only annotations say that the shared weights and the result are in parts.
ANNOTATED = f"""func.func @main(%a: $M, %b: $M, %w: $M) -> ($M, $M) {{
  {metadata(2, 2)}
  %x = "tf.TPUReplicatedInput"(%a, %b) : ($M, $M) -> $M
  %split = "tf.XlaSharding"(%w) {{$IN, _XlaSharding = {tiled(1, 2)}}} : ($M) -> $M
  %y = "tf.MatMul"(%x, %split) {{$IN}} : ($M, $M) -> $M
  %rows = "tf.XlaSharding"(%y) {{$IN, _XlaSharding = {tiled(2, 1)}}} : ($M) -> $M
  %z = "tf.Tanh"(%rows) {{$IN}} : ($M) -> $M
  %out:2 = "tf.TPUReplicatedOutput"(%z) : ($M) -> ($M, $M)
  return %out#0, %out#1 : $M, $M }}"""


def randoms(*shapes):
    generator = np.random.default_rng(0)
    return [generator.normal(size=shape).astype(np.float32) for shape in shapes]


# The graph, its arguments, how many devices must take part, and what the bridge must have made.
CASES = {
    "shared": (mlir(SHARED, TPUS), randoms(*[2] * 6), 4, "TPUDummyInput"),
    "mirrored": (mlir(MIRRORED, TPUS), randoms(*[2] * 4), 2, "_XlaHostComputeMlir"),
    "partitioned": (
        mlir(PARTITIONED, TPUS),
        randoms(*[(1, 2)] * 4, *[(2, 1)] * 4),
        4,
        "sharding_c",
    ),
    "annotated": (
        mlir(ANNOTATED, TPUS),
        randoms(*[(2, 2)] * 3),
        4,
        r'input_sharding_configuration = ["\08\03\1A\02\01\02',
    ),
    "loops_and_branches_on_hosts": (
        opt(recorded("replicated"), "tf-executor-to-functional-conversion"),
        np.float32([[1.26, -40], [55.5, 7.77], [2, 3]]),
        2,
        "XlaSendToHost",
    ),
}


@pytest.fixture(scope="module")
def outcomes():
    programs = [(opt(text, BRIDGE), arguments) for text, arguments, *_ in CASES.values()]
    answers = zip(CASES, programs, run_on_devices(programs), strict=True)
    return {name: (text, *answer) for name, (text, _), answer in answers}


@pytest.mark.parametrize("name", CASES)
def test_devices_give_what_the_graph_means(name, outcomes):
    text, arguments, count, made = CASES[name]
    clustered, results, devices = outcomes[name]
    assert made in clustered
    assert devices == list(range(count))
    expected = run_main(unrolled(text), WithPartitions(), arguments)
    for found, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-5, atol=1e-6, strict=True)


@pytest.mark.parametrize("name", ["shared", "mirrored", "loops_and_branches_on_hosts"])
def test_the_interpreter_gives_what_the_devices_give(name, outcomes):
    clustered, results, _ = outcomes[name]
    for found, wanted in zip(run(clustered, *CASES[name][1]), results, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-5, atol=1e-6, strict=True)
