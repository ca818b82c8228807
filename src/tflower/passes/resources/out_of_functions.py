"""Makes a call, an If, a Case or a While pass a variable's value in place of its handle."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence

from tflower.analysis.callees import passed_operands
from tflower.analysis.resource_aliases import is_resource, resource_name
from tflower.ir.attributes import ShapeAttr
from tflower.ir.core import Op, Value
from tflower.ir.symbols import update_type
from tflower.ir.types import TensorType
from tflower.passes.resources.accesses import Accesses, result_type
from tflower.passes.resources.callees import Callees
from tflower.passes.signatures import (
    add_result,
    add_yielded,
    drop_arguments,
    drop_operands,
    drop_results,
    forget_positions,
)


class FunctionLifter:
    """Control flow has its functions changed, as far as it owns them. A call gets a copy."""

    def __init__(self, callees: Callees) -> None:
        self._callees = callees
        self._copies: dict[Hashable, Op] = {}

    def lift(self, op: Op, functions: list[Op]) -> None:
        if not (lifted := self._liftable(op, functions)):
            return
        types = {index: x.type for index, x in lifted.items() if x.reads or x.writes}
        offset, place = len(op.operands) - len(passed_operands(op)), op.next
        if op.info.callee:
            returned = functions[0].body.terminator.operands
            dropped = [i for i, x in enumerate(returned) if x.block and x.index in lifted]
            key = (functions[0], *((index, types.get(index)) for index in lifted))
            if key not in self._copies:
                copy = self._copies[key] = self._callees.copy(functions[0], "_resource_lifted")
                drop_operands(copy.body.terminator, dropped)
                _pass_values(op, [copy], lifted, types)
            self._callees.retarget(op, functions := [self._copies[key]])
            drop_results(op, dropped)
        else:
            _pass_values(op, functions := self._callees.own(op), lifted, types)
        for index, type in types.items():
            op.set_operand(index + offset, lifted[index].read_before(op, type))
            if op.name == "tf.While":
                result = op.results[index]
                result.type = type
            elif lifted[index].writes:
                finals = [f.body.terminator.operands[len(op.results)] for f in functions]
                result = add_result(op, result_type(finals, type))
            if lifted[index].writes:
                lifted[index].write_after(op, place, result)
        unused = [index for index in lifted if index not in types]
        drop_operands(op, [index + offset for index in unused])
        drop_results(op, unused if op.name == "tf.While" else ())
        forget_positions(op)

    def _liftable(self, op: Op, functions: Sequence[Op]) -> dict[int, Accesses]:
        """By position: the handles that the functions only read, assign or hand back."""
        handles = {i: x for i, x in enumerate(passed_operands(op)) if is_resource(x)}
        found = {i: _accesses(x, functions, i) for i, x in handles.items()}
        named_inside = self._callees.named_within(op)
        condition = functions[0].body if op.name == "tf.While" else None
        return {
            index: accesses
            for index, accesses in found.items()
            if accesses is not None
            and resource_name(accesses.handle) not in named_inside
            and all(write.block is not condition for write in accesses.writes)
        }


def _accesses(handle: Value, functions: Sequence[Op], index: int) -> Accesses | None:
    """None if something else is done with the argument."""
    accesses = Accesses(handle)
    for body in (function.body for function in functions):
        for user in body.arguments[index].users:
            if user is not body.terminator and not (user.block is body and accesses.add(user)):
                return None
    return accesses


def _pass_values(
    op: Op, functions: Sequence[Op], lifted: Mapping[int, Accesses], types: Mapping[int, TensorType]
) -> None:
    """Arguments that have no type are unused. A loop's body returns a value where it took it."""
    for function in functions:
        body, is_loop_body = function.body, op.name == "tf.While" and function is functions[1]
        for index, type in types.items():
            accesses = _accesses(body.arguments[index], [function], index)
            assert accesses is not None
            _retype(function, index, type)
            final = accesses.replace_in(body, body.arguments[index])
            assert final is not None
            if is_loop_body:
                body.terminator.set_operand(index, final)
            elif lifted[index].writes and op.name != "tf.While":
                add_yielded(body, final)
        unused = [index for index in lifted if index not in types]
        drop_operands(body.terminator, unused if is_loop_body else ())
        drop_arguments(body, unused)
        update_type(function)


def _retype(function: Op, index: int, type: TensorType) -> None:
    function.body.arguments[index].type = type
    if shapes := function.attrs.get("tf._input_shapes"):
        shape = ShapeAttr(type.shape)
        function.attrs["tf._input_shapes"] = (*shapes[:index], shape, *shapes[index + 1 :])
