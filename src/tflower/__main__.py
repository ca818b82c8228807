from tflower.cli.main import main

main()
