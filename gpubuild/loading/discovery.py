"""Loading the built-in plugins and those that the manifest names, and no others."""

from __future__ import annotations

import importlib
import re
import sys
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from gpubuild.cache.store import digest
from gpubuild.manifest.document import Document
from gpubuild.model.diagnostics import MissingError, Position, UsageError, suggest
from gpubuild.toolchain.packages import find_metadata

GROUP = "gpubuild.plugins"
API_VERSION = 1
_KEY = ("project", "plugins")


class Plugin(NamedTuple):
    name: str
    origin: str
    """`built-in`, `local`, or a distribution and its version."""
    module: ModuleType
    files: tuple[Path, ...]

    @property
    def builtin(self) -> bool:
        return self.origin == "built-in"


def load_plugins(document: Document, names: Iterable[str]) -> list[Plugin]:
    _import_mlir()
    plugins = [_installed(name, module, "built-in") for name, module in _builtin_entry_points()]
    for name in dict.fromkeys(names):
        if name.endswith(".py"):
            plugins.append(_local(document, name))
        else:
            plugins += _named(document, name)
    for plugin in plugins:
        if (wanted := getattr(plugin.module, "GPUBUILD_API", API_VERSION)) != API_VERSION:
            raise UsageError(
                f"the plugin {plugin.name} wants version {wanted} of the plugin API, "
                f"and this gpubuild has version {API_VERSION}"
            )
    return list({id(plugin.module): plugin for plugin in reversed(plugins)}.values())[::-1]


def files_under(folder: Path) -> tuple[Path, ...]:
    """The files of a package, and its folders too, whose times show a file added or removed."""
    found = [folder]
    for path in sorted(folder.iterdir()):
        if path.name != "__pycache__" and not path.name.startswith("."):
            found += files_under(path) if path.is_dir() else [path]
    return tuple(found)


def code_digest(files: Iterable[Path]) -> str:
    parts = (f"{path.name} {digest(path.read_bytes())}" for path in files if path.is_file())
    return digest("\n".join(parts).encode())


def blame(plugin: str, doing: str, error: Exception) -> UsageError:
    """An error at the line of a plugin that raised before any job ran."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if Path(f.filename).is_file()]
    position = Position(frames[-1].filename, frames[-1].lineno or 0) if frames else None
    if isinstance(error, SyntaxError) and error.filename:
        position = Position(error.filename, error.lineno or 0, error.offset or 0)
    message = f"the plugin {plugin} raised {type(error).__name__} while {doing}: {error}"
    return UsageError(message, at=position)


def _import_mlir() -> None:
    # `mlir.ir` imports NumPy if it can, which is slow and starts a thread before we fork.
    hide = "numpy" not in sys.modules
    if hide:
        sys.modules["numpy"] = None  # type: ignore[assignment]
    try:
        importlib.import_module("mlir.ir")
    except ImportError as error:
        help = "install gpubuild again, or put your own build of them on PYTHONPATH"
        raise MissingError(f"MLIR's Python bindings do not load: {error}", help=help) from None
    finally:
        if hide:
            del sys.modules["numpy"]


def entry_points_file() -> Path:
    if (metadata := find_metadata("gpubuild")) is None:
        raise MissingError("gpubuild is not installed", help="install it with pip")
    return metadata / "entry_points.txt"


def _builtin_entry_points() -> list[tuple[str, str]]:
    section = entry_points_file().read_text().partition(f"[{GROUP}]")[2].partition("\n[")[0]
    return re.findall(r"(\S+) *= *(\S+)", section)


def _named(document: Document, name: str) -> list[Plugin]:
    from importlib import metadata

    def normal(text: str) -> str:
        return re.sub(r"[-_.]+", "-", text).lower()

    offered = [(e, e.dist) for e in metadata.entry_points(group=GROUP) if e.dist]
    offered = [(entry, dist) for entry, dist in offered if dist.name != "gpubuild"]
    found = [
        _installed(entry.name, entry.module, f"{dist.name} {dist.version}")
        for entry, dist in offered
        if normal(name) in (normal(entry.name), normal(dist.name))
    ]
    if not found:
        known = [dist.name for _, dist in offered]
        help = suggest(name, known) if known else "install it where gpubuild is installed"
        raise document.error(_KEY, f"the plugin `{name}` is not installed", help=help, value=name)
    return found


def _installed(name: str, module_name: str, origin: str) -> Plugin:
    def load() -> ModuleType:
        return importlib.import_module(module_name)

    module = load() if origin == "built-in" else _guarded(name, load)
    top = sys.modules[module_name.partition(".")[0]]
    path = Path(top.__file__ or module.__file__ or "")
    files = files_under(path.parent) if hasattr(top, "__path__") else (path,)
    return Plugin(name, origin, module, files)


def _local(document: Document, name: str) -> Plugin:
    path = document.root / name
    if not path.is_file():
        raise document.error(_KEY, f"the plugin file {name} does not exist", value=name)
    module = ModuleType(f"gpubuild_local_{digest(name.encode())[:12]}")
    module.__file__ = str(path)

    def load() -> ModuleType:
        sys.modules[module.__name__] = module
        exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
        return module

    # It may import its neighbours, which are then part of it. Their cached bytecode would outlive
    # an edit that keeps size and time.
    known, wrote = set(sys.modules), sys.dont_write_bytecode
    sys.path.append(str(path.parent))
    sys.dont_write_bytecode = True
    try:
        _guarded(name, load)
    finally:
        sys.path.remove(str(path.parent))
        sys.dont_write_bytecode = wrote
    imported = [
        Path(file)
        for key, loaded in sys.modules.items()
        if (file := getattr(loaded, "__file__", None))
        and (key not in known or Path(file).parent == path.parent)
        and Path(file).is_relative_to(path.parent)
        and "site-packages" not in Path(file).relative_to(path.parent).parts
    ]
    return Plugin(name, "local", module, tuple(sorted(imported)))


def _guarded(name: str, load: Callable[[], ModuleType]) -> ModuleType:
    try:
        return load()
    except Exception as error:
        raise blame(name, "loading", error) from None
