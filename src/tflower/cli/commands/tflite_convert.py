"""`tflower tflite-convert`"""

from __future__ import annotations

from typing import Any

import click

from tflower.cli.commands.convert import convert
from tflower.cli.llvm_flags import LlvmCommand, switch

_WITHOUT_EFFECT = (
    "enable_v1_converter", "experimental_new_converter", "experimental_new_quantizer",
    "drop_control_dependency", "reorder_across_fake_quant",
    "change_concat_input_ranges", "dump_graphviz_video", "dump_graphviz_dir",
    "conversion_summary_dir", "custom_opdefs", "experimental_select_user_tf_ops",
)  # fmt: skip
_FOR_UINT8 = ("mean_values", "std_dev_values", "default_ranges_min", "default_ranges_max")
_EXAMPLES = """\b
Examples:
  tflower tflite-convert --saved_model_dir=saved_model/ --output_file=model.tflite
  tflower tflite-convert --graph_def_file=frozen.pb --input_arrays=image \\
      --input_shapes=1,224,224,3 --output_arrays=logits --output_file=model.tflite
"""


@click.command("tflite-convert", cls=LlvmCommand, epilog=_EXAMPLES)
@click.option("--output_file", metavar="FILE", required=True)
@click.option("--saved_model_dir", metavar="DIR")
@click.option("--graph_def_file", metavar="FILE")
@click.option("--keras_model_file", metavar="FILE")
@click.option("--saved_model_tag_set", "tags", metavar="A,B", default="")
@click.option("--saved_model_signature_key", "signature", metavar="KEY")
@click.option("--input_arrays", metavar="A,B", default="")
@click.option("--input_shapes", metavar="1,8:1,4", help="One for each of the input arrays.")
@click.option("--output_arrays", metavar="A,B", default="")
@click.option("--target_ops", metavar="TFLITE_BUILTINS,SELECT_TF_OPS", default="TFLITE_BUILTINS")
@click.option("--output_format", type=click.Choice(["TFLITE"], False), expose_value=False)
@click.option("--inference_type", default="FLOAT", hidden=True)
@click.option("--inference_input_type", default="FLOAT", hidden=True)
@switch("--post_training_quantize", "--quantize_weights", help="Stores weights in 8 bits.")
@switch("--quantize_to_float16", help="With the last: stores them in float16.")
@switch("--allow_float32", "--allow-float32", help="Computes float64 in float32.")
@switch("--allow_custom_ops", help="Writes unknown ops under their names.")
def tflite_convert(
    output_file: str, tags: str, signature: str | None, input_arrays: str,
    input_shapes: str | None, output_arrays: str, target_ops: str, post_training_quantize: bool,
    quantize_to_float16: bool, allow_float32: bool, allow_custom_ops: bool, **others: Any,
) -> None:  # fmt: skip
    """Convert to TFLite, with the flags of TensorFlow's tflite_convert."""
    sources = [others[name] for name in ("saved_model_dir", "graph_def_file", "keras_model_file")]
    if len(paths := list(filter(None, sources))) != 1:
        raise click.UsageError(
            "give one of --saved_model_dir, --keras_model_file and --graph_def_file"
        )
    types = {others[name].upper() for name in ("inference_type", "inference_input_type")}
    if types != {"FLOAT"} or any(others[name] for name in _FOR_UINT8):
        instead = "tflower convert --quantize int8 --calibration DIR --input-type uint8"
        raise click.UsageError(f"ranges cannot be stated; they are measured by: {instead}")
    for name in (name for name in _WITHOUT_EFFECT if others[name] is not None):
        click.echo(f"warning: tflower does not honour --{name}, so it has no effect", err=True)
    if unknown := set(target_ops.split(",")) - {"TFLITE_BUILTINS", "SELECT_TF_OPS"}:
        raise click.UsageError(f"--target_ops cannot have {min(unknown)}")
    if quantize_to_float16 and not post_training_quantize:
        raise click.UsageError("--quantize_to_float16 needs --post_training_quantize")
    flags = [
        *(f"--input={item}" for item in _inputs(input_arrays, input_shapes)),
        *(f"--output={name}" for name in output_arrays.split(",") if name),
        *[f"--signature={signature}"] * bool(signature),
        *["--allow-float32"] * allow_float32,
        *["--allow-custom-ops"] * allow_custom_ops,
        *["--allow-flex"] * ("SELECT_TF_OPS" in target_ops),
        *[f"--quantize={'float16' if quantize_to_float16 else 'dynamic'}"] * post_training_quantize,
    ]
    flags += ["--to=tflite", f"--tags={tags}", "-o", output_file, "--", *paths]
    with convert.make_context("convert", flags, click.get_current_context().parent) as context:
        convert.invoke(context)


tflite_convert.params += [
    click.Option([f"--{name}"], is_flag=False, flag_value="true", hidden=True)
    for name in (*_WITHOUT_EFFECT, *_FOR_UINT8)
]


def _inputs(arrays: str, shapes: str | None) -> list[str]:
    names = [name for name in arrays.split(",") if name]
    if shapes is None:
        return names
    if len(sizes := shapes.split(":")) != len(names):
        raise click.UsageError("--input_shapes needs one shape for each of --input_arrays")
    return [f"{name}={shape or 'scalar'}" for name, shape in zip(names, sizes, strict=True)]
