"""The passes of tf-opt that `convert` does not use."""
