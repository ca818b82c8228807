"""TensorFlow's device names, such as `/job:worker/replica:0/task:1/device:GPU:0`."""

from __future__ import annotations

import re
from typing import NamedTuple

_PART = re.compile(
    r"/job:(?P<job>\*|[A-Za-z]\w*)"
    r"|/replica:(?P<replica>\*|\d+)"
    r"|/task:(?P<task>\*|\d+)"
    r"|/device:(?P<type>\*|[A-Za-z]\w*)(?::(?P<id>\*|\d+))?"
    r"|/(?P<old_type>cpu|gpu|CPU|GPU):(?P<old_id>\*|\d+)",
    re.ASCII,
)


class DeviceName(NamedTuple):
    """A part that is None is left open."""

    job: str | None = None
    replica: int | None = None
    task: int | None = None
    type: str | None = None
    id: int | None = None

    @staticmethod
    def parse(text: str) -> DeviceName | None:
        """None if the text is no device name. An empty one leaves every part open."""
        parts: dict[str, str] = {}
        position = int(text == "/")
        while position < len(text):
            if (match := _PART.match(text, position)) is None:
                return None
            for key, part in match.groupdict().items():
                if part not in (None, "*"):
                    parts[key.removeprefix("old_")] = part.upper() if key == "old_type" else part
            position = match.end()
        replica, task, id = (
            int(parts[key]) if key in parts else None for key in ("replica", "task", "id")
        )
        return DeviceName(parts.get("job"), replica, task, parts.get("type"), id)

    def completed_by(self, other: DeviceName) -> DeviceName:
        """With its open parts taken from `other`."""
        pairs = zip(self, other, strict=True)
        return DeviceName._make(theirs if own is None else own for own, theirs in pairs)

    def __str__(self) -> str:
        places = zip(("job", "replica", "task"), self, strict=False)
        text = "".join(f"/{key}:{part}" for key, part in places if part is not None)
        if self.type is not None:
            text += f"/device:{self.type}:{'*' if self.id is None else self.id}"
        return text
