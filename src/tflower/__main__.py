from tflower.cli.main import run

run()
