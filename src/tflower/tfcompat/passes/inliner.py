"""`-inline`: inlines the calls that each dialect allows, and leaves the rest.

`convert` must inline every call, so it has no use for this policy; both copy with passes/inline.py.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from tflower.analysis.call_graph import CallGraph
from tflower.analysis.callees import PARTITIONED_CALLS
from tflower.dialects.device_names import DeviceName
from tflower.ir.core import Block, Op, Value
from tflower.ir.diagnostics import error, listed
from tflower.ir.named_passes import named_pass
from tflower.ir.rewrite import Builder
from tflower.ir.symbols import FUNCTION, RETURN, is_public
from tflower.ir.types import TensorType, Type
from tflower.passes.casts import cast_to, dialect_of
from tflower.passes.inline import inline_call, limit_growth, locate_at_call
from tflower.tfcompat.passes.canonicalize import canonicalize_function
from tflower.tfcompat.passes.cse import merge_duplicates

_CALLS = (*PARTITIONED_CALLS, "tf.LegacyCall", "func.call")
_MOVABLE_DIALECTS = {
    "tf", "tf_device", "tfl", "stablehlo", "chlo", "builtin", "func", "arith", "tensor", "cf",
}  # fmt: skip
_ONE_BLOCK_HOSTS = {
    "tf.IfRegion", "tf.CaseRegion", "tf.WhileRegion", "tf_executor.island", "tfl.while",
}  # fmt: skip
# Each copy of one of these would have a generator of its own, and draw the same numbers.
_DRAWS = {
    "tf.Multinomial", "tf.ParameterizedTruncatedNormal", "tf.RandomGamma", "tf.RandomPoisson",
    "tf.RandomPoissonV2", "tf.RandomShuffle", "tf.RandomStandardNormal", "tf.RandomUniform",
    "tf.RandomUniformInt", "tf.TruncatedNormal",
}  # fmt: skip
_CLEANUPS: dict[str, Callable[[Op], object]] = {
    "canonicalize": canonicalize_function,
    "cse": merge_duplicates,
}


@named_pass("inline")
def inline(
    module: Op,
    *,
    default_pipeline: str = "canonicalize",
    max_iterations: int = 4,
    inlining_threshold: int = -1,
) -> None:
    """Inline calls, and remove the private functions that this leaves unused.

    `default_pipeline` cleans each function before and after. With `inlining_threshold`, a callee
    may have at most that many ops for each 100 of its caller's.
    """
    names = [name.strip() for name in default_pipeline.strip("'\"").split(",") if name.strip()]
    if unknown := [name for name in names if name not in _CLEANUPS]:
        message = f"default-pipeline may only name {listed(_CLEANUPS)}, not {listed(unknown)}"
        raise error("bad-usage", message)
    inliner = _Inliner(module, inlining_threshold)
    for function in inliner.graph.bottom_up():
        for _ in range(max(max_iterations, 1)):
            before = inliner.mentions(function)
            for name in names:
                _CLEANUPS[name](function)
            inliner.uses.update(inliner.mentions(function))
            inliner.uses.subtract(before)
            if not inliner.inline_into(function):
                break
    inliner.remove_unused()


class _Inliner:
    def __init__(self, module: Op, threshold: int) -> None:
        self.graph, self.threshold = CallGraph(module), threshold
        self.recursive = self.graph.recursive()
        self.uses = Counter({f: len(self.graph.users(f)) for f in self.graph.functions})
        self.copied = 0

    def mentions(self, function: Op) -> Counter[Op]:
        return Counter(used for op in function.walk() for used in self.graph.used_by(op))

    def inline_into(self, function: Op) -> bool:
        ops, copied_any = function.walk(), False
        for call in (op for op in ops if op.name in _CALLS):
            assert call.info.callee is not None
            callee = self.graph.symbols.get(getattr(call.attrs.get(call.info.callee), "name", ""))
            if callee is None or callee.name != FUNCTION or callee in self.recursive:
                continue
            is_last_use = self.uses[callee] == 1 and not is_public(callee)
            is_small = self.threshold < 0 or 100 * len(callee.walk()) <= self.threshold * len(ops)
            if is_small and _may_inline(call, callee, is_last_use):
                limit_growth(self.copied, call)
                self.copied += len(inline_with_casts(call, callee))
                self.uses[callee] -= 1
                if is_last_use:
                    callee.detach()
                else:
                    self.uses.update(self.mentions(callee))
                copied_any = True
        return copied_any

    def remove_unused(self) -> None:
        for function in reversed(self.graph.bottom_up()):
            is_defined = function.block and function.regions[0].blocks
            if is_defined and not (self.uses[function] or is_public(function)):
                self.uses.subtract(self.mentions(function))
                function.detach()


def _may_inline(call: Op, callee: Op, is_last_use: bool) -> bool:
    blocks, type = callee.regions[0].blocks, callee.attrs["function_type"]
    return (
        bool(blocks)
        and not _is_marked_to_stay(call, callee)
        and _has_room(call, len(blocks))
        and _are_castable(call.operands, type.inputs)
        and _are_castable(call.results, type.results)
        and all(dialect_of(op) in _MOVABLE_DIALECTS for op in callee.walk())
        and (is_last_use or all(map(_may_be_duplicated, callee.walk())))
    )


def _is_marked_to_stay(call: Op, callee: Op) -> bool:
    if call.name == "func.call":
        return "no_inline" in call.attrs or "no_inline" in callee.attrs
    return callee.attrs.get("tf._noinline") is True and "tf._XlaMustCompile" not in callee.attrs


def _has_room(call: Op, block_count: int) -> bool:
    host = call.parent
    assert host is not None
    takes_one = host.name in _ONE_BLOCK_HOSTS or dialect_of(host) in ("tf_device", "stablehlo")
    return host.name == FUNCTION or (takes_one and block_count == 1)


def _are_castable(values: list[Value], declared: tuple[Type, ...]) -> bool:
    return len(values) == len(declared) and all(
        value.type.erased == type
        or (isinstance(value.type, TensorType) and isinstance(type, TensorType))
        for value, type in zip(values, declared, strict=True)
    )


def _may_be_duplicated(op: Op) -> bool:
    if dialect_of(op) != "tf" or op.info.pure:
        return True
    return op.name not in _DRAWS and bool(op.attrs.get("is_stateless", op.info.is_registered))


def inline_with_casts(call: Op, callee: Op) -> list[Op]:
    """First makes a call of the callee's exact type, between casts."""
    builder, type = Builder.preceding(call), callee.attrs["function_type"]
    operands = [cast_to(builder, *pair) for pair in zip(call.operands, type.inputs, strict=True)]
    exact = builder.create(call.name, operands, type.results, call.attrs)
    pairs = zip(exact.results, call.results, strict=True)
    call.replace_with([cast_to(builder, new, old.type) for new, old in pairs])
    copies = (inline_call if len(callee.regions[0].blocks) == 1 else _inline_blocks)(exact, callee)
    if call.name in PARTITIONED_CALLS or call.attrs.get("_lower_as_multi_device_function"):
        _inherit_device(copies, call)
    return copies


