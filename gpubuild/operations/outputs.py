"""Writing artifacts, and removing them again."""

from __future__ import annotations

import contextlib
import json
import os
from pathlib import Path

from gpubuild.cache.store import write_atomically
from gpubuild.model.diagnostics import BuildError


def holds(path: Path, data: bytes, executable: bool) -> bool:
    try:
        usable = path.is_file() and (not executable or os.access(path, os.X_OK))
        return usable and path.read_bytes() == data
    except OSError:
        return False


def write_output(path: Path, data: bytes, executable: bool = False) -> None:
    try:
        if path.exists() and not path.is_file():  # such as /dev/null, which must not be replaced
            path.write_bytes(data)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, data, 0o777 if executable else 0o666)
    except OSError as error:
        raise BuildError(f"cannot write {path}: {error.strerror}") from None


class BuildFolder:
    """A project's `build/`. Other tools use that name too, so it lists the files that are ours."""

    def __init__(self, root: Path) -> None:
        self.path = root / "build"
        self._ledger = self.path / ".gpubuild-files"

    def write(self, path: Path, data: bytes, executable: bool = False) -> None:
        if (name := str(path.relative_to(self.path))) not in self._names():
            try:
                self.path.mkdir(exist_ok=True)
                with self._ledger.open("a") as ledger:
                    ledger.write(f"\n{json.dumps(name)}")
            except OSError as error:
                raise BuildError(f"cannot write in {self.path}: {error.strerror}") from None
        write_output(path, data, executable)

    def clean(self) -> int:
        """Remove our files, and the folders that are then empty. Returns how many files."""
        inside = self.path.resolve()
        files = [self.path / name for name in self._names()]
        files = [file for file in files if file.parent.resolve().is_relative_to(inside)]
        folders = {folder for file in files for folder in file.parents}
        folders = {folder for folder in folders if folder.is_relative_to(self.path)}
        files = [file for file in files if file.is_file()]
        debris = [file for folder in folders for file in folder.glob(".*.gpubuild-tmp")]
        try:
            for file in (*files, *debris, self._ledger):
                file.unlink(missing_ok=True)
        except OSError as error:
            raise BuildError(f"cannot remove {error.filename}: {error.strerror}") from None
        for folder in sorted(folders, reverse=True):
            with contextlib.suppress(OSError):
                folder.rmdir()
        return len(files)

    def _names(self) -> set[str]:
        names = set()
        with contextlib.suppress(OSError):
            for line in self._ledger.read_bytes().splitlines():
                with contextlib.suppress(ValueError):  # a line cut short by a full disk
                    names.add(str(json.loads(line)))
        return names
