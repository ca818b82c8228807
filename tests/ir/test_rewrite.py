"""The rewrite driver and the pass manager."""

from collections import defaultdict

import pytest

import tflower
from tests.support.graphs import recorded
from tests.support.running import assert_matches
from tflower.backends.stablehlo import pipeline as stablehlo_pipeline
from tflower.backends.tflite import pipeline as tflite_pipeline
from tflower.conversion.driver import OPTIONAL_PASSES
from tflower.frontends.stablehlo import importer as stablehlo_importer
from tflower.ir.core import Unknown
from tflower.ir.diagnostics import Diagnostic
from tflower.ir.locations import nodes
from tflower.ir.pass_manager import Before, PassManager, check_order
from tflower.ir.rewrite import EARLY, LATE, NO_MATCH, Builder, Rewriter, RuleSet, Skip
from tflower.ir.symbols import functions, new_module
from tflower.ir.text.dumps import to_dump
from tflower.ir.text.parser import parse
from tflower.ir.text.printer import to_text
from tflower.ir.verifier import verify
from tflower.ops.core import registry
from tflower.tfcompat.opt.catalogue import conversion_passes


def function_body(*lines):
    """Each line is `result Op operand...`. The argument is `x`, and the last result is returned."""
    text = "func.func @main(%x: tensor<f32>) -> tensor<f32> {\n"
    for name, op, *operands in map(str.split, lines):
        values, types = ", ".join(f"%{x}" for x in operands), ["tensor<f32>"] * len(operands)
        text += f'%{name} = "tf.{op}"({values}) : ({", ".join(types)}) -> tensor<f32> loc("{name}")'
    return functions(parse(f"{text} return %{name} : tensor<f32> }}"))[0].body


def rewritten(body, rules, **options):
    Rewriter(rules, Builder, **options).run(body)
    verify(body.parent.parent)
    return [op.name.removeprefix("tf.") for op in body][:-1]


def build(builder, name, *operands):
    return builder.create(f"tf.{name}", operands, [operands[0].type]).result


def test_rules_see_what_other_rules_built():
    rules = RuleSet()
    rules.on("tf.Sub")(
        lambda b, op: build(b, "AddV2", op.operands[0], build(b, "Neg", op.operands[1]))
    )

    @rules.on("tf.Neg")
    def cancel(builder, op):
        inner = op.operands[0].producer("tf.Neg")
        return inner.operands[0] if inner else NO_MATCH

    assert rewritten(function_body("a Neg x", "b Sub x a"), rules) == ["AddV2"]


@pytest.mark.parametrize("operands", ["a x", "x a"])
def test_a_commutative_fusion_keeps_both_names(operands):
    rules = RuleSet()

    @rules.on("tf.AddV2", commutative=True)
    def subtract(builder, op, left, right):
        negation = right.sole_producer("tf.Neg")
        return build(builder, "Sub", left, *negation.operands) if negation else NO_MATCH

    body = function_body("a Neg x", f"b AddV2 {operands}")
    assert rewritten(body, rules) == ["Sub"]
    assert [node.name for node in nodes(body.first.location)] == ["b", "a"]


def test_an_op_is_tried_again_once_its_operand_has_one_use():
    rules = RuleSet()
    rules.on("tf.Mul")(lambda builder, op: op.operands[0])

    @rules.on("tf.Abs")
    def absorb(builder, op):
        negation = op.operands[0].sole_producer("tf.Neg")
        return build(builder, "Abs", *negation.operands) if negation else NO_MATCH

    assert rewritten(function_body("a Neg x", "b Abs a", "c Mul b a"), rules) == ["Abs"]


def test_a_rule_that_gives_up_leaves_only_its_reason():
    rules = RuleSet()

    @rules.on("tf.Neg")
    def give_up(builder, op):
        build(builder, "Exp", build(builder, "Log", *op.operands))
        raise Unknown("the sign is not known")

    body, rewriter = function_body("a Neg x"), Rewriter(rules, Builder)
    before = to_text(body.parent)
    rewriter.run(body)
    assert to_text(body.parent) == before and len(body.arguments[0].uses) == 1
    assert rewriter.reasons == {body.first: "the sign is not known"}


