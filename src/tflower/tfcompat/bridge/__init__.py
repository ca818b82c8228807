"""The clustering bridge: from ops marked for XLA to clusters outlined as functions."""
