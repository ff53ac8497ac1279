"""Sparse matmuls (SpMV, SpMM, SDDMM, SpGEMM), as kernels and as calls of a vendor's library."""
