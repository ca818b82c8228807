"""The side of a comparison that is taken to be right."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Sequence
from contextlib import nullcontext, suppress

from tflower.dialects.tf_saved_model import named_inputs
from tflower.formats.inputs import as_constant
from tflower.frontends.selection import Selection
from tflower.interpreter.program import Guard
from tflower.ir.core import Op
from tflower.ir.diagnostics import Error, listed
from tflower.ir.types import Array
from tflower.runtimes.numpy.runtime import ReadBack
from tflower.runtimes.numpy.session import Session, State
from tflower.runtimes.runtime import SECONDS_PER_CALL, Calls, Failure, Feed, Results, Runtime


class CannotRun(Exception):
    """Why a signature runs on no inputs at all."""


class Reference:
    """A source on its own runtime if it has one that works here, and else on the interpreter."""

    def __init__(
        self, model: Selection, keys: Sequence[str] = (), imported: Op | None = None
    ) -> None:
        """`imported` saves importing the signatures `keys` again."""
        own = model.source.reference()
        self.model, self.own = model, None if own is None or own.obstacle() else own
        self.session: Session | None = None
        """The interpreter on the module as imported, which can be watched as it runs."""
        with suppress(Error) if self.own else nullcontext():
            self.session = Session(imported or model.import_module(keys))
        self.runtime: Runtime = self.own or ReadBack(self.module)
        self.functions = self.runtime.functions

    @property
    def module(self) -> Op:
        return self.session.module if self.session else self.runtime.module

    def call(self, key: str, feed: Feed, guard: Guard | None = None) -> dict[str, Array]:
        """One more call, on the interpreter if that can run it. A call that fails changes nothing.

        Raises Error if the interpreter rejects the feed, and Failure if the source's runtime does.
        """
        before = self.snapshot()
        try:
            if self.session:
                return self.session.run(key, feed, guard=guard)
        except Error as failure:
            self.restore(before)
            if not all(d.code in ("unsupported-op", "unknown-op") for d in failure.diagnostics):
                raise
            if not self.own:
                ops = dict.fromkeys(diagnostic.op for diagnostic in failure.diagnostics)
                raise CannotRun(f"the interpreter cannot run {listed(ops)}") from None
            self.session = None
        try:
            return self.run([(key, feed)])[0]
        except Failure as failure:
            if "unresolved custom op" in str(failure):
                raise CannotRun(str(failure)) from None
            raise

    def on(self, runtime: Runtime | None) -> Reference:
        """The same source on another runtime of its own, or with None, on the interpreter."""
        other = copy.copy(self)
        other.own, other.runtime = runtime, runtime or ReadBack(self.module)
        return other

    def snapshot(self) -> State:
        return self.session.snapshot() if self.session else {}

    def restore(self, state: State) -> None:
        if self.session:
            self.session.state = state

    def after(self, calls: Calls) -> Session:
        """A new session of the interpreter, in the state that these calls leave."""
        assert self.session is not None
        session = self.session.fork({})
        for key, feed in calls if self.session.state else ():
            if key in session.functions:
                session.run(key, feed)
            else:
                session.state = {}
        return session

    def run(self, calls: Calls, seconds: float = SECONDS_PER_CALL) -> Results:
        """On its runtime, from the initial state. A signature that it lacks is a reset."""
        results: Results = []
        for is_known, group in itertools.groupby(calls, lambda call: call[0] in self.functions):
            part = list(group)
            if not is_known:
                results += [{} for _ in part]
                continue
            try:
                found = self.runtime.run([(k, self._complete(k, x)) for k, x in part], seconds)
            except Failure as failure:
                failure.call += len(results)
                raise
            chosen = self.model.outputs if self.own else ()
            results += [{k: x for k, x in y.items() if k in chosen or not chosen} for y in found]
        return results

    def _complete(self, key: str, feed: Feed) -> Feed:
        """The source's own runtime still has the inputs that the user fixed."""
        given, inputs = self.model.constants, named_inputs(self.functions[key]).items()
        fixed = {k: as_constant(k, given[k], x.tensor_type) for k, x in inputs if k in given}
        return {**feed, **fixed}
