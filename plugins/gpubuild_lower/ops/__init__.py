"""The vector, memref, linalg and print ops that MLIR's passes lower wrongly or not at all."""
