"""Steps: the named pieces of work that plugins add to a stage."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, overload

from gpubuild.model.units import Unit

U = TypeVar("U", bound=Unit)
Options = TypeVar("Options")
Names = str | Iterable[str]


@dataclass(frozen=True)
class Step:
    name: str
    plugin: str
    run: Callable[..., None]
    options: type | None = None
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    only: str | None = None
    replaces: bool = False

    @property
    def summary(self) -> str:
        return (self.run.__doc__ or "").strip().partition("\n")[0]


class Steps(Generic[U]):
    """What a stage's hook is handed. A step is a function of the unit, and of its options."""

    def __init__(self, plugin: str, added: list[Step]) -> None:
        self._plugin = plugin
        self._added = added

    @overload
    def add(
        self,
        name: str,
        run: Callable[[U], None],
        *,
        before: Names = (),
        after: Names = (),
        only: str | None = None,
    ) -> None: ...

    @overload
    def add(
        self,
        name: str,
        run: Callable[[U, Options], None],
        *,
        options: type[Options],
        before: Names = (),
        after: Names = (),
        only: str | None = None,
    ) -> None: ...

    def add(
        self,
        name: str,
        run: Callable[..., None],
        *,
        options: type[Any] | None = None,
        before: Names = (),
        after: Names = (),
        only: str | None = None,
    ) -> None:
        """Add a step. It runs as soon as `after` allows; with `before` alone, as late as it can.

        With `only`, it runs just for the targets of that platform or with that trait.
        """
        self._added.append(
            Step(name, self._plugin, run, options, _names(before), _names(after), only)
        )

    def replace(
        self, name: str, run: Callable[..., None], *, options: type[Any] | None = None
    ) -> None:
        """Run `run` in the place of another plugin's step."""
        self._added.append(Step(name, self._plugin, run, options, replaces=True))


def _names(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
