"""All that the loaded plugins offer: steps in order, options, targets, tools and the runtime."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pluggy

import gpubuild
from gpubuild.loading.discovery import (
    Plugin,
    blame,
    code_digest,
    entry_points_file,
    files_under,
    load_plugins,
)
from gpubuild.loading.manifest_steps import MANIFEST_PLUGIN, add_manifest_steps
from gpubuild.loading.ordering import order_steps
from gpubuild.model.diagnostics import BuildError, UsageError, suggest
from gpubuild.model.options import Option, options_of
from gpubuild.model.registry import Registered, Registry
from gpubuild.model.stages import PHASES, STAGES
from gpubuild.model.steps import Step, Steps
from gpubuild.model.targets import Platform, RuntimeSources, Tool
from gpubuild.planning.request import Request
from gpubuild.toolchain.cc import cc_tool
from gpubuild.toolchain.packages import core_tools


class Catalog:
    def __init__(self, request: Request) -> None:
        self.plugins = {p.name: p for p in load_plugins(request.document, request.plugins)}
        self._manager = _manager(self.plugins.values())
        self._core_files = files_under(Path(gpubuild.__file__).parent)
        self._digests = {MANIFEST_PLUGIN: repr(request.steps)}

        self._registered = Registered()
        for name in self.plugins:
            self._call(name, "register", registry=Registry(self._registered))
        self.platforms = _platforms(self._registered.platforms)
        self.targets = {t.name: t for p in self.platforms.values() for t in p.targets}

        offered: dict[str, list[Step]] = {phase: [] for phase in PHASES}
        for stage in STAGES:
            phases = {parameter: p for p, (s, parameter) in PHASES.items() if s == stage}
            for name in self.plugins:
                self._call(name, stage, **{k: Steps(name, offered[p]) for k, p in phases.items()})
            add_manifest_steps(request, stage, offered[stage])
        self.steps = {phase: order_steps(PHASES[phase][0], offered[phase]) for phase in PHASES}
        self.options = {stage: self._options(stage) for stage in STAGES}

    @cached_property
    def python_tools(self) -> list[Tool]:
        return [*core_tools(), *self._registered.tools]

    @cached_property
    def tools(self) -> list[Tool]:
        return [*self.python_tools, cc_tool()]

    @cached_property
    def c_tools(self) -> dict[str, str]:
        """What an object of the runtime depends on besides its sources."""
        driver = Path(gpubuild.__file__).with_name("toolchain") / "cc.py"
        return {"tool cc": self.tools[-1].version, "gpubuild": code_digest([driver])}

    @cached_property
    def cxx_tools(self) -> dict[str, str]:
        return {"tool c++": cc_tool("c++").version}

    def fingerprints(self, plugins: Iterable[str]) -> dict[str, str]:
        """What the result of a job with steps of these plugins depends on, besides its inputs."""
        for name in set(plugins) - self._digests.keys():
            self._digests[name] = code_digest(self.plugins[name].files)
        return self._shared_fingerprints | {
            f"plugin {n}": self._digests[n] for n in sorted(plugins)
        }

    @cached_property
    def _shared_fingerprints(self) -> dict[str, str]:
        versions = {f"tool {tool.name}": tool.version for tool in self.tools}
        return {"gpubuild": code_digest(self._core_files), **versions}

    def warm_ups(self, platforms: Collection[str]) -> list[Callable[[], None]]:
        return [load for platform, load in self._registered.warm_ups if platform in platforms]

    def is_builtin(self, plugin: str) -> bool:
        return plugin in self.plugins and self.plugins[plugin].builtin

    def installed_files(self) -> list[Path]:
        """The files outside the project that a build depends on."""
        plugins = (plugin for plugin in self.plugins.values() if plugin.origin != "local")
        files = [entry_points_file(), *self._core_files]
        files += [file for plugin in plugins for file in plugin.files]
        for part in self._registered.runtime:
            files += [
                f for folder in (part.folder, part.include) if folder for f in files_under(folder)
            ]
        return list(dict.fromkeys([*files, *(file for tool in self.tools for file in tool.files)]))

    def local_files(self) -> list[Path]:
        return [file for p in self.plugins.values() if p.origin == "local" for file in p.files]

    @cached_property
    def runtime_headers(self) -> dict[str, bytes]:
        folders = (part.include for part in self._registered.runtime if part.include)
        return {f"include/{k}": v for folder in folders for k, v in _read(folder, "*.h").items()}

    def runtime_files(self, platform: str | None) -> list[tuple[str, bytes, dict[str, bytes]]]:
        """Each C file of a platform's part of the runtime, with the headers that it can include."""
        return self._runtime_files.get(platform, [])

    @cached_property
    def _runtime_files(self) -> dict[str | None, list[tuple[str, bytes, dict[str, bytes]]]]:
        files: dict[str | None, list[tuple[str, bytes, dict[str, bytes]]]] = {}
        for part in self._registered.runtime:
            files.setdefault(part.platform, []).extend(_c_files(part, self.runtime_headers))
        return files

    def _call(self, plugin: str, hook: str, **arguments: Any) -> None:
        others = [p.module for name, p in self.plugins.items() if name != plugin]
        caller = self._manager.subset_hook_caller(f"gpubuild_{hook.replace('-', '_')}", others)
        try:
            caller(**arguments)
        except Exception as error:
            if isinstance(error, BuildError) or self.is_builtin(plugin):
                raise
            raise blame(plugin, f"answering {caller.name}", error) from None

    def _options(self, stage: str) -> dict[str, Option]:
        options: dict[str, Option] = {}
        owners: dict[str, str] = {}
        for step in (s for p, steps in self.steps.items() if PHASES[p][0] == stage for s in steps):
            for option in options_of(step.options):
                owner = owners.setdefault(option.key, step.plugin)
                if options.setdefault(option.key, option) != option:
                    raise UsageError(
                        f"the plugins {owner} and {step.plugin} declare the option "
                        f"stage.{stage}.{option.key} differently"
                    )
        return options


