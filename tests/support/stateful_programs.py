"""Random MLIR programs that read and write variables in nested control flow and calls."""

import itertools
import random

F, I, B = "tensor<f32>", "tensor<i32>", "tensor<i1>"  # noqa: E741
R = "tensor<!tf_type.resource<tensor<f32>>>"
VARIABLES = ("a", "b", "fixed", "other")
"""The last two are never written."""


def global_tensor(name, value=1.0, mutable=True):
    attrs = f'sym_name = "{name}", type = {F}, value = dense<{value}> : {F}'
    return f'"tf_saved_model.global_tensor"() {{{"is_mutable, " * mutable}{attrs}}} : () -> ()\n'


def bound(name):
    return f"%{name}: {R} {{tf_saved_model.bound_input = @{name}}}"


def program(seed, cluster=False):
    """@main takes a float, and returns a result and each variable's last value."""
    writer = _Writer(random.Random(seed))
    handles = [f"%{name}" for name in VARIABLES]
    lines, result = writer.block("%x", handles, depth=3, length=6)
    if cluster:
        lines = ['%c = "tf_device.cluster"() ({', *lines, f"tf_device.return {result} : {F}"]
        lines, result = [*lines, f"}}) : () -> {F}"], "%c"
    results = [result, *(writer.op(lines, "ReadVariableOp", {handle: R}) for handle in handles)]
    types = ", ".join([F] * len(results))
    head = f"func.func @main(%x: {F}, {', '.join(map(bound, VARIABLES))}) -> ({types}) {{"
    tensors = [global_tensor(name, index + 0.5) for index, name in enumerate(VARIABLES)]
    end = f"func.return {', '.join(results)} : {types} }}"
    return "\n".join([*tensors, head, *lines, end, *writer.functions])


class _Writer:
    def __init__(self, generator):
        self.random, self.functions, self._numbers = generator, [], itertools.count()
        self._callees = []

    def name(self):
        return f"%v{next(self._numbers)}"

    def op(self, lines, kind, operands, result=F, attrs=""):
        name = self.name() if result else ""
        call = f'"tf.{kind}"({", ".join(operands)}) {{{attrs}}}'
        types = f"({', '.join(operands.values())}) -> ({result})"
        lines.append(f"{name}{' = ' * bool(name)}{call} : {types}")
        return name

    def const(self, lines, value, type):
        return self.op(lines, "Const", {}, type, f"value = dense<{value}> : {type}")

    def block(self, x, handles, depth, length=3):
        lines = []
        steps = [self.read, self.read, self.assign, self.update]
        steps += [self.branch, self.loop, self.call] * (depth > 0)
        for _ in range(self.random.randint(1, length)):
            x = self.random.choice(steps)(lines, x, handles, depth - 1)
        return lines, x

    def pick(self, lines, handles):
        handle = self.random.choice(handles)
        return self.op(lines, "Identity", {handle: R}, R) if self.random.random() < 0.2 else handle

    def read(self, lines, x, handles, depth):
        value = self.op(lines, "ReadVariableOp", {self.pick(lines, handles): R})
        return self.op(lines, "Sin", {self.op(lines, "Sub", {value: F, x: F}): F})

    def assign(self, lines, x, handles, depth, kind="AssignVariableOp"):
        self.op(lines, kind, {self.pick(lines, handles[:2]): R, x: F}, "")
        return self.op(lines, "Cos", {x: F})

    def update(self, lines, x, handles, depth):
        kind = self.random.choice(["AssignVariableOp"] * 3 + ["AssignAddVariableOp"])
        return self.assign(lines, x, handles, depth, kind)

    def branch(self, lines, x, handles, depth):
        condition = self.op(lines, "Less", {x: F, self.const(lines, 0.5, F): F}, B)
        lines.append(f'{(result := self.name())} = "tf.IfRegion"({condition}) ({{')
        for end in ("}, {", f"}}) {{is_stateless = false}} : ({B}) -> {F}"):
            inner, y = self.block(x, handles, depth)
            lines += [*inner, f'"tf.Yield"({y}) : ({F}) -> ()', end]
        return result

    def loop(self, lines, x, handles, depth):
        start, limit = self.const(lines, 0, I), self.const(lines, self.random.randint(0, 2), I)
        result, i, y, handle = (self.name() for _ in range(4))
        types, head = f"({I}, {F}, {R})", f"^bb0({i}: {I}, {y}: {F}, {handle}: {R}):"
        lines += [f'{result}:3 = "tf.WhileRegion"({start}, {x}, {handles[0]}) ({{', head]
        going = self.op(lines, "Less", {i: I, limit: I}, B)
        lines += [f'"tf.Yield"({going}) : ({B}) -> ()', "}, {", head]
        inner, z = self.block(y, [handle, *handles[1:]], depth)
        lines += inner
        following = self.op(lines, "AddV2", {i: I, self.const(lines, 1, I): I}, I)
        lines.append(f'"tf.Yield"({following}, {z}, {handle}) : {types} -> ()')
        lines.append(f"}}) {{is_stateless = false}} : {types} -> {types}")
        return f"{result}#1"

    def call(self, lines, x, handles, depth):
        """Calls share functions, and pass them the variables in either order."""
        if not self._callees or self.random.random() < 0.5:
            own, name = [self.name() for _ in handles], f"f{next(self._numbers)}"
            inner, y = self.block("%x", own, depth)
            arguments = ", ".join(f"{handle}: {R}" for handle in own)
            self.functions += [f"func.func private @{name}(%x: {F}, {arguments}) -> {F} {{", *inner]
            self.functions.append(f"func.return {y} : {F} }}")
            self._callees.append(name)
        passed = [*self.random.sample(handles[:2], 2), *self.random.sample(handles[2:], 2)]
        attrs = f"f = @{self.random.choice(self._callees)}"
        return self.op(
            lines, "StatefulPartitionedCall", {x: F} | dict.fromkeys(passed, R), F, attrs
        )
