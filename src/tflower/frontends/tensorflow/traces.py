"""The Python stack traces that TensorFlow may save with a model's nodes."""

from __future__ import annotations

from tflower.formats.protos import Message
from tflower.ir.locations import CallSiteLoc, FileLoc, Location

_MOST_FRAMES = 16


def trace_of(info: Message, node: str, function: str) -> Location | None:
    """From a GraphDebugInfo, in either of its two encodings."""
    key = f"{node}@{function}"
    if key in info.name_to_trace_id:
        trace = info.traces_by_id[info.name_to_trace_id[key]]
    elif key in info.traces:
        trace = info.traces[key]
    else:
        return None
    frames = [info.frames_by_id[number] for number in trace.frame_id] or list(trace.file_line_cols)
    location: Location | None = None
    for frame in frames[-_MOST_FRAMES:]:
        if 0 <= frame.file_index < len(info.files):
            line = FileLoc(info.files[frame.file_index], frame.line, frame.col)
            location = CallSiteLoc(line, location) if location else line
    return location