def _manager(plugins: Iterable[Plugin]) -> pluggy.PluginManager:
    from gpubuild.api import hooks  # only once MLIR is in, without NumPy

    manager = pluggy.PluginManager("gpubuild")
    manager.add_hookspecs(hooks)
    known = [name for name in vars(hooks) if name.startswith("gpubuild_")]
    for plugin in plugins:
        try:
            manager.register(plugin.module, plugin.name)
        except pluggy.PluginValidationError as error:
            message = f"the plugin {plugin.name} does not fit its hook"
            raise UsageError(message, notes=str(error).splitlines()[1:]) from None
        answered = [caller.name for caller in manager.get_hookcallers(plugin.module) or []]
        for name in set(answered) - set(known):
            message = f"the plugin {plugin.name} answers `{name}`, which is no hook"
            raise UsageError(message, help=suggest(name, known))
        if not answered:
            help = "mark each hook function with @gpubuild.api.hookimpl"
            raise UsageError(f"the plugin {plugin.name} answers no hook", help=help)
    return manager


def _platforms(platforms: Sequence[Platform]) -> dict[str, Platform]:
    names = [p.name for p in platforms], [t.name for p in platforms for t in p.targets]
    for kind, listed in zip(("platform", "target"), names, strict=True):
        for name in (name for name in listed if listed.count(name) > 1):
            raise UsageError(f"two plugins provide the {kind} {name}")
    return {p.name: p for p in sorted(platforms, key=lambda p: (not p.is_gpu, p.name))}


def _c_files(
    part: RuntimeSources, shared: Mapping[str, bytes]
) -> Iterator[tuple[str, bytes, dict[str, bytes]]]:
    prefix = f"{part.folder.parent.name}/{part.folder.name}"
    headers = {**shared, **{f"{prefix}/{k}": v for k, v in _read(part.folder, "*.h").items()}}
    for name, source in _read(part.folder, "*.c").items():
        yield f"{prefix}/{name}", source, headers


def _read(folder: Path, pattern: str) -> dict[str, bytes]:
    return {str(f.relative_to(folder)): f.read_bytes() for f in sorted(folder.rglob(pattern))}
