"""`-tf-shape-inference`: carries the shape rules of ops/ across a whole module."""
