"""Output files: written atomically and together, and listed so that `clean` can remove them."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gpubuild.cache.store import PLAIN_FILE, TEMPORARY, digest, temporary_name
from gpubuild.model.diagnostics import BuildError

_STEP_FILE = re.compile(r"\d{3}-")


class Output(NamedTuple):
    path: Path
    data: bytes
    executable: bool = False

    def is_in_place(self) -> bool:
        try:
            usable = self.path.is_file() and (not self.executable or os.access(self.path, os.X_OK))
            return usable and self.path.read_bytes() == self.data
        except OSError:
            return False

    def is_special(self) -> bool:
        """Such as /dev/null, which must not be replaced."""
        is_stream = re.fullmatch(r"/dev/(stdout|stderr|fd/\d+)", str(self.path))  # to any file
        return bool(is_stream) or (self.path.exists() and not self.path.is_file())


def write_output(path: Path, data: bytes, executable: bool = False) -> None:
    write_together([Output(path, data, executable)])


def write_together(outputs: Sequence[Output], folder: BuildFolder | None = None) -> list[Output]:
    """Write the outputs that differ, in order, and return them.

    They end up matching, also if another build writes them too. None is replaced until the disk has
    taken them all.
    """
    if all(output.is_in_place() for output in outputs):
        return []
    ours = [output for output in outputs if folder and output.path.is_relative_to(folder.path)]
    if folder:
        folder.claim([output.path for output in ours])
    special = [output for output in outputs if output not in ours and output.is_special()]
    plain = [output for output in outputs if output not in special]
    with contextlib.ExitStack() as stack:
        for output in plain:
            with _writing(output.path):
                output.path.parent.mkdir(parents=True, exist_ok=True)
        owner = os.path.realpath(plain[-1].path.parent) + f"/{plain[-1].path.name}" if plain else ""
        if plain:
            with _writing(plain[-1].path):
                stack.enter_context(_locked(_temporary(plain[-1].path, "lock")))
        changed = [output for output in plain if not output.is_in_place()]
        staged = [_temporary(output.path, owner) for output in changed]
        for output, temporary in zip(changed, staged, strict=True):
            stack.callback(_discard, temporary)
            with _writing(output.path):
                _create(temporary, output)
        for output, temporary in zip(changed, staged, strict=True):
            with _writing(output.path):
                os.replace(temporary, output.path)
    for output in special:
        with _writing(output.path):
            output.path.write_bytes(output.data)
    return changed + special


def _temporary(path: Path, purpose: str) -> Path:
    """Always the same name, so that the next build takes over what a killed one has left."""
    return path.with_name(temporary_name(digest(os.fsencode(f"{purpose} {path.name}"))))


def _create(path: Path, output: Output) -> None:
    _discard(path)
    flags, mode = os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o777 if output.executable else 0o666
    with open(os.open(path, flags, mode), "wb") as file:
        file.write(output.data)


def _discard(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    """The file is there only meanwhile, so whoever has waited for it must look again."""
    while True:
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | PLAIN_FILE, 0o666), "wb") as lock:
            with contextlib.suppress(OSError):  # each file is still whole where nothing locks
                fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                if not os.path.samestat(os.fstat(lock.fileno()), path.lstat()):
                    continue
            except FileNotFoundError:
                continue
            try:
                yield
            finally:
                _discard(path)
            return


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BuildError(f"cannot write {path}: {error.strerror}") from None


class BuildFolder:
    """A project's `build/`. Other tools use that name too, so it lists the files that are ours."""

    def __init__(self, root: Path) -> None:
        self.path = root / "build"
        self._index = self.path / ".gpubuild-files"
        self._claimed: set[str] | None = None

    def write(self, path: Path, data: bytes, executable: bool = False) -> None:
        write_together([Output(path, data, executable)], self)

    def claim(self, paths: Sequence[Path]) -> None:
        """List these as ours, before they are written."""
        if paths and self._claimed is None:
            self._claimed = self._names()
        known = self._claimed or set()
        if new := {str(path.relative_to(self.path)) for path in paths} - known:
            with _writing(self._index):
                self.path.mkdir(exist_ok=True)
                flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | PLAIN_FILE
                with open(os.open(self._index, flags, 0o666), "w") as index:
                    index.write("".join(f"\n{json.dumps(name)}" for name in sorted(new)))
            self._claimed = known | new

    def remove_other_steps(self, kept: Collection[Path]) -> None:
        """Remove what an earlier `--emit all` has left in the folders that this one has filled."""
        folders = {path.parent for path in kept if _STEP_FILE.match(path.name)}
        for path in (self.path / name for name in self._names()) if folders else ():
            if path.parent in folders and _STEP_FILE.match(path.name) and path not in kept:
                _discard(path)

    def clean(self) -> int:
        """Remove our files, and the folders that are then empty. Returns how many files."""
        inside = self.path.resolve()
        names = [Path(name) for name in self._names() if "\0" not in name]
        # We write no link, so what lies behind one in `build/` may be anybody's.
        names = [
            name
            for name in names
            if not name.is_absolute() and os.path.realpath(inside / name) == str(inside / name)
        ]
        folders = {self.path / folder for name in names for folder in name.parents}
        files = [self.path / name for name in names if (self.path / name).is_file()]
        leftovers = [file for folder in folders for file in folder.glob(".*")]
        leftovers = [file for file in leftovers if re.fullmatch(TEMPORARY, file.name)]
        try:
            for file in (*files, *leftovers, self._index):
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
            for line in self._index.read_bytes().splitlines():
                with contextlib.suppress(ValueError):  # a line cut short by a full disk
                    names.add(str(json.loads(line)))
        return names
