"""Runs the bridge's result as a TPU runtime would, with one of JAX's CPU devices for each core.

JAX fixes its number of devices when it starts, so this runs in a process of its own. The hosts'
ops run on the interpreter, in a thread for each replica. A cluster is one XLA executable for all
replicas and cores, partitioned as its shardings say. XLA's CPU cannot talk to a host, so a cluster
that does is compiled in the stretches between its transfers.
"""

import contextvars
import os
import pickle
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from tests import TESTS
from tests.support.bridge import run_main
from tests.support.replicas import SUMS
from tflower.backends.stablehlo import pipeline, writer, xla
from tflower.backends.stablehlo.builder import SIZE_OPERANDS, HloBuilder
from tflower.backends.stablehlo.semantics import Semantics
from tflower.dialects.tf_device import CLUSTER, CLUSTER_FUNC, REPLICATE, replica_inputs
from tflower.ir import types
from tflower.ir.constants import Constant
from tflower.ir.core import captured_values
from tflower.ir.pass_manager import PassManager
from tflower.ir.rewrite import replace_op
from tflower.ir.symbols import symbol_table
from tflower.ir.text.parser import parse
from tflower.ir.types import TensorType
from tflower.runtimes.xla.offloading import offload_to_xla
from tflower.runtimes.xla.specialize import module_of, specialized

_DEVICES = 8
_COLLECTIVES = (*SUMS, "tf.XlaReplicaId")
_REPLICA = contextvars.ContextVar("replica", default=(0, 1))
"""Its number, and how many there are."""


def run_on_devices(programs):
    """For each text and its arguments: the results, and the ids of the devices that gave any."""
    flags = f"--xla_force_host_platform_device_count={_DEVICES}"
    child = subprocess.run(
        [sys.executable, "-m", __name__],
        input=pickle.dumps(programs),
        capture_output=True,
        cwd=TESTS.parent,
        env=os.environ | {"XLA_FLAGS": flags, "JAX_PLATFORMS": "cpu"},
        timeout=600,
        check=False,
    )
    assert not child.returncode, child.stderr.decode()
    return pickle.loads(child.stdout)


class _Parts(list):
    """One array for each core of a replica."""


def _hlo_sharding(stated):
    from jax._src.lib import xla_client

    message = xla_client.OpSharding()
    message.ParseFromString(stated.encode(errors="surrogateescape"))
    return xla_client.HloSharding.from_proto(message)


