"""Where plugins declare all that is not a step."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from gpubuild.model.targets import Platform, RuntimeSources, Tool


@dataclass
class Registered:
    platforms: list[Platform] = field(default_factory=list)
    runtime: list[RuntimeSources] = field(default_factory=list)
    tools: list[Tool] = field(default_factory=list)
    warm_ups: list[tuple[str, Callable[[], None]]] = field(default_factory=list)


class Registry:
    """What `gpubuild_register` is handed."""

    def __init__(self, registered: Registered) -> None:
        self._registered = registered

    def add_platform(self, platform: Platform) -> None:
        self._registered.platforms.append(platform)

    def add_runtime(self, sources: RuntimeSources) -> None:
        self._registered.runtime.append(sources)

    def add_tool(self, tool: Tool) -> None:
        """Make the tool's version part of every cache key, and list it in `doctor`."""
        self._registered.tools.append(tool)

    def add_warm_up(self, platform: str, load: Callable[[], None]) -> None:
        """Let a worker with nothing to do load a library that this platform's steps will need."""
        self._registered.warm_ups.append((platform, load))
