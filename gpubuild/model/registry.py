"""Where plugins declare what a build needs besides steps."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, replace
from typing import Any, NamedTuple

from gpubuild.model.diagnostics import UsageError, suggest
from gpubuild.model.targets import Limits, OptionalTool, Platform, RuntimeSources, Target, Tool


class _Derived(NamedTuple):
    plugin: str
    name: str
    like: str
    traits: tuple[str, ...]
    limits: Mapping[str, Any]


class Registered:
    def __init__(self) -> None:
        self.platforms: list[tuple[str, Platform]] = []
        self.derived: list[_Derived] = []
        self.runtime: list[RuntimeSources] = []
        self.tools: list[Tool] = []
        self.optional_tools: list[OptionalTool] = []
        self.warm_ups: list[tuple[str, Callable[[], None]]] = []

    def complete_platforms(self) -> dict[str, Platform]:
        """Each platform with the targets that other plugins have added to it; GPUs come first."""
        own = [(plugin, t.name) for plugin, platform in self.platforms for t in platform.targets]
        _refuse_duplicates("platform", [(plugin, p.name) for plugin, p in self.platforms])
        _refuse_duplicates("target", [*own, *((one.plugin, one.name) for one in self.derived)])
        known = {t.name: t for _, platform in self.platforms for t in platform.targets}
        added = [_derive(one, known) for one in sorted(self.derived, key=lambda one: one.name)]
        ordered = sorted((p for _, p in self.platforms), key=lambda p: (not p.is_gpu, p.name))
        return {
            p.name: replace(p, targets=(*p.targets, *(t for t in added if t.platform == p.name)))
            for p in ordered
        }


class Registry:
    """What `gpubuild_register` is handed."""

    def __init__(self, plugin: str, registered: Registered) -> None:
        self._plugin = plugin
        self._registered = registered

    def add_platform(self, platform: Platform) -> None:
        """Add a kind of device with its targets. Give it steps with `only=platform.name`."""
        self._registered.platforms.append((self._plugin, platform))

    def add_target(
        self, name: str, *, like: str, traits: Iterable[str] = (), **limits: Any
    ) -> None:
        """Add a target to the platform of the target `like`, for the same chip.

        It is a family of its own. `traits` are added to those of `like`, as is its own name, so
        `only=name` gives it steps of its own. `limits` replace fields of its `Limits`.
        """
        if name != name.strip().lower() or name == "native":
            raise ValueError(f"`{name}` cannot name a target: use lower case, and not `native`")
        for key in limits:
            if key not in (known := [field.name for field in fields(Limits)]):
                raise TypeError(f"there is no limit `{key}`; {suggest(key, known)}")
        self._registered.derived.append(_Derived(self._plugin, name, like, tuple(traits), limits))

    def add_runtime(self, sources: RuntimeSources) -> None:
        """Add C files to the runtime that is linked into artifacts."""
        self._registered.runtime.append(sources)

    def add_tool(self, tool: Tool) -> None:
        """Make the tool's version part of every cache key, and list it in `doctor`."""
        self._registered.tools.append(tool)

    def add_optional_tool(self, tool: OptionalTool) -> None:
        """Like `add_tool`, for the jobs with its step alone. The step reports it if missing."""
        self._registered.optional_tools.append(tool)

    def add_warm_up(self, platform: str, load: Callable[[], None]) -> None:
        """Let a worker with nothing to do load a library that this platform's steps will need."""
        self._registered.warm_ups.append((platform, load))


def _derive(wanted: _Derived, known: Mapping[str, Target]) -> Target:
    if (like := known.get(wanted.like)) is None:
        raise UsageError(
            f"the plugin {wanted.plugin} adds a target like `{wanted.like}`, which is no target",
            help=suggest(wanted.like, known),
        )
    traits = (*like.traits, *wanted.traits, wanted.name)
    limits = replace(like.limits, **wanted.limits)
    return replace(like, name=wanted.name, family=wanted.name, limits=limits, traits=traits)


def _refuse_duplicates(kind: str, offered: Iterable[tuple[str, str]]) -> None:
    owners: dict[str, str] = {}
    for plugin, name in offered:
        if name in owners:
            raise UsageError(f"the plugins {owners[name]} and {plugin} both add the {kind} {name}")
        owners[name] = plugin
