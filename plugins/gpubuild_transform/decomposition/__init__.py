"""Tensor ops that neither fuse nor bufferize well, rewritten as ones that do."""
