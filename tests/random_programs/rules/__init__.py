"""The statements that programs are made of, a module for each topic."""

from . import (
    affine,
    bufferization,
    control,
    generics,
    long,
    memrefs,
    named,
    parallel,
    scalars,
    sparse,
    tensors,
    vectors,
)
from .registry import RULES

__all__ = [
    "RULES",
    "affine",
    "bufferization",
    "control",
    "generics",
    "long",
    "memrefs",
    "named",
    "parallel",
    "scalars",
    "sparse",
    "tensors",
    "vectors",
]