def test_only_pure_ops_merge_or_die():
    body = function_body(
        "a Neg x", "b Neg x", "dead Exp x", "p Custom x", "q Custom x", "c AddV2 a b"
    )
    assert rewritten(body, RuleSet(), merge_duplicates=True) == ["Neg", "Custom", "Custom", "AddV2"]


def test_a_cycle_of_rules_is_an_error():
    rules = RuleSet()
    rules.on("tf.Neg")(lambda builder, op: build(builder, "Neg", *op.operands))
    with pytest.raises(tflower.Error, match="form a cycle"):
        rewritten(function_body("a Neg x"), rules)


def leave_note(module):
    return [Diagnostic("seen", "a note", severity="note")]


def crash(module):
    raise KeyError("oops")


def test_a_wrong_order_is_refused_with_its_reason():
    order = [Before(leave_note, crash, "notes would be lost")]
    check_order([leave_note, crash], order)
    for passes in ([crash, leave_note], [crash]):
        with pytest.raises(ValueError, match="leave-note must run before crash: notes would be"):
            check_order(passes, order)


def test_timings_notes_and_crashes_name_their_pass():
    manager = PassManager()
    with pytest.raises(tflower.Error) as failure:
        manager.run(new_module(), [leave_note, crash])
    assert [name for name, _ in manager.timings] == ["leave-note", "crash"]
    assert [note.pass_name for note in manager.notes] == ["leave-note"]
    assert [(d.code, d.pass_name) for d in failure.value.diagnostics] == [
        ("internal-error", "crash")
    ]


def test_checking_each_pass_blames_the_one_that_broke_the_ir():
    def drop_first_op(module):
        functions(module)[0].body.first.erase()

    with pytest.raises(tflower.Error, match="does not dominate") as failure:
        module = function_body("a Neg x").parent.parent
        PassManager(verify_each=True).run(module, [leave_note, drop_first_op, crash])
    assert failure.value.diagnostics[0].pass_name == "drop-first-op"


@pytest.mark.parametrize("name", ["keras3", "tf1_reference", "library.pb"])
def test_dumps_parse_back_and_run(models, tmp_path, name):
    tflower.convert(models / name, verify=False, dump_ir=tmp_path)
    dumps = sorted(tmp_path.glob("*.mlir"))
    assert dumps[0].name.endswith("-import.mlir") and len(dumps) > 8
    feeds, expected = recorded(models / name)
    for dump in dumps:
        text = dump.read_text()
        again = to_dump(parse(text, believe_facts=True))
        assert again.splitlines()[1:] == text.splitlines()[1:], dump.name
        if "tfl." not in text:
            assert_matches(tflower.load(dump).run(feeds), expected)


def test_priority_decides_before_the_order_of_registration():
    rules = RuleSet()
    late = rules.on("tf.Neg", priority=LATE)(lambda tf, op: Skip("late"))
    plain = rules.on("tf.Neg")(lambda tf, op: Skip("plain"))
    early = rules.on("tf.Neg", priority=EARLY)(lambda tf, op: Skip("early"))
    next_plain = rules.on("tf.Neg")(lambda tf, op: Skip("next"))
    assert list(rules.rules_for("tf.Neg")) == [early, plain, next_plain, late]


SHARED_TABLES = {
    "simplifications": registry.SIMPLIFICATIONS,
    "decompositions": registry.DECOMPOSITIONS,
    "differentiable forms": registry.DIFFERENTIABLE_FORMS,
    "stablehlo raisings": stablehlo_importer.RAISINGS,
    "tflite preparations": tflite_pipeline.PREPARATIONS,
    "tflite lowerings": tflite_pipeline.LOWERINGS,
    "tflite fusions": tflite_pipeline.FUSIONS,
    "stablehlo preparations": stablehlo_pipeline.PREPARATIONS,
    "stablehlo lowerings": stablehlo_pipeline.LOWERINGS,
}


@pytest.mark.parametrize("rules", SHARED_TABLES.values(), ids=SHARED_TABLES)
def test_import_order_decides_no_priority(rules):
    files = defaultdict(set)
    for root in rules.roots:
        for rule in rules.rules_for(root):
            files[root, rules.priority(rule)].add(getattr(rule, "func", rule).__module__)
    assert {tie: names for tie, names in files.items() if len(names) > 1} == {}


def test_each_optional_pass_is_in_a_pipeline():
    assert set(OPTIONAL_PASSES) <= conversion_passes().keys()
