"""Fusion on tensors: elementwise ops, gathers, and a matmul's prologue and epilogue."""
