"""A kernel's shared buffers and its budget for them, as pipelining and swizzling see them."""
