"""Keeps LiteRT's child processes from one conversion to the next, which saves starting them."""

from contextlib import contextmanager
from unittest import mock

from tflower.runtimes.litert import process
from tflower.runtimes.litert.process import Process

_SECONDS_PER_CALL = 20


class _Kept(Process):
    def close(self):
        pass

    def call(self, file, signature, feed, seconds=_SECONDS_PER_CALL):
        return super().call(file, signature, feed, min(seconds, _SECONDS_PER_CALL))


@contextmanager
def litert_kept():
    """A process that has crashed is replaced."""
    kept = {}

    def start(engine=process.XNNPACK, first=None):
        if engine in kept and kept[engine].has_ended:
            Process.close(kept.pop(engine))
        if engine not in kept:
            kept[engine] = _Kept(engine)
        return kept[engine]

    try:
        with mock.patch.object(process, "Process", start):
            yield
    finally:
        for child in kept.values():
            Process.close(child)
