"""tf-opt's passes over tf_executor graphs and their islands."""
