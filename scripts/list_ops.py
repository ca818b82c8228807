"""Writes docs/ops.md from the registries and the recorded cases.

python scripts/list_ops.py
"""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from tests.support.coverage import ops_page  # noqa: E402

(ROOT / "docs/ops.md").write_text(ops_page())
