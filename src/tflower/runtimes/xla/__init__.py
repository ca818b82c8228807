"""XLA, through JAX: for written modules, for `run`, and for `to_jax`."""
