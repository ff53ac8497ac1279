"""The lowering of ops outside linalg. MLIR's own is right for only some formats."""
