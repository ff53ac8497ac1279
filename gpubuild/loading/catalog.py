"""All that the loaded plugins offer: steps in order, options, targets, tools and the runtime."""

from __future__ import annotations

import json
import marshal
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import gpubuild
from gpubuild.cache.states import stamps
from gpubuild.cache.store import Store, digest
from gpubuild.loading.discovery import (
    Plugin,
    code_digest,
    core_files,
    entry_points_file,
    files_under,
    load_plugins,
)
from gpubuild.loading.hooks import Hooks
from gpubuild.loading.inputs import Inputs
from gpubuild.loading.options import stage_options
from gpubuild.loading.order import order_steps
from gpubuild.manifest.request import Request
from gpubuild.model.diagnostics import UsageError
from gpubuild.model.registry import Registered, Registry
from gpubuild.model.stages import PHASES, SOURCE_STAGES, STAGES
from gpubuild.model.steps import Step, Steps
from gpubuild.model.targets import RuntimeSources, Tool
from gpubuild.toolchain.cc import cc_tool
from gpubuild.toolchain.optional import OptionalTools
from gpubuild.toolchain.packages import core_tools
from gpubuild.tracing.tracer import plugin_tracer


class RuntimeFile(NamedTuple):
    path: str
    source: bytes
    headers: dict[str, bytes]
    """All that it can include."""
    demanded_by: tuple[str, ...]
    """Its names in `RuntimeSources.on_demand`; none if every artifact needs it."""


