"""Deriving kernels from linalg ops and parallel loops."""
