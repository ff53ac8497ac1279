"""What the sources of an artifact learn of each other before they are outlined, as in ThinLTO."""

from __future__ import annotations

from typing import Literal, NamedTuple


class Definition(NamedTuple):
    """A public function, in the form in which another source's kernels import it."""

    source: str
    symbol: str
    """Its name in `code`."""
    code: bytes
    """The bytecode of a module with it and with all that it uses of its source."""
    declared: dict[str, str]
    """The name in the artifact of each symbol that `code` only declares."""
    obstacle: str = ""
    """Why it cannot be imported, to follow "which". Then it has no `code`."""


class Summary(NamedTuple):
    """A source's symbols, by their names in the artifact."""

    defined: tuple[str, ...] = ()
    """Its public functions."""
    wanted: tuple[str, ...] = ()
    """The functions that it only declares, and that its kernels may call."""
    definitions: dict[str, Definition] = {}  # noqa: RUF012
    """Those of all its public functions if they were asked for, and else of the plainest."""
    on_device: tuple[str, ...] = ()
    """Its device functions, as far as the source itself can tell."""
    callees: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    """For a function, those that would make it a device function if they were one."""


class Part(NamedTuple):
    """Some public functions of a source, built apart since they have options of their own."""

    functions: tuple[str, ...]
    is_rest: bool
    """Whether it also has the source's public globals, and the kernels that nothing launches."""


class Linkage(NamedTuple):
    """What a job has been told of the other sources, and what it is asked for them."""

    is_alone: bool = True
    """Whether no other source could call its functions, or define any."""
    asked: Literal["code", "names", "definitions"] = "code"
    """For all but `code`, the job stops once it has a summary."""
    imports: dict[str, Definition] | None = None
    """None until they have been looked up. Until then a job that wants any stops too."""
    part: Part | None = None
    on_device: tuple[str, ...] = ()
    """The device functions of others that it calls outside any kernel."""
