"""Starts a generator as `python FILE` would. gpubuild runs this text, and never imports it.

Its arguments are a folder and the generator's path. It runs the folder's `code`, and writes JSON
lines to its `report`: the name of each environment variable that is read, and any failure.
"""

import importlib.machinery as machinery
import importlib.util
import json
import os
import sys
import types
from collections.abc import Callable
from typing import Any, NoReturn


class SourceLoader(machinery.SourceFileLoader):
    def path_stats(self, path: str) -> NoReturn:
        """Bytecode goes by a file's size and its time in seconds, and so may miss a quick edit."""
        raise OSError


class Finder(machinery.FileFinder):
    """Asks for files by name. One that listed its folder would depend on every file in it."""

    def find_spec(
        self, name: str, target: types.ModuleType | None = None
    ) -> machinery.ModuleSpec | None:
        stem = os.path.join(self.path, name.rpartition(".")[2])
        is_folder = os.path.isdir(stem)
        for start in (os.path.join(stem, "__init__"), stem) if is_folder else (stem,):
            for suffix in (*machinery.EXTENSION_SUFFIXES, ".py"):
                if os.path.isfile(path := start + suffix):
                    loader = SourceLoader(name, path) if suffix == ".py" else None
                    return importlib.util.spec_from_file_location(name, path, loader=loader)
        if not is_folder:
            return None
        namespace = machinery.ModuleSpec(name, None)
        namespace.submodule_search_locations = [stem]
        return namespace


def find_users_modules(folder: str) -> Finder:
    folder = os.path.abspath(folder)
    is_installed = any(part in ("site-packages", "dist-packages") for part in folder.split(os.sep))
    if is_installed or folder.startswith(os.path.dirname(os.__file__)) or not os.path.isdir(folder):
        raise ImportError("for Python's own finder")
    return Finder(folder)


def watch_variables(report: Callable[[object], None]) -> None:
    read, seen = type(os.environ).__getitem__, set()

    def get(environment: Any, name: Any) -> Any:
        if name not in seen and isinstance(name, str | bytes):
            seen.add(name)
            report(os.fsdecode(name))
        return read(environment, name)

    type(os.environ).__getitem__ = get  # type: ignore[method-assign]


def describe(error: BaseException) -> dict[str, Any]:
    import traceback

    frames = [
        (frame.filename, frame.lineno or 0, (frame.colno or 0) + 1, frame.name)
        for frame in traceback.extract_tb(error.__traceback__)
    ]
    message = f"{type(error).__name__}: {error}".removesuffix(": ")
    if isinstance(error, SystemExit):
        is_status = isinstance(error.code, int)
        message = f"it exited with status {error.code}" if is_status else str(error.code)
    elif isinstance(error, SyntaxError) and error.filename and os.path.isfile(error.filename):
        frames.append((error.filename, error.lineno or 0, error.offset or 0, "<module>"))
        message = f"{type(error).__name__}: {error.msg}"
    causes: list[str] = []
    while len(causes) < 4 and (
        cause := error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    ):
        causes.append(f"it followed from {type(cause).__name__}: {cause}".partition("\n")[0])
        error = cause
    return {"message": message, "frames": frames, "causes": causes}


def main(folder: str, path: str) -> int:
    descriptor = os.open(os.path.join(folder, "report"), os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def report(entry: object) -> None:
        os.write(descriptor, f"{json.dumps(entry)}\n".encode())

    with open(os.path.join(folder, "code"), "rb") as file:
        code = file.read()
    sys.argv = [path]
    sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    sys.path_hooks.insert(0, find_users_modules)
    sys.path_importer_cache.clear()
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    module.__file__ = path
    watch_variables(report)
    try:
        exec(compile(code, path, "exec", dont_inherit=True), vars(module))
    except BaseException as error:
        if not isinstance(error, SystemExit) or error.code not in (None, 0):
            report(describe(error))
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