def _inherit_device(copies: list[Op], call: Op) -> None:
    """What an op's device leaves open is as the call's was."""
    text = call.attrs.get("device")
    if not isinstance(text, str) or (caller := DeviceName.parse(text)) is None:
        return
    for op in (op for op in copies if dialect_of(op) == "tf"):
        if not (own := op.attrs.get("device")):
            op.attrs["device"] = text
        elif (parsed := DeviceName.parse(own)) is not None:
            op.attrs["device"] = str(parsed.completed_by(caller))


def _inline_blocks(call: Op, function: Op) -> list[Op]:
    """`inline_call` for a function of several blocks: the caller's block is split at the call."""
    block = call.block
    assert block is not None and block.region is not None
    region, rest = block.region, Block(result.type.erased for result in call.results)
    while call.next is not None:
        rest.insert(call.next.detach())
    added = function.regions[0].clone({}).blocks
    block.insert(_branch(added[0], call))
    copies = [op for copy in added for op in copy.walk()]
    locate_at_call(copies, call)
    for end in (copy.terminator for copy in added if copy.terminator.name == RETURN):
        Builder.preceding(end).insert(_branch(rest, end))
        end.erase()
    position = region.blocks.index(block) + 1
    region.blocks[position:position] = [*added, rest]
    for new in (*added, rest):
        new.region = region
    call.replace_with(rest.arguments)
    return [op for op in copies if op.block is not None]


def _branch(target: Block, replaced: Op) -> Op:
    branch = Op("cf.br", replaced.operands, location=replaced.location)
    branch.successors = [target]
    return branch
