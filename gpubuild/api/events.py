"""The events of a reporter. Later versions may add kinds, and fields at the end of one."""

from gpubuild.model.diagnostics import Diagnostic
from gpubuild.model.events import (
    ArtifactReady,
    BuildFinished,
    Event,
    Finished,
    JobFinished,
    JobQueued,
    JobStarted,
    Notice,
    Output,
    Row,
    TestFinished,
    Tick,
    Watching,
)

__all__ = [
    "ArtifactReady",
    "BuildFinished",
    "Diagnostic",
    "Event",
    "Finished",
    "JobFinished",
    "JobQueued",
    "JobStarted",
    "Notice",
    "Output",
    "Row",
    "TestFinished",
    "Tick",
    "Watching",
]
