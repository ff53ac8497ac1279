"""Which derived kernels are matmuls, and what their rows, columns, depth and operands are."""
