"""XLA's auto-clustering, and the rewrites that turn marked nodes into XLA computations."""
