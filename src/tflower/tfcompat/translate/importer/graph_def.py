"""A GraphDef as a module with a function `main`."""

from __future__ import annotations

from tflower.formats.protos import Message
from tflower.frontends.tensorflow.program import GraphWithLibrary
from tflower.ir.attributes import Attributes
from tflower.ir.core import Op
from tflower.ir.diagnostics import error
from tflower.tfcompat.translate.importer.cut import Cut
from tflower.tfcompat.translate.importer.finishing import finish
from tflower.tfcompat.translate.importer.module import ModuleBuilder
from tflower.tfcompat.translate.importer.options import GraphOptions

MAIN = "main"
_AS_IT_IS = GraphOptions()


def import_graph(
    graph_def: Message, options: GraphOptions = _AS_IT_IS, debug_info: Message | None = None
) -> Op:
    """By default every node is kept, and `main` has no arguments or results."""
    builder = ModuleBuilder(GraphWithLibrary(graph_def, debug_info), options, [MAIN])
    cut = Cut(builder)
    attrs: Attributes = {}
    if options.as_function:
        if options.prune or options.feeds or options.outputs:
            message = "a graph that is imported as a function cannot be fed, fetched or pruned"
            raise error("bad-usage", message)
        cut.use_own_ends()
        attrs["allow_soft_placement"] = options.soft_placement
        if options.compile_device_type:
            attrs["_xla_compile_device_type"] = options.compile_device_type
    for feed in options.feeds:
        cut.feed(feed)
    for name in options.outputs:
        cut.fetch(name)
    for name in options.control_outputs:
        cut.target(name)
    if options.as_function or options.feeds or options.outputs or options.control_outputs:
        attrs |= cut.entry_attrs()
    cut.build(MAIN, cut.ordered_nodes(options.prune), attrs)
    return finish(builder.finish(), options)
