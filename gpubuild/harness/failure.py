"""Why a job cannot be done."""

from __future__ import annotations

from enum import IntEnum


class Status(IntEnum):
    """As gpubuild's own exit statuses."""

    FAILED = 1
    USAGE = 2
    MISSING = 3


class Failure(Exception):
    def __init__(self, message: str, status: Status = Status.USAGE) -> None:
        super().__init__(message)
        self.status = status
