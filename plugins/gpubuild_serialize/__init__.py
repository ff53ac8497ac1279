"""Blob serialization: images are packed into a blob for each platform, and blobs are embedded."""

from __future__ import annotations

from gpubuild.api import Blob, Image, Steps, hookimpl


@hookimpl
def gpubuild_serialize(steps: Steps[Image], packing: Steps[Blob]) -> None:
    pass
