"""Chooses the calls on which two models are compared. `choosing.choose_inputs` is the way in."""
