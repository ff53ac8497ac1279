"""The user's C compiler, which builds the runtime and links."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from gpubuild.cache.states import which
from gpubuild.cache.store import Store, digest
from gpubuild.model.diagnostics import BuildError, MissingError, UsageError
from gpubuild.model.targets import Tool
from gpubuild.toolchain.environment import cc_environment, programs_of

_FLAGS = (
    *("-std=c11", "-D_GNU_SOURCE", "-fPIC", "-fvisibility=hidden", "-pipe", "-Iinclude"),
    *("-ffunction-sections", "-fdata-sections"),
    *("-fno-math-errno", "-fno-trapping-math"),  # which would keep loops from being vectorized
    "-fno-lto",  # even if $CC has -flto, which drops what only the runtime's assembly refers to
)
_COMPILERS = {"cc": ("C", "CC"), "c++": ("C++", "CXX")}
_USUAL = {"cc": ("gcc", "clang"), "c++": ("g++", "clang++")}
_END = 8192


def cc_command(compiler: str = "cc") -> list[str]:
    variable = _COMPILERS[compiler][1]
    try:
        program, *flags = shlex.split(os.environ.get(variable, "")) or [compiler]
    except ValueError as error:
        raise UsageError(f"${variable} is not a command: {str(error).lower()}") from None
    # It runs in other folders than this one.
    return [os.path.abspath(program) if os.sep in program else program, *flags]


def linker_flags() -> list[str]:
    """gold links in half the time of binutils' other linker. `$CC` can choose another."""
    is_chosen = any(flag.startswith("-fuse-ld") for flag in cc_command())
    return ["-fuse-ld=gold"] if shutil.which("ld.gold") and not is_chosen else []


def cc_tool(compiler: str = "cc") -> Tool:
    command, (language, variable) = cc_command(compiler), _COMPILERS[compiler]
    path = shutil.which(command[0])
    try:
        done = _run([*command, "--version"])
    except OSError:
        done = None
    if not path or not done or done.returncode:
        help = f"install one, such as gcc or clang, or name it in ${variable}"
        message = f"the {language} compiler `{shlex.join(command)}` does not run"
        raise MissingError(message, help=help)
    programs = [found for found in map(which, programs_of(command)) if found]
    programs += [word[1:] for word in command if word.startswith("@/")]
    # A wrapper or a linker can change while the compiler's version does not.
    builds = digest(b"".join(map(_identity, programs)))[:16]
    facts = [*command[1:], os.uname().machine, libc_version(), *linker_flags(), *cc_environment()]
    version = " ".join([done.stdout.partition("\n")[0], *facts, f"programs {builds}"])
    # A wrapper, such as ccache, usually runs the next of these on PATH.
    names = {compiler, os.path.basename(path), *_USUAL[compiler]}
    behind = (f"{folder}/{name}" for folder in os.get_exec_path() for name in sorted(names))
    return Tool(compiler, version, tuple(map(Path, [*programs, *filter(os.path.isfile, behind)])))


def _identity(program: str) -> bytes:
    """A script is read whole. A binary's ends hold its build id and the size of each section."""
    try:
        with open(program, "rb", buffering=0) as file:
            if not (start := file.read(_END)).startswith(b"\x7fELF"):
                return start + file.read()
            file.seek(max(os.fstat(file.fileno()).st_size - _END, 0))
            return start + file.read()
    except OSError:
        return b""


def libc_version() -> str:
    """Code that was built against one C library may not load with an older one."""
    try:
        return os.confstr("CS_GNU_LIBC_VERSION") or "another libc"
    except (OSError, ValueError):
        return "another libc"


class SystemCompiler:
    """The `CCompiler` of `$CC` and binutils."""

    def __init__(self, headers: Mapping[str, bytes], store: Store, version: str) -> None:
        self._headers = headers
        self._store = store
        self._version = version
        self.sources: dict[str, bytes] = {}

    def compile(self, name: str, source: str | bytes, opt_level: int = 0) -> bytes:
        self.sources[name] = source = source.encode() if isinstance(source, str) else source
        flags = (*_FLAGS, f"-O{opt_level}")
        key = digest(repr((self._version, flags, name, source, self._headers)).encode())
        if (cached := self._store.recall(key)) is not None:
            return cached
        with self.folder({**self._headers, name: source}) as folder:
            self.run(folder, "cc", *flags, "-c", name, "-o", "object.o")
            object = (folder / "object.o").read_bytes()
        self._store.remember(key, object)
        return object

    @contextmanager
    def folder(self, files: Mapping[str, bytes]) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="gpubuild-") as folder:
            for name, data in files.items():
                if os.path.isabs(name) or ".." in name.split("/"):
                    raise BuildError(f"`{name}` cannot be the name of a temporary file")
                path = Path(folder, name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)
            yield Path(folder)

    def link(self, folder: Path, *arguments: str, cxx: bool = False) -> None:
        self.run(folder, "c++" if cxx else "cc", *linker_flags(), *arguments)

    def run(self, folder: Path, program: str, *arguments: str) -> str:
        anywhere = f"-fdebug-prefix-map={folder}=."  # for a $CC with -g
        command = [*cc_command(program), anywhere] if program in _COMPILERS else [program]
        if shutil.which(command[0]) is None:
            raise MissingError(f"`{command[0]}` is not on PATH", help="install binutils")
        done = _run([*command, *arguments], folder)
        if done.returncode:
            raise BuildError(f"`{command[0]}` failed", notes=done.stdout.splitlines())
        return done.stdout


def _run(command: list[str], folder: Path | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        cwd=folder,
        env=os.environb | {b"LC_ALL": b"C"},  # a copy of `environ` counts as reading all of it
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