def _tile_of(core, sharding, shape):
    if sharding.is_replicated() or sharding.is_maximal():
        return ...
    counts = sharding.tile_assignment_dimensions()
    place = np.unravel_index(sharding.tile_assignment_devices().index(core), counts)
    return tuple(
        slice(i * size // n, (i + 1) * size // n)
        for i, n, size in zip(place, counts, shape, strict=False)
    )


def _lower_collectives(function):
    for op in function.walk():
        tf = HloBuilder.preceding(op) if op.name in _COLLECTIVES else None
        if op.name in SUMS:
            x, groups = op.operands[0], Constant.of(op.operands[1].array().astype(np.int64))
            regions = [tf.applying("add", x.dtype)]
            op.replace_with([tf.hlo("all_reduce", x, regions=regions, replica_groups=groups)])
        elif tf:
            number = tf.hlo("replica_id", like=TensorType((), types.ScalarType.of(np.dtype("u4"))))
            op.replace_with([tf.converted(number, types.i32)])


def _taking_parts(code, function, inputs, outputs):
    """With a new @main, to which each core gives and from which it gets only its own part.

    JAX refuses tiled arguments if there are replicas too, so the tiling is stated inside.
    """
    lines, manual = [], '{mhlo.sharding = "{manual}"}'

    def convert(name, target, old, new, old_sharding, new_sharding):
        for result, call, operand, type, sharding in (
            (f"{name}_", "Sharding", name, old, old_sharding),
            (f"{name}__", target, f"{name}_", new, new_sharding),
        ):
            attrs = f'{{mhlo.sharding = "{sharding}"}} : ({old}) -> {type}'
            lines.append(f"{result} = stablehlo.custom_call @{call}({operand}) {attrs}")

    def sides(letter, values, shardings):
        for index, (x, sharding) in enumerate(zip(values, shardings, strict=True)):
            part = x.type.with_shape(np.empty(x.shape)[_tile_of(0, sharding, x.shape)].shape)
            yield {"name": f"%{letter}{index}", "whole": x.type, "part": part, "sharding": sharding}

    def listed(form, items):
        return ", ".join(form.format(**item, manual=manual) for item in items)

    ins = list(sides("x", function.body.arguments, inputs))
    outs = list(sides("y", function.body.terminator.operands, outputs))
    for x in ins:
        convert(x["name"], "SPMDShardToFullShape", x["part"], x["whole"], "{manual}", x["sharding"])
    type = f"({listed('{whole}', ins)}) -> ({listed('{whole}', outs)})"
    lines.append(f"{listed('{name}', outs)} = call @whole({listed('{name}__', ins)}) : {type}")
    for y in outs:
        convert(y["name"], "SPMDFullToShardShape", y["whole"], y["part"], y["sharding"], "{manual}")
    signature = f"({listed('{name}: {part} {manual}', ins)}) -> ({listed('{part} {manual}', outs)})"
    lines.append(f"return {listed('{name}__', outs)} : {listed('{part}', outs)}")
    main = "\n".join([f"func.func @main{signature} {{", *lines, "}", "func.func private @whole"])
    return re.sub(r"func.func (public )?@main", lambda _: main, code)


class _Executable:
    """`shardings` are those of the arguments and of the results, if there are several cores."""

    def __init__(self, block, inputs, given, devices, shardings):
        from jax.extend.backend import get_compile_options

        function = specialized(block, inputs, given)
        _lower_collectives(function)
        passes = [pipeline.prepare_for_stablehlo, *pipeline.lowering("cpu")]
        PassManager().run(module_of(function), passes)
        self._devices, self._given = devices, given
        self._shapes = [x.shape for x in function.body.terminator.operands]
        self._inputs, self._outputs = (list(map(_hlo_sharding, side)) for side in shardings)
        code, flat = writer.text_of(function), list(devices.flat)
        if devices.shape[1] > 1:
            code = _taking_parts(code, function, self._inputs, self._outputs)
        ids = np.vectorize(lambda device: device.id)(devices)
        options = get_compile_options(*devices.shape, device_assignment=ids)
        options.executable_build_options.use_spmd_partitioning = True
        options.executable_build_options.use_shardy_partitioner = False
        self._loaded = flat[0].client.compile_and_load(code, flat, options)

    def run(self, arguments_by_replica, used):
        columns = zip(*arguments_by_replica, strict=True)
        arguments = [self._placed(*x) for x in zip(columns, self._inputs, strict=True)]
        results = self._loaded.execute_sharded(arguments).disassemble_into_single_device_arrays()
        held = [{next(iter(x.devices())): np.asarray(x) for x in result} for result in results]
        used.update(device.id for result in held for device in result)
        return [[_Parts(result[x] for x in row) for result in held] for row in self._devices]

    def _placed(self, by_replica, sharding):
        import jax

        parts = [
            jax.device_put(
                x[core] if isinstance(x, _Parts) else x[_tile_of(core, sharding, x.shape)], device
            )
            for x, row in zip(by_replica, self._devices, strict=True)
            for core, device in enumerate(row)
        ]
        # To JAX, every device has the whole of this. Only the executable knows better.
        mesh = jax.sharding.Mesh(self._devices.ravel(), "all")
        everywhere = jax.NamedSharding(mesh, jax.P())
        return jax.make_array_from_single_device_arrays(parts[0].shape, everywhere, parts)

    def whole(self, index, parts):
        whole = np.empty(self._shapes[index], parts[0].dtype)
        for core, part in reversed(list(enumerate(parts))):
            whole[_tile_of(core, self._outputs[index], whole.shape)] = part
        return whole


class _OnDevices(Semantics):
    def __init__(self, symbols):
        self.used, self._symbols = set(), symbols
        self._executables, self._meetings, self._lock = {}, {}, threading.Lock()
        for call in (op for f in symbols.values() for op in f.walk() if op.name == CLUSTER_FUNC):
            body = symbols[call.attrs["func"].name].body
            if any("Host" in op.name for op in body.walk()):
                offload_to_xla(body)

    def runs_in_place(self, op):
        return op.name != CLUSTER and super().runs_in_place(op)

    def kernel(self, op):
        if op.name == "tf.TPUPartitionedInputV2":
            assert "resource" not in op.result.dtype.name, "a core only has its own variable"
            return lambda *parts: [_Parts(parts)]
        if op.name == "tf.TPUPartitionedOutputV2":
            return list
        return super().kernel(op)

    def nested_kernel(self, op, scope):
        if op.name == REPLICATE:
            return partial(self._replicate, op, scope.runner(op.body, captured_values(op)))
        if op.name == CLUSTER:
            inputs = captured_values(op)
            return partial(
                self._launch, op, op.body, inputs, ([""] * len(inputs), [""] * len(op.results))
            )
        if op.name == "test.cluster_func":
            body = self._symbols[op.attrs["func"].name].body
            if any("Host" in inner.name for inner in body.walk()):
                return lambda *arguments: scope.runner(body)(arguments)
            shardings = [op.attrs[f"{x}_sharding_configuration"] for x in ("input", "output")]
            return partial(self._launch, op, body, body.arguments, shardings)
        return super().nested_kernel(op, scope)

    def _replicate(self, op, body, *arguments):
        given, count = dict(zip(op.operands, arguments, strict=False)), op.attrs["n"]

        def run(replica):
            _REPLICA.set((replica, count))
            own = [given[group[replica % len(group)]] for group in replica_inputs(op)]
            return body([*own, *arguments[len(op.operands) :]])

        with ThreadPoolExecutor(count) as pool:
            return [x for column in zip(*pool.map(run, range(count)), strict=True) for x in column]

    def _launch(self, op, block, inputs, shardings, *arguments):
        """Replicas may take different branches, so a stretch that needs no other runs alone."""
        import jax

        (replica, count), cores = _REPLICA.get(), op.attrs.get("num_cores_per_replica", 1)
        devices = np.array(jax.devices()[: count * cores]).reshape(count, cores)
        first = 0
        if op.name == CLUSTER and not any(inner.name in _COLLECTIVES for inner in block.walk()):
            devices, first = devices[replica : replica + 1], replica
        with self._lock:
            if (key := (op, first)) not in self._executables:
                pairs = zip(inputs, arguments, strict=True)
                given = [x.type if isinstance(a, _Parts) else xla.type_of(a) for x, a in pairs]
                self._executables[key] = _Executable(block, inputs, given, devices, shardings)
                self._meetings[key] = (
                    threading.Barrier(len(devices), timeout=120),
                    [None] * len(devices),
                )
        executable, (barrier, slots) = self._executables[key], self._meetings[key]
        slots[replica - first] = arguments
        if barrier.wait() == 0:
            slots[:] = executable.run(slots, self.used)
        barrier.wait()
        return [
            parts if _goes_to_cores(result) else executable.whole(result.index, parts)
            for result, parts in zip(op.results, slots[replica - first], strict=True)
        ]


def _goes_to_cores(result):
    return any(user.name == "tf.TPUPartitionedOutputV2" for user in result.users)


def _run(text, arguments):
    symbols = symbol_table(parse(text))
    semantics = _OnDevices(symbols)
    # The interpreter would expand a call that it knows.
    for op in symbols["main"].walk():
        if op.name == CLUSTER_FUNC:
            replace_op(op, "test.cluster_func", op.operands, op.attrs)
    return run_main(symbols, semantics, arguments), sorted(semantics.used)


if __name__ == "__main__":
    SIZE_OPERANDS.update(dict.fromkeys(_COLLECTIVES, ()))
    answers = [_run(*program) for program in pickle.load(sys.stdin.buffer)]
    pickle.dump(answers, sys.stdout.buffer)
