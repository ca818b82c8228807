"""Runs, in TensorFlow, the GraphDef that tflower writes for each case in tests/cases/.

Verification reads a written graph back with tflower's own interpreter, so it cannot see a form
that TensorFlow's kernels lack. This can. Run it after adding a simplification:

    python scripts/check_graphs_in_tensorflow.py write FOLDER [FAMILY...]   # with tflower
    python scripts/check_graphs_in_tensorflow.py run FOLDER [FAMILY...]     # with TensorFlow
"""

import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tests.support.case import FAMILIES, cases_of
from tests.support.running import assert_matches

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"  # Without it, NCHW does not run on a CPU.
SIZES = ("fixed", "unknown")


def write(case, folder):
    import tflower

    (source := folder / "source.pb").write_bytes(case.graph)
    shapes = case.shapes or [value.shape for value in case.feeds.values()]
    unknown = [
        [None if case.dynamic or not axis else n for axis, n in enumerate(s)] for s in shapes
    ]
    for sizes, given in zip(SIZES, (shapes, unknown), strict=True):
        inputs = dict(zip(case.feeds, given, strict=True))
        model = tflower.load(source, inputs=inputs, outputs=list(case.expected))
        tflower.convert(model, "graphdef", output=folder / f"{case}-{sizes}.pb", verify=False)


def run(case, folder):
    from tensorflow.compat import v1

    for sizes in SIZES:
        graph_def = v1.GraphDef.FromString((folder / f"{case}-{sizes}.pb").read_bytes())
        with v1.Graph().as_default(), v1.Session() as session:
            v1.import_graph_def(graph_def, name="")
            if any(node.name == "init_all_tables" for node in graph_def.node):
                session.run("init_all_tables")
            found = session.run(
                {name: f"{name}:0" for name in case.expected},
                {f"{name}:0": value for name, value in case.feeds.items()},
            )
        assert_matches(found, case.expected, case.tolerance)


def main(step, folder, *families):
    Path(folder).mkdir(parents=True, exist_ok=True)
    cases, failed = [case for family in families or FAMILIES for case in cases_of(family)], 0
    for case in cases:
        try:
            {"write": write, "run": run}[step](case, Path(folder))
        except Exception as failure:
            failed += 1
            print(case, " ".join(str(failure).split())[:300], flush=True)
    print(f"{len(cases) - failed} passed, {failed} failed")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
