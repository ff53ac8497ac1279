"""A function of a built library, reached through the library's Python module."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .failure import Failure, Status


@dataclass(frozen=True)
class Parameter:
    """An argument or a result. None in a shape or in strides is known only at run time."""

    name: str
    """That of its array in a data file, such as `in0`."""
    dtype: np.dtype[Any]
    text: str
    kind: str
    """`scalar`, `pointer`, `memref` or `sparse`."""
    element: str
    size: int
    shape: Sequence[int | None] | None
    strides: Sequence[int | None] | None
    format: str | None
    block: Sequence[int] | None
    written: bool = False
    levels: Sequence[Mapping[str, Any]] = ()
    """Of a sparse tensor, as `gpubuild.api.SparseLevel` has them."""
    parts: Sequence[str] = ()
    """The dtype of each of its parts."""

    @property
    def is_raw(self) -> bool:
        """Whether NumPy has no such type of its own."""
        return not hasattr(np, self.element.replace("bool", "bool_"))


class Function:
    def __init__(
        self, path: Path, signature: Mapping[str, Any], log: Callable[[str], None]
    ) -> None:
        sys.dont_write_bytecode = True
        spec = importlib.util.spec_from_file_location("built", path)
        assert spec and spec.loader
        self.module: Any = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(self.module)
        except ImportError as error:
            raise Failure(str(error), Status.FAILED) from None
        self.module.rt.use_log(log)
        self.name: str = signature["name"]
        self.equal: Sequence[tuple[int, int, int, int]] = signature["equal"]
        self.arguments = self._parameters("in", signature["arguments"])
        self.keywords: Sequence[str] = signature["keywords"]
        """The arguments' names in the header and in Python."""
        self.results = self._parameters("out", signature["results"])
        self._call = getattr(self.module, signature["python"])

    def _parameters(self, stem: str, listed: Sequence[Mapping[str, Any]]) -> list[Parameter]:
        return [
            Parameter(f"{stem}{n}", self.module._dtype_of(one["element"], one["size"]), **one)
            for n, one in enumerate(listed)
        ]

    def __call__(self, values: Sequence[Any]) -> list[Any]:
        results = self.attempt(self._call, *values)
        return [results] if len(self.results) == 1 else list(results or ())

    def attempt(self, action: Callable[..., Any], *values: Any) -> Any:
        """Call into the library, and make a Failure of what it refuses."""
        try:
            return action(*values)
        except self.module.rt.Error as error:
            status = Status.MISSING if error.status == "no_device" else Status.FAILED
            raise Failure(str(error), status) from None
        except (TypeError, ValueError, OverflowError) as error:
            raise Failure(str(error)) from None
