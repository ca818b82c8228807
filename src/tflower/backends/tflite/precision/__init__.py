"""The other float types, as float32 is the only one that LiteRT's kernels compute in."""
