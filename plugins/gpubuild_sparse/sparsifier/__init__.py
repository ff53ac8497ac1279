"""MLIR's sparsifier: which ops it is given, how it is run, and what follows it."""
