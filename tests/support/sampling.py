"""Which of the slow cases run: a sample that changes with the commit, or all of them.

TFLOWER_SAMPLE is `all`, or any other text, which seeds the sample.
"""

import functools
import hashlib
import os
import subprocess

from tests import TESTS


@functools.cache
def seed():
    return os.environ.get("TFLOWER_SAMPLE") or _commit() or "0"


def _commit():
    command = ["git", "rev-parse", "--short=10", "HEAD"]
    try:
        return subprocess.run(command, cwd=TESTS, capture_output=True, text=True).stdout.strip()
    except OSError:
        return ""


def sample(cases, features):
    """In the seed's order, takes each case that has a feature which those before it lack."""
    if seed() == "all":
        return list(cases)
    seen, chosen = set(), set()
    for case in sorted(cases, key=lambda x: hashlib.sha256(f"{seed()} {x}".encode()).digest()):
        if new := features(case) - seen:
            seen |= new
            chosen.add(str(case))
    return [case for case in cases if str(case) in chosen]
