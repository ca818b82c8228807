"""Replaces the bodies that only stand for an op of LiteRT's, so that nothing runs or folds them.

`tf.function(experimental_implements=...)` names what a function is, and TensorFlow's converter
discards the body of one whose name it knows. Most such bodies compute what they are named for, and
are kept. But an author who only ever converts a model may write a body that returns zeros.
"""

from __future__ import annotations

from tflower.dialects.op_defs import op_def
from tflower.dialects.tf_executor import CONTROL, source_of
from tflower.ir import types
from tflower.ir.attributes import Attributes, FuncAttr, SymbolRef
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import error
from tflower.ir.locations import NameLoc
from tflower.ir.symbols import RETURN, functions, update_type
from tflower.ir.types import TensorType
from tflower.ops.core.semantics import FUSED_OPTIONS, STANDS_FOR
from tflower.ops.media.detection import DETECTION, DETECTION_CODE

_MARKS = ("tf._implements", "tf.api_implements")
_FUSABLE = "tfl_fusable_op"
_KNOWN_NAMES = {
    "embedding_matmul", "LSTMCellSimple", "LayerNormalizedLstmCellSimple",
    "non_max_suppression_padded_v2", "addons:MaxUnpooling2D", "addons:DenseImageWarp",
}  # fmt: skip
_KNOWN_PREFIXES = ("tftext:", "lstm_", "indy_lstm_")
_READ_ONLY_SHAPES = {"tf.OnesLike", "tf.Rank", "tf.Shape", "tf.ShapeN", "tf.Size", "tf.ZerosLike"}
_PASS_ON = ("tf.Identity", "tf.StopGradient", "tf_executor.")


def replace_placeholders(module: Op) -> None:
    for function in functions(module):
        name, options = _implemented(function)
        if not name:
            continue
        is_fusable = options.get(_FUSABLE) is True
        is_known = name in _KNOWN_NAMES or name.startswith(_KNOWN_PREFIXES)
        if name == DETECTION_CODE:
            _replace_body(function, name, DETECTION, _detection_attributes(function, options))
            _forget_shapes(module, function.body.terminator.operands)
        elif (is_fusable or is_known) and _is_placeholder(function, is_fusable and not is_known):
            own = {key: x for key, x in options.items() if key != _FUSABLE}
            attrs: Attributes = {FUSED_OPTIONS: own} if is_fusable else {}
            _replace_body(function, name, "tf._Placeholder", {STANDS_FOR: name, **attrs})


def stands_for(function: Op) -> str:
    """The op of LiteRT's that the function's author has marked it as, if any."""
    name, options = _implemented(function)
    return name if name == DETECTION_CODE or options.get(_FUSABLE) is True else ""


def _implemented(function: Op) -> tuple[str, Attributes]:
    match next((function.attrs[mark] for mark in _MARKS if mark in function.attrs), None):
        case FuncAttr() as mark:
            return mark.symbol.name, dict(mark.attrs)
        case SymbolRef() as mark:
            return mark.name, {}
        case str() as name:
            return name, {}
    return "", {}


def _detection_attributes(function: Op, options: Attributes) -> Attributes:
    definition, body = op_def(DETECTION_CODE), function.body
    assert definition is not None
    # TensorFlow's converter does not pass this one on, and it decides what such a function means.
    options = definition.defaults | {
        k: x for k, x in options.items() if k != "detections_per_class"
    }
    faults = [
        f"lacks the {kind} attribute '{name}'"
        for name, kind in definition.attr_kinds.items()
        if not isinstance(options.get(name), {"int": int, "float": float, "bool": bool}[kind])
    ]
    dtypes = [[x.dtype for x in side] for side in (body.arguments, body.terminator.operands)]
    if dtypes != [[types.f32] * 3, [types.f32] * 4]:
        faults.append("does not take three float32 tensors and give four")
    if faults:
        message = f"the function stands for {DETECTION_CODE}, but {faults[0]}"
        raise error("bad-graph", message, function.location, op=DETECTION)
    return {name: options[name] for name in definition.attr_kinds}


def _is_placeholder(function: Op, needs_all: bool) -> bool:
    """Whether it computes nothing from its arguments' elements, or with `needs_all` ignores one."""
    arguments, results = set(function.body.arguments), function.body.terminator.operands
    seen, pending = set[tuple[Value, bool]](), [(x, False) for x in results]
    while pending:
        value, is_computed = step = pending.pop()
        if step not in seen and value.type is not CONTROL:
            seen.add(step)
            if op := value.op:
                is_computed |= not op.name.startswith(_PASS_ON)
                pending += ((x, is_computed) for x in _sources(op))
    unread = arguments - {value for value, _ in seen}
    if needs_all and any(x.dtype is not types.resource for x in unread):
        return True
    return bool(arguments and results) and not any((x, True) in seen for x in arguments)


def _sources(op: Op) -> list[Value]:
    """The values whose elements may reach the op's results."""
    if op.name in _READ_ONLY_SHAPES:
        return []
    if op.name == "tf.Mul" and any(source_of(x).filled_with() == 0 for x in op.operands):
        return []
    return [*op.operands, *(x for block in op.blocks for x in block.terminator.operands)]


def _replace_body(function: Op, node: str, name: str, attrs: Attributes) -> None:
    """The op is a node named for what it stands for, since the function is often a lambda."""
    body = function.body
    result_types = [x.type for x in body.terminator.operands]
    for op in reversed(list(body)):
        op.erase()
    op = body.insert(Op(name, body.arguments, result_types, attrs, (), NameLoc(node)))
    body.insert(Op(RETURN, op.results, location=function.location))


def _forget_shapes(module: Op, results: list[Value]) -> None:
    """MLIR text states the shapes of what follows from the zeros, which are not the op's."""
    pending = list(results)
    while pending:
        value = pending.pop()
        if not (isinstance(value.type, TensorType) and value.has_rank):
            continue
        value.type = value.type.with_shape(None)
        for user in value.users:
            owner = user.parent if user.info.terminator and user.parent else user
            pending += owner.results
            if user.name == RETURN:
                update_type(owner)
                symbol = SymbolRef(owner.attrs["sym_name"])
                calls = (op for op in module.walk() if op.attrs.get(op.info.callee or "") == symbol)
                pending += (x for call in calls for x in call.results)