class Catalog:
    def __init__(
        self, request: Request, store: Store | None = None, inherited: Sequence[Plugin] = ()
    ) -> None:
        """A dependency's catalog has `inherited` the plugins that add its user's targets."""
        self.request = request
        self.hooks = hooks = Hooks(load_plugins(request.document, request.plugins, inherited))
        self.plugins = hooks.plugins
        self._core_files = core_files()
        self._store = store
        self._runtime_files: dict[str | None, list[RuntimeFile]] = {}

        self._registered = Registered()
        for plugin in hooks.implementers("register"):
            hooks.call(plugin, "register", registry=Registry(plugin.name, self._registered))
        self.optional_tools = OptionalTools(self._registered.optional_tools)
        self.platforms = self._registered.complete_platforms()
        self.targets = {t.name: t for p in self.platforms.values() for t in p.targets}

        offered: dict[str, list[Step]] = {phase: [] for phase in PHASES}
        for stage in STAGES:
            phases = {parameter: p for p, (s, parameter) in PHASES.items() if s == stage}
            for plugin in hooks.implementers(stage):
                lists = {key: Steps[Any](plugin.name, offered[p]) for key, p in phases.items()}
                hooks.call(plugin, stage, **lists)
            if request.steps.get(stage):
                offered[stage] += self._manifest_steps(stage, offered[stage])
        for phase, steps in offered.items():
            for step in steps:
                _check_only(PHASES[phase][0], step)
        offered["read"] = self._users_readers_first(offered["read"])
        self.steps = {phase: order_steps(PHASES[phase][0], offered[phase]) for phase in PHASES}
        self.layers = [
            (phase, one) for phase, steps in self.steps.items() for s in steps for one in s.layers()
        ]
        """Each step with its phase, in order. A wrapper comes before what it wraps."""
        self.options = stage_options(self.layers, self.is_builtin)
        self.inputs = Inputs(request.root, (step for _, step in self.layers), store)
        theirs = [file for p in self.plugins.values() if not p.builtin for file in p.files]
        top = request.document.top
        self.dependencies = dict(plugin_tracer().resolve(top, theirs)) if theirs else {}
        """What the plugins have read as they loaded, and what the steps' patterns have matched."""
        self.dependencies |= {name: state for _, s in self.layers for name, state in s.patterns}

        owners = {plugin for plugin, *_ in (*self._registered.platforms, *self._registered.derived)}
        shared = [p for p in self.plugins.values() if p.name in owners and not p.builtin]
        self._of_projects = {
            one.document.folder: Catalog(one, store, shared)
            for one in request.projects[1:]
            if one.plugins or one.steps or request.plugins or request.steps
        }

    def of_project(self, folder: str) -> Catalog:
        """The steps for a project's sources. A project with none of its own may share ours."""
        return self._of_projects.get(folder, self)

    @property
    def family(self) -> list[Catalog]:
        """Itself, and those of its dependencies."""
        return [self, *self._of_projects.values()]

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
        return {"tool cc": self.tools[-1].version, "gpubuild": code_digest([str(driver)])}

    @cached_property
    def cxx_tools(self) -> dict[str, str]:
        return {"tool c++": cc_tool("c++").version}

    def fingerprints(self, steps: Iterable[tuple[str, Step]]) -> dict[str, str]:
        """What the result of these steps, each of a phase, depends on besides the job's inputs."""
        found = {}
        for phase, step in steps:
            if step.definition is not None:
                found[f"step {phase}.{step.name}"] = step.definition
            elif (key := f"plugin {step.plugin}") not in found:
                found[key] = self._digests[step.plugin]
            if step.inputs or step.runs_python:
                key = f"files of step {phase}.{step.name}"
                found[key] = found.get(key, "") + self.inputs.digest(step)
        return self._shared_fingerprints | dict(sorted(found.items()))

    @cached_property
    def _shared_fingerprints(self) -> dict[str, str]:
        versions = {f"tool {tool.name}": tool.version for tool in self.tools}
        return {"gpubuild": self._digests[""], **versions}

    @cached_property
    def _digests(self) -> dict[str, str]:
        """Of each plugin's code, and under "" of our own. Installed code is read only once."""
        files = {name: plugin.files for name, plugin in self.plugins.items()}
        local = [name for name, plugin in self.plugins.items() if plugin.origin == "local"]
        found = {name: code_digest(files.pop(name)) for name in local}
        key = digest(marshal.dumps((list(files), self.installed), 2))
        if self._store and (known := self._store.recall(key)) is not None:
            return found | dict(json.loads(known))
        read = {
            name: code_digest(paths) for name, paths in (files | {"": self._core_files}).items()
        }
        if self._store:
            self._store.remember(key, json.dumps(read).encode())
        return found | read

    def warm_ups(self, platforms: Collection[str]) -> list[Callable[[], None]]:
        emulated = (name for platform in platforms for name in self.platforms[platform].emulates)
        wanted = {*platforms, *(self.targets[name].platform for name in emulated)}
        return [load for platform, load in self._registered.warm_ups if platform in wanted]

    def is_builtin(self, plugin: str) -> bool:
        return plugin in self.plugins and self.plugins[plugin].builtin

    @cached_property
    def installed(self) -> dict[str, list[int]]:
        """The stamps of the files outside the project that a build depends on."""
        plugins = (plugin for plugin in self.plugins.values() if plugin.origin != "local")
        files = [str(entry_points_file()), *self._core_files]
        files += [file for plugin in plugins for file in plugin.files]
        parts = self._registered.runtime
        folders = {str(f) for part in parts for f in (part.folder, part.include) if f}
        files += [file for folder in sorted(folders - set(files)) for file in files_under(folder)]
        return stamps([*files, *(file for tool in self.tools for file in tool.files)])

    def local_files(self) -> list[str | Path]:
        """Those of local plugins, and the inputs of steps."""
        local = (plugin for plugin in self.plugins.values() if plugin.origin == "local")
        return [*(file for plugin in local for file in plugin.files), *self.inputs.files]

    @cached_property
    def runtime_headers(self) -> dict[str, bytes]:
        folders = (part.include for part in self._registered.runtime if part.include)
        return {f"include/{k}": v for folder in folders for k, v in _read(folder, ".h").items()}

    def runtime_files(self, platform: str | None) -> list[RuntimeFile]:
        """Each C file of a platform's part of the runtime."""
        if platform not in self._runtime_files:
            parts = (part for part in self._registered.runtime if part.platform == platform)
            files = [file for part in parts for file in _c_files(part, self.runtime_headers)]
            self._runtime_files[platform] = files
        return self._runtime_files[platform]

    def _users_readers_first(self, steps: Sequence[Step]) -> list[Step]:
        """A step for a suffix that we also read gets the file itself, unless it has `after`."""
        ours = [step for step in steps if self.is_builtin(step.plugin) and step.only]
        return [
            step._replace(before=(*step.before, *(o.name for o in ours if o.only == step.only)))
            if not self.is_builtin(step.plugin) and "parse" in step.before and not step.after
            else step
            for step in steps
        ]

    def _manifest_steps(self, stage: str, offered: Sequence[Step]) -> list[Step]:
        from gpubuild.loading.manifest_steps.tables import manifest_steps

        traits = [trait for t in self.targets.values() for trait in (t.platform, *t.traits)]
        names = [step.name for step in offered if step.action == "add"]
        return list(manifest_steps(self.request, stage, names, traits))


def _check_only(stage: str, step: Step) -> None:
    """An `only` that the stage cannot ask would be ignored."""
    if step.only is None:
        return
    has_targets = stage in ("schedule", "lower", "serialize")
    if not (stage in SOURCE_STAGES if step.only.startswith(".") else has_targets):
        raise UsageError(
            f"the step {step.name} of {step.plugin} is only for `{step.only}`, "
            f"of which the stage {stage} knows nothing",
            help="`only` is a suffix up to `outline`, then a platform or trait up to `serialize`",
        )


def _c_files(part: RuntimeSources, shared: Mapping[str, bytes]) -> Iterator[RuntimeFile]:
    prefix = f"{part.folder.parent.name}/{part.folder.name}"
    headers = {**shared, **{f"{prefix}/{k}": v for k, v in _read(part.folder, ".h").items()}}
    for name, source in _read(part.folder, ".c").items():
        demands = (names for folder, names in part.on_demand if Path(name).is_relative_to(folder))
        yield RuntimeFile(f"{prefix}/{name}", source, headers, next(demands, ()))


def _read(folder: Path, suffix: str) -> dict[str, bytes]:
    found, start = {}, len(str(folder)) + 1
    for path in files_under(str(folder)):
        if path.endswith(suffix):
            with open(path, "rb", buffering=0) as file:
                found[path[start:]] = file.read()
    return found
