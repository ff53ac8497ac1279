"""Fusion of attention: two matmuls with a softmax between them become one op."""
