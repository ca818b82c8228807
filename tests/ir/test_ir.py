"""Edits, cloning, the verifier, and unknown sizes."""

import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tflower.dialects  # noqa: F401
from tflower import Error
from tflower.ir import types
from tflower.ir.constants import SMALL, Constant
from tflower.ir.core import Block, Op, captured_values, is_dead
from tflower.ir.dims import ANY, Symbol
from tflower.ir.symbols import functions
from tflower.ir.text.parser import parse
from tflower.ir.text.printer import to_text
from tflower.ir.types import TensorType
from tflower.ir.verifier import verify

TEXT = """
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %a = "tf.Neg"(%x) : (tensor<?xf32>) -> tensor<?xf32>
  %b = "tf.AddV2"(%a, %a) : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  %c = "test.nest"() ({
    %d = "tf.Mul"(%b, %x) : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
    "test.yield"(%d) : (tensor<?xf32>) -> ()
  }) : () -> tensor<?xf32>
  return %c : tensor<?xf32>
}"""


@pytest.fixture
def module():
    return parse(TEXT)


@pytest.fixture
def body(module):
    return functions(module)[0].body


def test_replacing_an_op_moves_every_use(module, body):
    [x], (neg, add, nest, _) = body.arguments, body
    neg.replace_with([x])
    assert add.operands == [x, x]
    assert set(x.uses) == {(add, 0), (add, 1), (nest.body.first, 1)}
    assert body.first is add and neg.block is None
    verify(module)


def test_erasing_an_op_releases_what_its_regions_used(body):
    [x], (neg, add, nest, _) = body.arguments, body
    assert captured_values(nest) == [add.result, x]
    nest.replace_with([x])
    assert is_dead(add) and not is_dead(neg)


def test_the_current_op_may_move_during_a_loop(body):
    ops, other = list(body), Block()
    for op in body:
        other.insert(op.detach(), other.first)
    assert list(other) == ops[::-1]
    assert body.first is None and body.last is None


def test_a_clone_shares_nothing(module):
    copy, before = module.clone({}), to_text(module)
    assert to_text(copy) == before
    assert {v for op in copy.walk() for v in op.operands}.isdisjoint(
        v for op in module.walk() for v in op.operands
    )
    [ours], [theirs] = (functions(m)[0].body.arguments for m in (module, copy))
    assert ours.shape != theirs.shape
    functions(copy)[0].attrs["sym_name"] = "other"
    functions(copy)[0].body.first.replace_with([theirs])
    assert to_text(module) == before


def test_long_functions_need_no_recursion(module, body):
    [last] = body.arguments
    for _ in range(3000):
        last = body.insert(Op("tf.Neg", [last], [last.type]), body.last).result
    verify(module.clone({}))
    assert len(parse(to_text(module)).walk()) == len(module.walk())


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda ops: ops[0].set_operand(0, ops[1].result), "does not dominate"),
        (lambda ops: ops[3].set_operand(0, ops[2].body.first.result), "does not dominate"),
        (lambda ops: ops[1].operands[0].uses.clear(), "does not list this use"),
        (lambda ops: ops[3].block.insert(Op("tf.NoOp")), "last operation|terminator"),
        (lambda ops: ops[3].set_operands([]), "operands"),
    ],
)
def test_the_verifier_finds_damage(module, body, damage, message):
    damage(list(body))
    with pytest.raises(Error, match=message):
        verify(module)


def test_a_splat_is_never_expanded():
    type = TensorType((1 << 20, 1 << 20), types.f32)
    assert Constant.splat(2, type).single_value() == 2
    assert Constant.splat(2, type).key == Constant.splat(2, type).key != Constant.splat(3, type).key


def test_constants_are_compared_by_their_bits():
    assert Constant.of(np.float32(0.0)).key != Constant.of(np.float32(-0.0)).key
    assert Constant.of(np.float32("nan")).key == Constant.of(np.float32("nan")).key


def test_a_large_constant_is_computed_for_each_use():
    constant = Constant(TensorType((SMALL + 1,), types.f64), lambda: np.ones(SMALL + 1))
    assert constant.array() is not constant.array()


def test_sizes_simplify():
    b, t = Symbol(), Symbol()
    assert t + 4 - 4 == t and b * t == t * b and b != t
    assert (b * t * 6) // (t * 2) == b * 3
    assert (2 * t + 1) // 2 == t and (2 * t + 1) % 2 == 1
    assert (t + 1) // 2 == (t + 1) // 2 != t // 2
    assert ANY - ANY is ANY and ANY * 0 == 0


OPERATORS = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod]
STEPS = st.tuples(st.sampled_from(OPERATORS), st.integers(0, 40), st.integers(0, 40))


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.lists(STEPS, min_size=8, max_size=24), st.integers(1, 12), st.integers(1, 12))
def test_sizes_that_compare_equal_are_equal(steps, batch, time):
    """Each expression is computed both on unknown sizes and on numbers."""
    pairs = [(Symbol(), batch), (Symbol(), time), (1, 1), (2, 2), (3, 3)]
    for function, left, right in steps:
        (a, a_number), (b, b_number) = pairs[left % len(pairs)], pairs[right % len(pairs)]
        if b_number and a is not ANY and b is not ANY:
            pairs.append((function(a, b), function(a_number, b_number)))
    numbers = {}
    for size, number in pairs:
        if size is not ANY:
            assert numbers.setdefault(size, size if isinstance(size, int) else number) == number
