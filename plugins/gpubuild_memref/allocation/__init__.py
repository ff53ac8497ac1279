"""Where buffers are allocated, on the host and in kernels, and how they are aligned."""
