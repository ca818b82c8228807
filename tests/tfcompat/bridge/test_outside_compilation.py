"""Splitting a cluster between its device and its host. The interpreter runs both programs."""

import itertools
import random

import pytest

from tests.support.bridge import CPU, mlir, transformed
from tests.support.passes import assert_in_order, assert_unchanged, errors, opt

MARK = "tf-mark-ops-for-outside-compilation"
ENDS, EXTRACT = "tf-extract-head-tail-outside-compilation", "tf-extract-outside-compilation"
X = [1.25, -2]


def cluster(body, attrs="allow_soft_placement = true", type="$F", **module):
    """The body takes %x, and gives %y."""
    text = f"""func.func @main(%x: {type}, %r: $R, %n: $I) -> {type} {{
      %out = "tf_device.cluster"() ({{ {body}
        tf_device.return %y : {type} }}) {{{attrs}}} : () -> {type}
      return %out : {type} }}"""
    return mlir(text, **module)


THROUGH_TEXT = """%a = "tf.Neg"(%x) : ($F) -> $F
  %s = "tf.AsString"(%a) {precision = 1} : ($F) -> $S
  %b = "tf.StringToNumber"(%s) : ($S) -> $F
  %y = "tf.Mul"(%b, %a) : ($F, $F) -> $F"""


def test_what_xla_cannot_compile_runs_on_the_host():
    assert_in_order(
        transformed(cluster(THROUGH_TEXT), f"{MARK},{EXTRACT}", (X, X, 0)),
        "parallel_execute",
        f'launch...{{device = "{CPU}"',
        *["_XlaRecvAtHost", "AsString", "StringToNumber", "_XlaSendFromHost"],
        *["tf_device.cluster", "Neg", "_XlaHostComputeMlir", "Mul"],
    )


def test_without_soft_placement_each_such_op_is_refused():
    assert len(errors(cluster(THROUGH_TEXT, ""), MARK)) == 2
    assert_unchanged(cluster('%y = "tf.Neg"(%x) : ($F) -> $F', ""), f"{MARK},{ENDS},{EXTRACT}")


def test_ops_at_the_ends_need_no_transfers():
    body = """%i = "tf.Identity"(%x) : ($F) -> $F
      %a = "tf.Sin"(%i) {$HOST} : ($F) -> $F
      %b = "tf.Neg"(%a) : ($F) -> $F
      %y = "tf.Mul"(%a, %b) {$HOST} : ($F, $F) -> $F"""
    after = transformed(cluster(body), f"tf-tpu-host-computation-expansion,{ENDS}", (X, X, 0))
    assert_in_order(after, "launch", "Identity", "Sin", "cluster", "Neg", "launch", "Mul")
    assert "_xla_outside_compilation" not in after


def test_an_effect_keeps_a_marked_op_inside():
    body = """"tf.AssignVariableOp"(%r, %x) : ($R, $F) -> ()
      %y = "tf.ReadVariableOp"(%r) {$HOST} : ($R) -> $F
      "tf.AssignAddVariableOp"(%r, %x) : ($R, $F) -> ()"""
    assert_unchanged(cluster(body), ENDS)


def test_a_string_cannot_cross_to_the_device():
    body = THROUGH_TEXT.replace("{precision = 1}", "{$HOST}")
    assert "cannot be sent" in errors(cluster(body), EXTRACT)[0]


