"""Why a shared-memory step cannot apply."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import DeviceCode


class Obstacle(Exception):
    """`reason` follows "because". It is raised before anything that changes results is done."""

    def __init__(self, reason: str, at: ir.Operation | None = None, help: str | None = None):
        super().__init__(reason)
        self.reason, self.help = reason, help
        self.location = None if at is None else at.location

    def tell(self, code: DeviceCode, what: str, otherwise: ir.Location) -> None:
        at = otherwise if self.location is None else self.location
        code.warn(f"{what}, because {self.reason}", at=at, help=self.help)
