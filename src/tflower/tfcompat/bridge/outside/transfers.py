"""The ops that carry values between a running cluster and its hosts."""

from __future__ import annotations

from collections.abc import Sequence

from tflower.analysis.nesting import enclosing
from tflower.dialects.tf_device import REPLICATE
from tflower.ir import types
from tflower.ir.attributes import Attributes, ShapeAttr
from tflower.ir.core import Block, Op, Value
from tflower.ir.locations import Location
from tflower.ir.op_errors import op_error
from tflower.ir.rewrite import Builder
from tflower.ir.symbols import new_function, new_module
from tflower.ir.text.attribute_printer import format_location
from tflower.ir.text.printer import Printer
from tflower.ir.types import TensorType, Type
from tflower.ops.core.builder import TfBuilder
from tflower.passes.outline import outer_values
from tflower.tfcompat.bridge.markers import COMPILE_DEVICE_TYPE

HOST_COMPUTE = "tf._XlaHostComputeMlir"
HAS_TRANSFER = "_xla_has_host_transfer"


class Host:
    """The program of one core's host, as it is built."""

    def __init__(self, cluster: Op, core: int, has_tpu: bool) -> None:
        self.body, self._core = Block(), core
        self._device_type = cluster.attrs.get(COMPILE_DEVICE_TYPE, "TPU")
        tf = TfBuilder(self.body, None, cluster.location)
        key_type = TensorType([3], types.string)
        program_key = tf.create("tf._XlaCompileMlirPlaceholderProgramKey", (), [key_type])
        self.address = [program_key.result]
        """The operands that tell a transfer its program and, under a replicate, its device."""
        if enclosing(cluster, REPLICATE) and has_tpu:
            name, scalar = "tf._TPUDeviceOrdinalPlaceholder", TensorType((), types.i64)
            self.address += tf.create(name, (), [scalar], {"logical_core": core}).results
        elif enclosing(cluster, REPLICATE):
            self.address.append(tf.const(0, types.i64))

    def receive(self, builder: Builder, result_types: Sequence[Type], key: str) -> Op:
        return self._transfer(builder, "tf._XlaRecvAtHost", [], result_types, key)

    def send(self, builder: Builder, values: Sequence[Value], key: str) -> Op:
        return self._transfer(builder, "tf._XlaSendFromHost", values, [], key)

    def _transfer(
        self, builder: Builder, name: str, sent: Sequence[Value], received: Sequence[Type], key: str
    ) -> Op:
        attrs: Attributes = {"key": key, "device_type": self._device_type, HAS_TRANSFER: True}
        if len(self.address) == 1:
            attrs["device_ordinal"] = self._core
        else:
            name += "V2"
        return builder.create(name, [*sent, *self.address], received, attrs)

    def drop_unused_address(self) -> None:
        for value in self.address:
            if value.op and not value.uses:
                value.op.erase()


class Shards:
    """For map_outside_compilation, where each core's host sees that core's part of axis 0."""

    def __init__(self, count: int) -> None:
        self._count, self._sharding = count, ""

    def part(self, op: Op, value: Value) -> TensorType:
        if not value.has_rank:
            raise _refusal(op, "inputs and outputs must be ranked")
        if not value.rank or not isinstance(size := value.shape[0], int):
            raise _refusal(op, "tensors must have rank at least one, and a fixed first size")
        if size % self._count:
            rule = f"must be divisible by num_cores_per_replica={self._count}"
            raise _refusal(op, f"input and output shapes {rule}")
        return value.tensor_type.with_shape([size // self._count, *value.shape[1:]])

    def split(self, builder: Builder, op: Op, value: Value) -> Value:
        part, sharding = self.part(op, value), value.op and value.op.attrs.get("_XlaSharding")
        if not isinstance(sharding, str):
            raise _refusal(op, "input should have an explicit sharding, in _XlaSharding.")
        if self._sharding not in ("", sharding):
            raise _refusal(op, "inputs and outputs should have the same sharding.")
        self._sharding = sharding
        return builder.create("tf.XlaSpmdFullToShardShape", [value], [part], self._attrs()).result

    def join(self, builder: Builder, part: Value, whole: TensorType) -> Value:
        attrs = self._attrs() | {"full_shape": ShapeAttr(whole.erased.shape)}
        return builder.create("tf.XlaSpmdShardToFullShape", [part], [whole], attrs).result

    def _attrs(self) -> Attributes:
        return {"manual_sharding": self._sharding, "dim": -1, "unspecified_dims": ()}


def _refusal(op: Op, rule: str) -> Exception:
    return op_error(op, f"is under map_outside_compilation, whose {rule}")


def shape_module(ops: Sequence[Op], inputs: Sequence[Value], outputs: Sequence[Value]) -> str:
    """The host's ops as text, from which XLA infers the shapes that it will receive."""
    arguments = list(dict.fromkeys([*inputs, *outer_values(ops)]))
    body = Block(value.type.erased for value in arguments)
    mapping = dict(zip(arguments, body.arguments, strict=True))
    for op in ops:
        body.insert(op.clone(mapping))
    module, results = new_module(), [mapping[value] for value in outputs]
    module.body.insert(new_function("host_func", body, results, location=ops[0].location))
    return _AliasingPrinter(module).text()


class _AliasingPrinter(Printer):
    """Prints each location once, at the end, since they repeat and are long."""

    def __init__(self, module: Op) -> None:
        super().__init__(module, generic=False, locations=False)
        self._module, self._aliases = module, dict[str, str]()

    def op(self, op: Op) -> None:
        alias = self._alias(op.location)
        super().op(op)
        self.write(f" loc({alias})")

    def _alias(self, location: Location) -> str:
        return self._aliases.setdefault(
            format_location(location), f"#loc{len(self._aliases) or ''}"
        )

    def text(self) -> str:
        self.op(self._module)
        definitions = (f"{alias} = loc({text})\n" for text, alias in self._aliases.items())
        return "".join([*self.parts, "\n", *definitions])
