"""MLIR's own parser, and what gpubuild adds to it: source lines, limits and clearer errors."""
