"""Passes that change how a program reaches its variables."""
