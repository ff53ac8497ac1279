"""What Python code reads and starts: from an audit hook, and from wrappers where that has no event.

An audit hook is the whole process's and cannot be removed, so here alone the state is global.
"""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any, Protocol


class Listener(Protocol):
    traces_python: bool
    """If false, it is told only of programs and of MLIR's own reads."""

    def reads(self, path: str, kind: str = "file") -> None: ...
    def writes(self, path: str) -> None: ...
    def reads_variable(self, variable: str) -> None: ...
    def runs_script(self, script: str) -> None: ...
    def takes_argument(self, text: str, folder: Any = "") -> None: ...
    def starts(self, environment: Any) -> None: ...


_listeners: list[Listener | None] = [None]
# Where each event has the environment of the new program.
_STARTS = {"subprocess.Popen": 3, "os.posix_spawn": 2, "os.exec": 2, "os.system": None}


@contextlib.contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """With None, nothing is traced meanwhile."""
    if listener:
        _install()
    if listener and "mlir.ir" in sys.modules:
        _wrap_mlir()
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.pop()


def current() -> Listener | None:
    return _listeners[-1]


@functools.cache
def _install() -> None:
    sys.addaudithook(_on_event)
    for name in ("stat", "lstat", "access"):
        plain = getattr(os, name)
        _wrap(os, name, "stat")
        for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            if plain in able:
                able.add(getattr(os, name))
    _wrap(type(os.environ), "__getitem__", "getenv")


@functools.cache
def _wrap_mlir() -> None:
    from mlir import ir, passmanager

    _wrap(ir.Module, "parseFile", "parseFile")
    _wrap(passmanager.PassManager, "parse", "passes")
    _wrap(passmanager.PassManager, "add", "passes")


def _wrap(owner: Any, name: str, event: str) -> None:
    plain: Callable[..., Any] = getattr(owner, name)

    @functools.wraps(plain)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        if _listeners[-1] and keywords.get("dir_fd") is None:
            _on_event(f"gpubuild.{event}", (*arguments, *keywords.values()))
        return plain(*arguments, **keywords)

    setattr(owner, name, wrapper)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if (listener := _listeners[-1]) is None:
        return
    if event in _STARTS:
        with listening(None):
            for word in arguments[:1] if event == "os.system" else arguments[1]:
                listener.runs_script(_text(word))
            listener.starts(arguments[place] if (place := _STARTS[event]) else None)
    elif event == "gpubuild.passes":
        with listening(None):
            pipeline = next((one for one in arguments if isinstance(one, str)), "")
            if "{" in pipeline:
                listener.takes_argument(pipeline[pipeline.index("{") :])
    elif event == "gpubuild.argument":
        with listening(None):
            listener.takes_argument(*arguments)
    elif event in ("gpubuild.parseFile", "gpubuild.file"):
        listener.reads(_text(arguments[0]))
    elif event == "gpubuild.variable":
        listener.reads_variable(arguments[0])
    elif listener.traces_python:
        _on_python_event(listener, event, arguments)


def _on_python_event(listener: Listener, event: str, arguments: tuple[Any, ...]) -> None:
    match event, arguments:
        case "open", (path, _, flags) if flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
            listener.writes(_text(path))
        case ("os.remove", (path, -1)) | ("os.rename", (_, path, _, -1)):
            listener.writes(_text(path))
        case "open" | "gpubuild.stat" | "sqlite3.connect" | "ctypes.dlopen", (path, *_):
            listener.reads(_source_of(_text(path)))
        case "os.listdir" | "os.scandir", (path,):
            if not sys._getframe(2).f_code.co_filename.startswith("<frozen importlib"):
                listener.reads(_text(path or "."), "listing")
        case "import", (str(name), None, *_):
            if "." not in name and name not in sys.stdlib_module_names:
                for folder in (one for one in sys.path if not one.startswith(sys.prefix)):
                    listener.reads(os.path.join(folder, f"{name}.py"))
                    listener.reads(os.path.join(folder, name, "__init__.py"))
        case "import", (_, str(extension), *_):
            if not extension.startswith(sys.prefix):  # else its package's modules stand for it
                listener.reads(extension)
        case "gpubuild.getenv", (environment, str(name)) if environment is os.environ:
            listener.reads_variable(name)


def _text(path: object) -> str:
    """Empty for a descriptor."""
    return os.fsdecode(path) if isinstance(path, str | bytes | os.PathLike) else ""


def _source_of(path: str) -> str:
    try:
        return importlib.util.source_from_cache(path) if path.endswith(".pyc") else path
    except ValueError:
        return path
