"""Plugin discovery: the built-in ones and those that the manifest names, and no others."""

from __future__ import annotations

import contextlib
import importlib
import os
import re
import sys
import traceback
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from gpubuild.cache.store import digest
from gpubuild.manifest.document import Document
from gpubuild.model.diagnostics import BuildError, MissingError, Position, UsageError, suggest
from gpubuild.toolchain.packages import find_metadata
from gpubuild.tracing.tracer import plugin_tracer

GROUP = "gpubuild.plugins"
_REMOTE_GROUP = "gpubuild.remote"
API_VERSION = 1
_KEY = ("project", "plugins")
_IS_LOCAL = "__gpubuild_local__"


class Plugin(NamedTuple):
    name: str
    origin: str
    """`built-in`, `local`, or a distribution and its version."""
    module: ModuleType
    files: tuple[str, ...]
    written: str = ""
    """As the manifest names it."""
    neighbours: tuple[tuple[str, ModuleType], ...] = ()
    """The modules beside a local one that it imports. Another's may have the same names."""

    @property
    def builtin(self) -> bool:
        return self.origin == "built-in"


def load_plugins(
    document: Document, names: Iterable[str], inherited: Sequence[Plugin] = ()
) -> list[Plugin]:
    """The built-in plugins, the `inherited` ones, and then those with these names."""
    _import_mlir()
    plugins = [_installed(name, module, "built-in") for name, module in _builtin_entry_points()]
    known = {os.path.realpath(one.module.__file__ or "") for one in inherited}
    own = load_named(document, names)
    own = [one for one in own if os.path.realpath(one.module.__file__ or "") not in known]
    return [*plugins, *inherited, *own]


def load_remote() -> list[Plugin]:
    """The built-in plugins that only a build with a shared cache or an executor loads."""
    return [_installed(*entry, "built-in") for entry in _builtin_entry_points(_REMOTE_GROUP)]


def load_named(document: Document, names: Iterable[str]) -> list[Plugin]:
    plugins = []
    for name in dict.fromkeys(names):
        found = [_local(document, name)] if name.endswith(".py") else _named(document, name)
        plugins += [plugin._replace(written=name) for plugin in found]
    for plugin in plugins:
        if (wanted := getattr(plugin.module, "GPUBUILD_API", API_VERSION)) != API_VERSION:
            raise UsageError(
                f"the plugin {plugin.name} wants version {wanted} of the plugin API, "
                f"and this gpubuild has version {API_VERSION}",
                at=Position(plugin.module.__file__ or plugin.name),
                help="install versions of the two that go together",
            )
    plugins = list({id(plugin.module): plugin for plugin in reversed(plugins)}.values())[::-1]
    # Plugins are known by name, and one must not take the place of another that has the same.
    taken = [name for name, _ in _builtin_entry_points()] if plugins else []
    taken += [plugin.name for plugin in plugins]
    return [
        p._replace(name=f"{p.origin.split()[0]}:{p.name}") if taken.count(p.name) > 1 else p
        for p in plugins
    ]


def files_under(folder: str) -> tuple[str, ...]:
    """The files of a package, and its folders too, whose times show a file added or removed."""
    found = [folder]
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name != "__pycache__" and not entry.name.startswith("."):
            found += files_under(entry.path) if entry.is_dir() else [entry.path]
    return tuple(found)


def core_files() -> tuple[str, ...]:
    """Our own, alike in a checkout and in a wheel, which has the templates among them."""
    package = os.path.dirname(os.path.dirname(__file__))
    return tuple(f for f in files_under(package) if not f.startswith(f"{package}/templates"))


def code_digest(files: Iterable[str]) -> str:
    parts = []
    for path in files:
        with contextlib.suppress(IsADirectoryError, FileNotFoundError), open(path, "rb", 0) as file:
            data = file.read()
            parts += [f"{os.path.basename(path)} {len(data)} ".encode(errors="replace"), data]
    return digest(b"".join(parts))


