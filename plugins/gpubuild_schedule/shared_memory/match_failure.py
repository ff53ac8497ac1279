"""Why pipelining, multi-buffering or swizzling does not apply."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import DeviceCode


class MatchFailure(Exception):
    """`reason` follows "because". It is raised before any rewrite that could change a result."""

    def __init__(self, reason: str, at: ir.Operation | None = None, help: str | None = None):
        super().__init__(reason)
        self.reason, self.help = reason, help
        self.location = None if at is None else at.location

    def warn(self, code: DeviceCode, what: str, default: ir.Operation) -> None:
        at = default.location if self.location is None else self.location
        code.warn(f"{what}, because {self.reason}", at=at, help=self.help)
