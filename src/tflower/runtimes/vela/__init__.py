"""Arm's compiler for Ethos-U NPUs, in a child process."""
