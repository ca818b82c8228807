"""StableHLO, as JAX and others write it: text, portable artifacts and XlaCallModule."""
