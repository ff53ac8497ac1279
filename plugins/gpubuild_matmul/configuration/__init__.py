"""Whether to tile a matmul, and with which tiles, stages and instruction."""
