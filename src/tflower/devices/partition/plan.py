"""All the passes in turn, from a module as read to one whose every op has a device."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from tflower.backends.tflite.extremes.flow import Extremes
from tflower.backends.tflite.extremes.ranges import NOT_FINITE
from tflower.backends.tflite.numbering import OUTDATED_BY_MOVING
from tflower.backends.tflite.outputs import copy_resized_outputs
from tflower.backends.tflite.shared_memory import protect_shared_tensors
from tflower.devices.partition import marks
from tflower.devices.partition.alternatives import add_alternatives
from tflower.devices.partition.annotate import annotate
from tflower.devices.partition.constants import fold_constants_in, gather_constants
from tflower.devices.partition.costs import CostModel, mark_function_costs
from tflower.devices.partition.devices import Device
from tflower.devices.partition.filters import Filter, apply_filter
from tflower.devices.partition.fixed_sizes import guard_inputs, has_fixed_sizes, op_counts
from tflower.devices.partition.pick import Picker
from tflower.devices.partition.subgraphs import raise_subgraphs
from tflower.devices.profiles.fitting import remove_uncalled
from tflower.devices.rewrites.table import KEEPS_EXTREMES
from tflower.dialects import tfl
from tflower.dialects.tf_saved_model import named_inputs
from tflower.ir.core import Op, erase_dead
from tflower.ir.diagnostics import Diagnostic, listed
from tflower.ir.pass_manager import Pass
from tflower.ir.symbols import entry_functions, functions, referenced_symbols
from tflower.passes.inline import inline_call


@dataclass
class Part:
    """Ops that run together on one device."""

    target: marks.Target
    ops: list[Op]
    cost: float
    reasons: list[str]


@dataclass
class Partitioner:
    devices: Sequence[Device]
    """In order of preference, with the CPU among them."""
    filters: Sequence[Filter] = ()
    is_exact: bool = True
    parts: list[Part] = field(default_factory=list)
    handover_cost: float = 0
    cpu_cost: float = 0
    """That of the whole model, as it was, on the CPU."""

    def __post_init__(self) -> None:
        self.model = CostModel({device.name: device for device in self.devices}, unknown_size=1)
        self._first_counts: Counter[str] = Counter()
        self._called: set[str] = set()

    @property
    def passes(self) -> list[Pass]:
        return [
            self.apply_filters,
            *[self.mark_extremes] * self.is_exact,
            self.annotate_targets,
            self.raise_subgraphs,
            self.add_alternatives,
            self.pick_subgraphs,
            self.inline_subgraphs,
            self.guard_fixed_sizes,
            self.copy_for_litert,
        ]

    def apply_filters(self, module: Op) -> list[Diagnostic]:
        self._first_counts = op_counts(module)
        idle = [filter.pattern for filter in self.filters if not apply_filter(module, filter)]
        messages = (f"no name matches '{pattern}'" for pattern in idle)
        return [Diagnostic("idle-filter", message, severity="warning") for message in messages]

    def mark_extremes(self, module: Op) -> None:
        """The conversion chose these ops' kernels, and a rewrite would undo that."""
        extremes = Extremes(module)
        for x in extremes.showing_nan | extremes.showing_infinity:
            if extremes.range(x).may & NOT_FINITE:
                for op in filter(marks.is_placed, filter(None, [x.op, *x.users])):
                    op.attrs[KEEPS_EXTREMES] = True

    def annotate_targets(self, module: Op) -> list[Diagnostic]:
        """A filtered op has a device too, so that handing tensors to it is counted."""
        self._called = set(referenced_symbols(module))
        # A composite is placed as a whole, and not also op by op.
        composites = (op for op in module.walk() if op.name == tfl.COMPOSITE)
        inner = {name for op in composites for name in referenced_symbols(op)}
        placed = (f for f in tfl.running_functions(module) if f.attrs["sym_name"] not in inner)
        for op in (op for function in placed for op in marks.placed_ops(function)):
            annotate(op, self.devices)
            op.attrs |= {marks.FINGERPRINT: "filtered"} if marks.SKIP in op.attrs else {}
            self.cpu_cost += self.model.of_op(op, marks.CPU) * (op.name not in marks.CONVERSIONS)
        inputs = (pair for f in entry_functions(module) for pair in named_inputs(f).items())
        if not (unknown := dict.fromkeys(name for name, x in inputs if not x.is_static)):
            return []
        message = f"the unknown sizes of {listed(unknown)} count as 1 in the costs"
        hint = "fix them with --input NAME=SHAPE, which also removes the ops that compute sizes"
        return [Diagnostic("unknown-sizes", message, hint=hint, severity="note")]

    def raise_subgraphs(self, module: Op) -> None:
        raise_subgraphs(module)
        fold_constants_in(module, fold_all_constants=True)

    def add_alternatives(self, module: Op) -> None:
        known = self.model.devices
        add_alternatives(module, self.devices, known, is_exact=self.is_exact, lowers=True)
        mark_function_costs(module, self.model)

    def pick_subgraphs(self, module: Op) -> None:
        """A compromise can be worse than the first devices, or than the CPU alone."""
        picker = Picker(module, self.model)
        first = {call: next(iter(choices)) for call, choices in picker.choices.items()}
        on_cpu = {call: target._replace(device=marks.CPU) for call, target in first.items()}
        plan = min(picker.best()[0], first, on_cpu, key=lambda plan: sum(picker.costs(plan)))
        picker.carry_out(plan)
        self.handover_cost = picker.costs(plan)[1]

    def inline_subgraphs(self, module: Op) -> None:
        """A .tflite file has no calls. Each subgraph's ops stay together, and keep their device."""
        subgraphs = [f for f in functions(module) if marks.INTERFACE in f.attrs]
        by_name = {function.attrs["sym_name"]: function.detach() for function in subgraphs}
        pending = [op for op in reversed(module.walk()) if op.name == "func.call"]
        while pending:
            function = by_name[(call := pending.pop()).attrs["callee"].name]
            copies = inline_call(call, function)
            pending += [op for op in reversed(copies) if op.name == "func.call"]
            self._add_part(function, [op for op in copies if marks.is_placed(op)])
        remove_uncalled(module, self._called)
        erase_dead(op for op in module.walk() if op.info.constant or op.name == tfl.NO_VALUE)
        for block in (
            b for op in module.walk()[1:] for region in op.regions for b in region.blocks
        ):
            gather_constants(block)
        recorded = module.attrs.get(tfl.FILE, {})
        kept = (x for x in recorded.get("metadata", ()) if x.get("name") not in OUTDATED_BY_MOVING)
        module.attrs[tfl.FILE] = recorded | {"metadata": tuple(kept)}

    def guard_fixed_sizes(self, module: Op) -> None:
        if has_fixed_sizes(self._first_counts, op_counts(module)):
            self._place(guard_inputs(module))

    def copy_for_litert(self, module: Op) -> None:
        """Rewrites add slices and products, and the CPU runs whatever a device turns down."""
        known = set(module.walk())
        if op_counts(module)["tfl.slice"] > self._first_counts["tfl.slice"]:
            copy_resized_outputs(module)
        protect_shared_tensors(module)
        self._place(op for op in module.walk() if op not in known and not op.info.constant)

    def _place(self, guards: Iterable[Op]) -> None:
        """A guard joins the part that reads it, if that part's device can run it."""
        for guard in guards:
            users = {user for user, _ in guard.result.uses}
            part = next((part for part in self.parts if not users.isdisjoint(part.ops)), None)
            if part and not self.model.devices[part.target.device].objection(guard):
                guard.attrs |= part.target.attrs
                part.ops.insert(0, guard)
            else:
                annotate(guard, [self.model.devices[marks.CPU]])

    def _add_part(self, function: Op, ops: list[Op]) -> None:
        target = marks.target_of(function)
        assert target is not None
        for op in ops:
            op.attrs |= target.attrs
        reasons = self._reasons(ops, target.device)
        self.parts.append(Part(target, ops, function.attrs[marks.COST], reasons))

    def _reasons(self, ops: Sequence[Op], chosen: str) -> list[str]:
        reasons: list[str] = []
        for device in (device for device in self.devices if device.name != chosen):
            objections = [why for op in ops if (why := device.objection(op))]
            reasons += objections or [f"{device.name} would cost no less, counting handovers"]
        return list(dict.fromkeys(reasons)) or ["no other device was given"]
