"""Linalg ops on sparse tensors: the choice of a lowering, and those that are our own."""
