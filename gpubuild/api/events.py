"""What a reporter hears. Later versions may add kinds of events, and fields at the end of one."""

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