def random_block(choose, names, visible, type, depth):
    """Lines that end by defining the last of the values returned with them."""
    lines, visible = [], list(visible)

    def nested(*own):
        inner, values = random_block(choose, names, [*visible, *own], type, depth + 1)
        return "\n".join(inner), values[-1]

    for _ in range(choose.randint(1, 7 - 2 * depth)):
        new, a, b = next(names), visible[-1], choose.choice(visible)
        kind = choose.choice(["op"] * 5 + ["If", "Case", "While"] * (depth < 2))
        if kind == "op":
            name, mark = choose.choice(["Sub", "AddV2"]), "{$HOST}" * (choose.random() < 0.5)
            lines.append(f'{new} = "tf.{name}"({a}, {b}) {mark} : ({type}, {type}) -> {type}')
        elif kind == "While":
            count, x, more, less, one = itertools.islice(names, 5)
            head, (body, last) = f"^bb0({count}: $I, {x}: {type}):", nested(x)
            mark = "{$HOST}" * (choose.random() < 0.3)
            lines.append(f"""{new}_, {new} = "tf.WhileRegion"(%n, {a}) ({{ {head}
              {more} = "tf.Cast"({count}) {mark} : ($I) -> $B
              "tf.Yield"({more}) : ($B) -> () }}, {{ {head} {body}
              {one} = "tf.Const"() {{value = dense<1> : $I}} : () -> $I
              {less} = "tf.Sub"({count}, {one}) : ($I, $I) -> $I
              "tf.Yield"({less}, {last}) : ($I, {type}) -> () }})
              {{is_stateless = true}} : ($I, {type}) -> ($I, {type})""")
        else:
            ends = [nested(), nested()]
            regions = ", ".join(f'{{ {x} "tf.Yield"({y}) : ({type}) -> () }}' for x, y in ends)
            selector, kind_of = ("%p", "$B") if kind == "If" else ("%n", "$I")
            lines.append(f"""{new} = "tf.{kind}Region"({selector}) ({regions})
              {{is_stateless = true}} : ({kind_of}) -> {type}""")
        visible.append(new)
    return lines, visible


@pytest.mark.parametrize("type", ["$F", "$D"])
@pytest.mark.parametrize("seed", range(20))
def test_random_programs_give_the_same_results(seed, type):
    names = (f"%v{number}" for number in itertools.count())
    lines, values = random_block(random.Random(seed), names, ["%x"], type, 0)
    lines = ['%p = "tf.Cast"(%n) : ($I) -> $B', *lines]
    text = cluster("\n".join(lines), type=type).replace("return %y", f"return {values[-1]}")
    steps = EXTRACT if seed % 2 else f"{ENDS},{EXTRACT}"
    assert "_xla_outside" not in transformed(text, steps, (X, X, 0), (X, X, 2)).replace(
        "_xla_outside_compilation = \\22", ""
    )


TPUS = [
    f"/job:w/replica:0/task:{task}/device:{x}:0"
    for task in "01"
    for x in ("CPU", "TPU_SYSTEM", "TPU")
]
# Two tasks of one core each, at (0, 0, 0, 0) and (1, 0, 0, 0).
TOPOLOGY = r'topology = "\0A\04\02\01\01\01\10\02\18\01\22\08\00\00\00\00\01\00\00\00"'
SHARDED = """%a = "tf.Neg"(%x) {_XlaSharding = "s"} : ($F) -> $F
  %b = "tf.Sin"(%a) {$HOST, _xla_map_outside_compilation = true} : ($F) -> $F
  %y = "tf.Neg"(%b) : ($F) -> $F"""


def test_each_core_has_the_host_of_its_task():
    attrs = f"{TOPOLOGY}, num_cores_per_replica = 2, device_assignment = [1, 0, 0, 0, 0, 0, 0, 0]"
    assert_in_order(
        opt(cluster(SHARDED, attrs, devices=TPUS), EXTRACT),
        *["launch...task:1/device:CPU:0", "RecvAtHost...device_ordinal = 0", "Sin"],
        *["launch...task:0/device:CPU:0", "RecvAtHost...device_ordinal = 1", "Sin"],
        "XlaSpmdFullToShardShape...-> tensor<1xf32>",
        "_XlaHostComputeMlir...manual_sharding = true",
        "XlaSpmdShardToFullShape",
    )


@pytest.mark.parametrize(
    ("attrs", "devices", "message"),
    [
        ("", [], "no CPU:0"),
        ("", ["nonsense"], "no device name"),
        ("", TPUS, "requires attribute 'topology'"),
        ('topology = "junk", device_assignment = []', TPUS, "not a tpu.TopologyProto"),
        (f"{TOPOLOGY}, device_assignment = [5, 0, 0, 0]", TPUS, "has no core at"),
        (f"{TOPOLOGY}, device_assignment = [0, 0, 0, 0]", TPUS[:3], "cores of 1 tasks"),
    ],
)
def test_a_cluster_with_no_host_is_refused(attrs, devices, message):
    assert message in errors(cluster(SHARDED, attrs, devices=devices), EXTRACT)[0]
