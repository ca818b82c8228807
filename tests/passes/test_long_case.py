"""A Case with more branches than regions could nest."""

import numpy as np

import tflower
from tests.support.running import run_litert

COUNT = 400


def test_each_index_finds_its_branch_and_any_other_the_last(tmp_path):
    functions = "".join(
        f"""func.func private @f{i}() -> tensor<i32> {{
          %0 = "tf.Const"() {{value = dense<{i * i}> : tensor<i32>}} : () -> tensor<i32>
          return %0 : tensor<i32>
        }}\n"""
        for i in range(COUNT)
    )
    branches = ", ".join(f"@f{i}" for i in range(COUNT))
    main = f"""func.func @main(%i: tensor<i32>) -> tensor<i32> {{
      %0 = "tf.Case"(%i) {{branches = [{branches}], is_stateless = true}}
        : (tensor<i32>) -> tensor<i32>
      return %0 : tensor<i32>
    }}"""
    (path := tmp_path / "case.mlir").write_text(functions + main)
    converted = bytes(tflower.convert(path, verify=False))
    for index in (-1, 0, 11, 12, 199, 200, 398, 399, 400):
        [found] = run_litert(converted, {"input_0": np.array(index, np.int32)}, "main").values()
        assert found == (index if 0 <= index < COUNT else COUNT - 1) ** 2
