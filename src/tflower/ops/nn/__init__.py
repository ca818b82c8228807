"""The layers of neural networks."""
