"""Steps: the named pieces of work that plugins add to a stage."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, Literal, NamedTuple, TypeVar, overload

from gpubuild.model.options import options_of
from gpubuild.model.targets import Target
from gpubuild.model.units import Unit

U = TypeVar("U", bound=Unit)
Options = TypeVar("Options")
Names = str | Iterable[str]
Paths = Iterable[str | os.PathLike[str]]


class Step(NamedTuple):
    """What a plugin asks for; once a stage is in order, a step that runs."""

    name: str
    plugin: str
    run: Callable[..., None]
    options: type | None = None
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    only: str | None = None
    inputs: tuple[str, ...] = ()
    action: Literal["add", "replace", "wrap", "move"] = "add"
    inner: Step | None = None
    """The step that this one wraps."""
    definition: str | None = None
    """For a step of the manifest, what stands in job keys in the place of a plugin's code."""
    optional: bool = False
    plain: Callable[..., None] | None = None
    replaced: Step | None = None
    """The step whose place this one has taken."""
    runs_python: bool = False
    patterns: tuple[tuple[str, str], ...] = ()
    """The name and the state of the dependency on each pattern that gave some of `inputs`."""

    def identity(self, phase: str) -> str:
        return f"{phase} {self.name} {self.plugin}"

    def is_for(self, target: Target) -> bool:
        only = self.only
        return only is None or only.startswith(".") or only in (target.platform, *target.traits)

    @property
    def has_plainer_form(self) -> bool:
        return bool(self.optional or self.plain or self.plain_options)

    @property
    def plain_options(self) -> dict[str, Any]:
        """In the reference it has the debug profile's checks, and none of its optimizations."""
        options = options_of(self.options)
        return {o.key: o.debug for o in options if o.debug != o.default and not o.needs_locations}

    @property
    def summary(self) -> str:
        return (self.run.__doc__ or "").strip().partition("\n")[0]

    def layers(self) -> Iterator[Step]:
        """This step, and then each that it wraps."""
        yield self
        if self.inner:
            yield from self.inner.layers()


class Steps(Generic[U]):
    """What a stage's hook is handed. `gpubuild plugins` lists the steps that there are.

    A step is a function that changes a unit in place. The first line of its docstring describes it.
    Its result is cached, so it must follow from its unit, code, `options` and what it reads alone.
    """

    def __init__(self, plugin: str, asked: list[Step]) -> None:
        self._plugin = plugin
        self._asked = asked

    @overload
    def add(
        self,
        name: str,
        run: Callable[[U], None],
        *,
        before: Names = (),
        after: Names = (),
        only: str | None = None,
        inputs: Paths = (),
        optional: bool = False,
        plain: Callable[[U], None] | None = None,
        runs_python: bool = False,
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
        inputs: Paths = (),
        optional: bool = False,
        plain: Callable[[U, Options], None] | None = None,
        runs_python: bool = False,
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
        inputs: Paths = (),
        optional: bool = False,
        plain: Callable[..., None] | None = None,
        runs_python: bool = False,
    ) -> None:
        """Add the step `run(unit)`, or `run(unit, options)` if `options` is a dataclass of them.

        `before` and `after` each name one step or several. The step runs as soon as `after` allows;
        with `before` alone, as late as it can; with neither, first.

        `only` limits it. Up to `outline` that is to sources with a suffix, such as ".toy"; from
        `schedule` to `serialize`, to the targets of a platform or with a trait, such as "cuda".

        Editing a file that it reads or runs makes it run again. List in `inputs` those that native
        code opens in this process, which gpubuild cannot see. One that `runs_python` starts the
        user's code with `sys.executable`: it stays on this machine, and depends on that Python.

        The reference of `gpubuild verify` runs `plain` in its place, if that is given. Else it
        leaves out a step that is `optional`, as every step is that is not built in.
        """
        step = self._step(name, run, options, inputs)
        step = step._replace(optional=optional, plain=plain, runs_python=runs_python)
        self._asked.append(step._replace(before=_names(before), after=_names(after), only=only))

    def replace(
        self,
        name: str,
        run: Callable[..., None],
        *,
        options: type[Any] | None = None,
        inputs: Paths = (),
    ) -> None:
        """Run `run` in the place of another plugin's step, for the same sources or targets."""
        self._asked.append(self._step(name, run, options, inputs)._replace(action="replace"))

    def wrap(
        self,
        name: str,
        run: Callable[..., None],
        *,
        options: type[Any] | None = None,
        inputs: Paths = (),
        optional: bool = False,
    ) -> None:
        """Run `run(unit, proceed)` or `run(unit, proceed, options)` around another plugin's step.

        `proceed()` runs that step, and may be called any number of times. Several plugins can wrap
        one step; the first by name is innermost.
        """
        step = self._step(name, run, options, inputs)
        self._asked.append(step._replace(action="wrap", optional=optional))

    def move(self, name: str, *, before: Names = (), after: Names = ()) -> None:
        """Give another plugin's step a new place. The steps around its old one keep their order."""
        step = Step(name, self._plugin, lambda unit: None, action="move")
        self._asked.append(step._replace(before=_names(before), after=_names(after)))

    def _step(self, name: str, run: Any, options: type | None, inputs: Paths) -> Step:
        if not isinstance(name, str) or not callable(run):
            raise TypeError("a step takes a name and then a function")
        if isinstance(inputs, str | os.PathLike):
            raise TypeError("`inputs` is a list of files")
        options_of(options)  # so that a mistake in them is raised at the plugin's line
        return Step(
            name, self._plugin, run, options, inputs=tuple(os.fspath(one) for one in inputs)
        )


def _names(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
