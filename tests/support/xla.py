"""Running a converted module as its users would."""

import numpy as np

from tflower.backends.stablehlo import xla


def run_xla(converted, feeds):
    """`feeds` has the inputs and any state, by name. So does the result."""
    arrays = [np.asarray(feeds[name]) for name in converted.report["arguments"]]
    # TensorFlow's quantized integers are records of one field.
    arrays = [x[x.dtype.names[0]] if x.dtype.names else x for x in arrays]
    code, device = bytes(converted), xla.Device("cpu")
    if converted.report["dynamic"]:
        code = xla.refined(code, list(map(xla.type_of, arrays)))
    results = device.run(device.compile(code), arrays)
    return dict(zip(converted.report["results"], results, strict=True))


def calling(code, size, platforms='"CPU"'):
    """A function that negates what an XlaCallModule returns."""
    type, stored = f"tensor<{size}x3xf32>", "".join(f"\\{byte:02X}" for byte in code)
    return f"""
    func.func @main(%x: {type}) -> tensor<?x3xf32> {{
      %0 = "tf.XlaCallModule"(%x) {{Sout = [#tf_type.shape<?x3>], module = "{stored}",
          platforms = [{platforms}], version = 9}} : ({type}) -> tensor<?x3xf32>
      %1 = "tf.Neg"(%0) : (tensor<?x3xf32>) -> tensor<?x3xf32>
      return %1 : tensor<?x3xf32>
    }}"""
