"""Adding to the registry of ops."""

from tflower.dialects import op_defs
from tflower.dialects.op_rows import row_of
from tflower.formats import protos
from tflower.ir.definitions import op_info


def test_a_users_op_joins_the_registry_but_replaces_none():
    attr = {"name": "gain", "type": "float", "default_value": {"f": 2}}
    row = row_of(protos.new("OpDef", output_arg=[{"name": "y", "type": 1}], attr=[attr]))
    assert not op_info("tf.DefinedByATest").is_registered
    for name in ("DefinedByATest", "Neg"):
        op_defs.define(name, row)
    assert op_info("tf.DefinedByATest").pure and "DefinedByATest" in op_defs.op_names()
    assert op_defs.op_def("DefinedByATest").defaults == {"gain": 2}
    assert not op_defs.op_def("Neg").defaults
