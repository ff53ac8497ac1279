"""From what a plugin or a program really reads to the dynamic dependencies of its result."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterable, Iterator, MutableMapping
from pathlib import Path
from typing import Any

from gpubuild.cache.dependencies import UNSTABLE, Dependencies, name_of
from gpubuild.cache.states import LARGE_FILE, state_of, which
from gpubuild.cache.store import cache_folder
from gpubuild.tracing.audit import current, listening
from gpubuild.tracing.preload import ProgramLog

_FILE_CLOCK = 5  # CLOCK_REALTIME_COARSE, which gives files their times
_NO_INPUT = re.compile(
    r"^/(proc|sys|dev(?!/shm/))/|/__pycache__/"
    r"|/(bin/python[\d.]*|lib/libpython[\d.so]*|pyvenv\.cfg|site-packages/[^/]*\.pth)/$"
)
_SYSTEM = re.compile(r"/(etc|(usr/)?(s?bin|lib\w*|include|share|\w+-linux-\w+))/")
_VARIABLE = re.compile(
    r"""(?:\$ENV\{|\$\{?|\bprocess\.env\.|\b(?:environ(?:\.get)?|getenv|ENVIRON|ENV)[(\[]\s*["'])"""
    r"([A-Za-z_]\w*)"
)
"""How shells, Python and the like write the use of an environment variable."""
_OUR_VARIABLES = ("TMPDIR", "GPUBUILD_READS")
# Each shell sets these anew.
_SHELLS_OWN = ("_", "PWD", "OLDPWD", "SHLVL")
_SCRIPTS = (".sh", ".bash", ".py", ".pl", ".rb", ".js", ".awk")
_SEPARATORS = (r"=", r"[=,]", r"""[\s=,:;{}()<>|&"']""")


class Tracer:
    def __init__(self, *, traces_python: bool = False, traces_system: bool = False) -> None:
        """Without `traces_system`, what programs read in the system's folders is left out."""
        self.traces_python, self._traces_system = traces_python, traces_system
        self.dependencies: Dependencies = {}
        self._accesses: dict[tuple[str, str], bool | None] = {}
        """By kind and subject: whether it existed, if it is known."""
        self._by_programs: set[str] = set()
        self._written: set[str] = set()
        self._rewritten: set[str] = set()
        self._log: ProgramLog | None = None
        self._exported: dict[str, str | None] = {}
        """The variables that we have set for programs, with their values before."""
        self._began: int | None = None

    @contextlib.contextmanager
    def tracing(self) -> Iterator[None]:
        self._began = self._began or time.clock_gettime_ns(_FILE_CLOCK)
        wrote, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            with listening(self):
                yield
        finally:
            sys.dont_write_bytecode = wrote
            with listening(None):
                self._collect()

    def reads(self, path: str, kind: str = "file") -> None:
        if path and "\0" not in path:
            if not os.path.isabs(path):
                self._accesses["folder", "current"] = None
            self._accesses.setdefault((kind, os.path.join(os.getcwd(), path)), None)

    def program_reads(self, path: str, kind: str = "file", existed: bool | None = None) -> None:
        self._accesses.setdefault((kind, path), existed)
        self._by_programs.add(path)

    def writes(self, path: str) -> None:
        """A file that was read first is still an input, in the state in which it is left."""
        if (
            not path
            or (plain := os.path.abspath(path)) in self._written
            or plain in self._rewritten
        ):
            return
        existed = self._accesses.get(("file", os.path.join(os.getcwd(), path)), False)
        if existed is None:
            with listening(None):
                existed = os.path.isfile(path)
        # A compiler's cache rewrites its statistics in each run.
        (self._rewritten if existed and not self._traces_system else self._written).add(plain)

    def reads_variable(self, variable: str) -> None:
        if variable not in _OUR_VARIABLES and variable not in self._exported:
            self._accesses["variable", variable] = None

    def runs_python(self) -> None:
        """Another interpreter has other packages, though the files of this one's stay the same."""
        self._accesses["folder", "python"] = None

    def runs_script(self, script: str) -> None:
        """A program takes in its whole environment, so only its text tells what it uses of that."""
        for variable in _VARIABLE.findall(script):
            if variable not in _SHELLS_OWN:
                self.reads_variable(variable)

    def takes_argument(self, text: str, folder: str | Path = "") -> None:
        """Count as read each file that an argument or a pass's option may name."""
        words = {text, *(word for marks in _SEPARATORS for word in re.split(marks, text))}
        words |= {re.sub(r"^(@|-[A-Za-z])", "", word) for word in words}
        for path in sorted(os.path.join(folder, word) for word in words if word):
            if os.path.isfile(path) or path.endswith(".mlir"):
                self.reads(path)
            elif "transform-library-paths" in text and os.path.isdir(path):
                self.reads(path, "listing")
                for library in Path(path).glob("*.mlir"):
                    self.reads(str(library))

    def starts(self, environment: MutableMapping[Any, Any] | None) -> None:
        """Have a program that is about to start log its reads."""
        self._log = self._log or ProgramLog()
        given = {os.fsdecode(k): os.fsdecode(v) for k, v in (environment or os.environ).items()}
        if given.get("GPUBUILD_READS") == self._log.environment({})["GPUBUILD_READS"]:
            return
        for name, value in self._log.environment(given).items():
            if isinstance(environment, dict):
                environment.pop(name.encode(), None)
                environment[name] = value
            else:
                self._exported[name], os.environ[name] = os.environ.get(name), value

    def resolve(
        self, root: Path, known: Iterable[str | Path] = (), home: Path | None = None
    ) -> Dependencies:
        """The state of all that was accessed, but for the `known` files, which keys have.

        Files are named from `root`. For a dependency's step, `home` is the dependency's folder.
        """
        homes = (f"{root}/", f"{home or root}/")
        with listening(None):
            self._collect()
            skipped = self._written | {os.path.normpath(root / path) for path in known}
            for script in self._scripts(homes):
                self.runs_script(script)
            accesses, self._accesses = self._accesses, {}
            for (kind, subject), existed in accesses.items():
                if kind == "program" and which(subject) in skipped:
                    continue
                if kind in ("variable", "folder", "program"):
                    self._add(root, f"{kind} {subject}")
                elif os.path.normpath(subject) not in skipped:
                    self._add_path(root, homes, kind, subject, existed)
        if current() is not self:
            self._began = None
        return self.dependencies

    def _scripts(self, homes: tuple[str, ...]) -> Iterator[str]:
        """The text of each script of the project's that a program has read since the last time."""
        for kind, path in list(self._accesses):
            is_theirs = path.startswith(homes) and "/site-packages/" not in path
            if kind == "file" and is_theirs and path in self._by_programs and os.path.isfile(path):
                with contextlib.suppress(OSError), open(path, "rb") as file:
                    if file.read(2) == b"#!" or path.endswith(_SCRIPTS):
                        file.seek(0)
                        yield file.read(LARGE_FILE).decode(errors="replace")

    def _add(self, root: Path, name: str) -> None:
        """The first state holds, since a module is not read again."""
        if name not in self.dependencies:
            self.dependencies[name] = state_of(str(root), name)

    def _add_path(
        self, root: Path, homes: tuple[str, ...], kind: str, path: str, existed: bool | None
    ) -> None:
        plain = f"{os.path.normpath(path)}/"
        is_above = kind == "file" and f"{root}/".startswith(plain.replace("//", "/"))
        if is_above or _is_ours(plain, root):
            return
        is_system = bool(_SYSTEM.match(plain)) and not plain.startswith(homes)
        if is_system and path in self._by_programs:
            if not self._traces_system or kind != "file" or os.path.isdir(path):
                return
            kind = "stamp"
        if (name := name_of(root, path, kind)) in self.dependencies:
            return
        self._add(root, name)
        if os.path.isfile(path):
            is_new = (self._began or 0) <= os.stat(path).st_ctime_ns <= time.time_ns()
            if is_new and plain[:-1] not in self._rewritten:
                self.dependencies[name] = UNSTABLE
            # In a copy of the project, the same code may or may not mean the copy's file.
            if not is_system and not re.search("/(site|dist)-packages/", plain):
                self._add(root, "folder root")
        elif existed and not os.path.exists(path) and plain[:-1] not in self._rewritten:
            self.dependencies[name] = UNSTABLE

    def _runs(self, program: Path) -> None:
        """PATH may lead to another one next time. Keys have that already for the compilers."""
        if not self._traces_system and program.parent in map(Path, os.get_exec_path()):
            self._accesses["program", program.name] = None

    def _collect(self) -> None:
        log, self._log = self._log, None
        while self._exported:
            name, before = self._exported.popitem()
            os.environ.pop(name, None)
            os.environ.update({} if before is None else {name: before})
        for letter, path in log.close() if log else ():
            if letter == "w":
                self.writes(path)
            elif letter == "x":
                self._runs(Path(path))
            else:
                self.program_reads(path, "listing" if letter == "l" else "file", letter == "r")


@functools.cache
def plugin_tracer() -> Tracer:
    """One for the process: its modules, and what they have read, serve all of its later jobs."""
    return Tracer(traces_python=True)


def _is_ours(path: str, root: Path) -> bool:
    """Temporary files, and code that every key stands for."""
    stdlib, *packages = _own_code()
    if path.startswith(stdlib) and "/site-packages/" not in path:
        return True
    if _NO_INPUT.search(path) or path.startswith((f"{cache_folder()}/v1/", *packages)):
        return True
    temporary = Path(tempfile.gettempdir())
    is_workers = temporary.name.startswith(("scratch-", "gpubuild-"))
    return is_workers and path.startswith(f"{temporary}/") and not root.is_relative_to(temporary)


@functools.cache
def _own_code() -> tuple[str, ...]:
    packages = [sys.modules.get(name) for name in ("gpubuild", "mlir")]
    folders = [folder for one in packages for folder in getattr(one, "__path__", ())]
    return tuple(f"{folder}/" for folder in (sysconfig.get_path("stdlib"), *folders))
