"""From tensors to buffers: MLIR's one-shot bufferization, and what it needs around it."""
