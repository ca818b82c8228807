"""Fits a module of tfl ops to the hardware and the runtime that will run it."""
