"""Emitting IR from Python: scalar expressions, dense tensors and kernel launches."""