@contextlib.contextmanager
def blamed(plugin: Plugin, doing: str, kind: type[BuildError] = UsageError) -> Iterator[None]:
    """Turn what a plugin raises outside a job into an error at its line."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if isinstance(error, BuildError | BrokenPipeError) or plugin.builtin:
            raise
        what, why = describe_exception(error)
        message = f"the plugin {plugin.name} {what} while {doing}{why}"
        raise kind(message, at=raised_at(error, plugin.files)) from None


def traced(plugin: Plugin) -> contextlib.AbstractContextManager[None]:
    """Trace what a plugin reads outside a job, on which each of its steps may depend."""
    return contextlib.nullcontext() if plugin.builtin else plugin_tracer().tracing()


def describe_exception(error: BaseException) -> tuple[str, str]:
    """What a plugin did, and the words of the error after a colon."""
    if isinstance(error, SystemExit):
        return f"called exit({error.code!r})", ""
    return f"raised {type(error).__name__}", f": {error}" if str(error) else ""


def raised_at(error: BaseException, files: Iterable[str]) -> Position | None:
    """The last line of a plugin that an error came through."""
    if isinstance(error, SyntaxError) and error.filename and Path(error.filename).is_file():
        return Position(error.filename, error.lineno or 0, error.offset or 0)
    own, ours = set(files), Path(__file__).parents[1]
    frames = [f for f in traceback.extract_tb(error.__traceback__) if Path(f.filename).is_file()]
    frames = [f for f in frames if f.filename in own] or [
        f
        for f in frames
        if f.filename != contextlib.__file__ and ours not in Path(f.filename).parents
    ]
    if not frames:
        return None
    return Position(frames[-1].filename, frames[-1].lineno or 0, (frames[-1].colno or 0) + 1)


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


def _builtin_entry_points(group: str = GROUP) -> list[tuple[str, str]]:
    section = entry_points_file().read_text().partition(f"[{group}]")[2].partition("\n[")[0]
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
    loading = Plugin(name, origin, ModuleType(module_name), ())
    with blamed(loading, "loading"), traced(loading):
        module = importlib.import_module(module_name)
    top = sys.modules[module_name.partition(".")[0]]
    path = top.__file__ or module.__file__ or ""
    files = files_under(os.path.dirname(path) or ".") if hasattr(top, "__path__") else (path,)
    return Plugin(name, origin, module, files)


def _local(document: Document, name: str) -> Plugin:
    path = document.root / name
    if not path.is_file():
        raise document.error(_KEY, f"the plugin file {name} does not exist", value=name)
    name = os.path.join(document.folder, name)
    module = ModuleType(f"gpubuild_local_{digest(name.encode())[:12]}")
    module.__file__ = str(path)

    # It may import its neighbours, which are then part of it. Those of other plugins are hidden
    # meanwhile, so that what it imports anew is all that it depends on. Their cached bytecode would
    # outlive an edit that keeps size and time.
    hidden = {k: m for k, m in sys.modules.items() if _IS_LOCAL in getattr(m, "__dict__", ())}
    for key in hidden:
        del sys.modules[key]
    known, wrote = set(sys.modules), sys.dont_write_bytecode
    sys.path.append(str(path.parent))
    sys.dont_write_bytecode = True
    sys.modules[module.__name__] = module
    try:
        loading = Plugin(name, "local", module, (str(path),))
        with blamed(loading, "loading"), traced(loading):
            exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), module.__dict__)
    finally:
        sys.path.remove(str(path.parent))
        sys.dont_write_bytecode = wrote
        imported = {
            key: loaded
            for key, loaded in list(sys.modules.items())
            if key not in known and _is_neighbour(key, _place_of(loaded), path.parent)
        }
        for loaded in (module, *imported.values()):
            setattr(loaded, _IS_LOCAL, True)
        sys.modules.update({key: old for key, old in hidden.items() if key not in sys.modules})
    files = {path, *(Path(one.__file__) for one in imported.values() if one.__file__)}
    neighbours = tuple(imported.items())
    return Plugin(name, "local", module, tuple(map(str, sorted(files))), neighbours=neighbours)


def _place_of(module: ModuleType) -> Path:
    """Its file, or the folder of a namespace package."""
    fields = getattr(module, "__dict__", {})
    return Path(fields.get("__file__") or next(iter(fields.get("__path__") or ()), ""))


def _is_neighbour(name: str, file: Path, folder: Path) -> bool:
    """Whether a module was found through `folder`, and not in an environment inside it."""
    top = name.partition(".")[0]
    inside = file.is_relative_to(folder) and top != "gpubuild"
    return inside and file.relative_to(folder).parts[0].partition(".")[0] == top
