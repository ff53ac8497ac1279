"""Plugins' hooks, called one plugin at a time, so that an error names its plugin."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING, Any

import pluggy

from gpubuild.loading.discovery import Plugin, blamed, traced
from gpubuild.model.diagnostics import BuildError, UsageError, suggest
from gpubuild.model.events import Event, Reporter
from gpubuild.model.stages import STAGES

if TYPE_CHECKING:
    from gpubuild.model.commands import Command


class Hooks:
    def __init__(self, plugins: Iterable[Plugin]) -> None:
        from gpubuild.api import hooks

        self.plugins = {plugin.name: plugin for plugin in plugins}
        self._manager = manager = pluggy.PluginManager("gpubuild")
        self._implemented: dict[str, list[str]] = {}
        manager.add_hookspecs(hooks)
        known = [name for name in vars(hooks) if name.startswith("gpubuild_")]
        for plugin in self.plugins.values():
            try:
                manager.register(plugin.module, plugin.name)
            except pluggy.PluginValidationError as error:
                message = f"the plugin {plugin.name} does not fit its hook"
                raise UsageError(message, notes=str(error).splitlines()[1:]) from None
            implemented = [caller.name for caller in manager.get_hookcallers(plugin.module) or []]
            for name in sorted(set(implemented) - set(known)):
                message = f"the plugin {plugin.name} answers `{name}`, which is no hook"
                raise UsageError(message, help=suggest(name, known))
            help = "mark each hook function with @gpubuild.api.hookimpl"
            if not implemented:
                raise UsageError(f"the plugin {plugin.name} answers no hook", help=help)
            for name in (n for n in known if hasattr(plugin.module, n) and n not in implemented):
                raise UsageError(f"`{name}` of the plugin {plugin.name} is not marked", help=help)
            self._implemented[plugin.name] = implemented

    def implementers(self, hook: str) -> list[Plugin]:
        return [p for p in self.plugins.values() if _name(hook) in self._implemented[p.name]]

    def call(self, plugin: Plugin, hook: str, **arguments: Any) -> Any:
        others = [p.module for p in self.plugins.values() if p is not plugin]
        caller = self._manager.subset_hook_caller(_name(hook), others)
        shapes_build = hook in (*STAGES, "register")
        tracing = traced(plugin) if shapes_build else contextlib.nullcontext()
        with blamed(plugin, f"answering {caller.name}"), tracing:
            return next(iter(caller(**arguments)), None)

    def commands(self, taken: Collection[str]) -> dict[str, tuple[Plugin, Command]]:
        """The plugins' commands, of which none may have a name that is `taken`."""
        from gpubuild.model.commands import Command

        found: dict[str, tuple[Plugin, Command]] = {}
        for plugin in self.implementers("commands"):
            with blamed(plugin, "answering gpubuild_commands"):
                commands = list(self.call(plugin, "commands") or ())
            for command in commands:
                if not isinstance(command, Command):
                    raise UsageError(f"gpubuild_commands of {plugin.name} must give `Command`s")
                if command.name in taken or command.name in found:
                    owner = found[command.name][0].name if command.name in found else "gpubuild"
                    raise UsageError(
                        f"the plugin {plugin.name} adds the command `{command.name}`, "
                        f"which {owner} already has"
                    )
                found[command.name] = plugin, command
        return found

    def reporters(self) -> list[Reporter]:
        made = ((plugin, self.call(plugin, "reporter")) for plugin in self.implementers("reporter"))
        return [_guarded(plugin, handle) for plugin, handle in made if handle is not None]


def _name(hook: str) -> str:
    return f"gpubuild_{hook.replace('-', '_')}"


def _guarded(plugin: Plugin, handle: Callable[[Event], object]) -> Reporter:
    listens = True

    def report(event: Event) -> None:
        # It gets no event for what it prints itself, and none at all once it has raised.
        nonlocal listens
        if listens:
            listens = False
            with blamed(plugin, f"hearing of {type(event).__name__}", BuildError):
                handle(event)
            listens = True

    return report
