"""A commit of a git repository: fetched once into the cache, and unpacked into `build/`.

Sources are named by their paths from the project's root, and those end up in the artifact. Under
`build/` they are the same on every machine, as they would not be in the cache.
"""

from __future__ import annotations

import contextlib
import fcntl
import marshal
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import unquote

from gpubuild.cache.store import Store, cache_folder, digest
from gpubuild.model.diagnostics import BuildError, MissingError
from gpubuild.model.text import without_credentials

CHECKOUTS = "dependencies"
MARK = ".gpubuild-commit"
"""In a folder that we have unpacked: the digest of its other files."""

_Files = dict[str, tuple[bytes, bool]]
"""By path, the contents and whether it is executable."""
# A git hook that runs the build has these set, for its own repository.
_REPOSITORY_VARIABLES = re.compile(
    "GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|PREFIX|SHALLOW_FILE|QUARANTINE_PATH"
    "|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES)"
)
_SUBMODULE_KEY = re.compile(r"(?:^|\0)submodule\.([^\0\n]+)\.(\w+)\n([^\0]*)")


def check_out(
    address: str, commit: str, base: Path, folder: Path, announce: Callable[[], None]
) -> None:
    """Make `folder` hold the commit's files. An address that is a path starts at `base`."""
    if _is_intact(folder):
        return
    store = Store(cache_folder())
    key = digest(ascii(("commit", _identity(address, base), commit)).encode())
    if (packed := store.recall(key)) is None:
        announce()
        store.remember(key, packed := _pack(_fetch(address, commit, base)))
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with _locked(folder.parent):
            if not _is_intact(folder):
                _unpack(packed, folder)
    except OSError as error:
        raise BuildError(f"cannot write {folder}: {error.strerror}") from None


def _is_path(address: str) -> bool:
    return ":" not in address.partition("/")[0]


def _identity(address: str, base: Path) -> str:
    """A new token must not need a new fetch."""
    return os.path.normpath(base / address) if _is_path(address) else without_credentials(address)


def _fetch(address: str, commit: str, base: Path) -> _Files:
    with tempfile.TemporaryDirectory(prefix="gpubuild-") as name:
        (tree := Path(name).resolve() / "tree").mkdir()
        _Clone(address, base, Path(name)).write(commit, tree)
        return dict(_files_in(tree, tree))


class _Clone:
    """A bare repository in `scratch`, for one commit."""

    def __init__(self, address: str, base: Path, scratch: Path, is_trusted: bool = True) -> None:
        """An address that comes from a server is not trusted to name a folder of this machine."""
        self._address, self._base, self._scratch = address, base, scratch
        inherited = {k: v for k, v in os.environ.items() if not _REPOSITORY_VARIABLES.fullmatch(k)}
        # Git's own prompt for a password shows the address.
        own = {"GIT_DIR": tempfile.mkdtemp(dir=scratch), "GIT_TERMINAL_PROMPT": "0"}
        self._variables = inherited | own | ({} if is_trusted else {"GIT_PROTOCOL_FROM_USER": "0"})

    def write(self, commit: str, tree: Path) -> None:
        """Put the commit's files, and those of its submodules, into an empty folder."""
        git, address = self._git, self._address
        hashing = "sha256" if len(commit) == 64 else "sha1"
        git("init", "--quiet", "--bare", "--template=", f"--object-format={hashing}")
        if git("fetch", "--quiet", "--depth=1", "--", address, commit, check=False) is None:
            git("fetch", "--quiet", "--", address, "+refs/*:refs/fetched/*")  # an older server
        if git("cat-file", "-t", commit, check=False) != "commit":
            help = "push it, or take the id from `git rev-parse HEAD` in that repository"
            raise BuildError(f"{without_credentials(address)} has no commit {commit}", help=help)
        git(f"--work-tree={tree}", "read-tree", "--reset", "-u", commit)
        is_local = _is_path(address) or address.startswith("file:")
        for path, its_address, its_commit in self._submodules(commit):
            try:
                clone = _Clone(its_address, self._base, self._scratch, is_trusted=is_local)
                clone.write(its_commit, tree / path)
            except BuildError as error:
                found = error.diagnostic
                help = "if the build does not need it, give it `update = none` in .gitmodules"
                message = f"for its submodule {path}, {found.message}"
                raise BuildError(message, notes=found.notes, help=help) from None

    def _submodules(self, commit: str) -> Iterator[tuple[str, str, str]]:
        """The path, address and commit of each that `git clone --recursive` would fetch."""
        listed = self._git("config", "-z", "--list", f"--blob={commit}:.gitmodules", check=False)
        modules: dict[str, dict[str, str]] = {}
        for name, key, value in _SUBMODULE_KEY.findall(listed or ""):
            modules.setdefault(name, {})[key] = value
        wanted = (one for one in modules.values() if one.get("update") != "none" and "url" in one)
        addresses = {one.get("path"): one["url"] for one in wanted}
        entries = self._git("ls-tree", "-r", "-z", "--full-tree", commit) if addresses else None
        for its_commit, path in re.findall(r"(?:^|\0)160000 commit (\w+)\t([^\0]+)", entries or ""):
            if path in addresses:
                yield path, self._resolve(addresses[path]), its_commit

    def _resolve(self, address: str) -> str:
        """A submodule's relative address starts at that of its repository."""
        if not address.startswith(("./", "../")):
            return address
        if _is_path(self._address):
            return os.path.normpath(self._base / self._address / address)
        start = f"{self._address.rstrip('/')}/"
        while step := re.match(r"\.(\.?)/", address):
            start = re.sub(r"[^/:]+/$", "", start) if step[1] else start
            address = address[step.end() :]
        return start + address

    def _git(self, *words: str, check: bool = True) -> str | None:
        try:
            done = subprocess.run(
                ["git", "-c", "core.autocrlf=false", "-c", "gc.auto=0", *words],
                cwd=self._base,
                env=self._variables,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
            )
        except FileNotFoundError:
            raise MissingError("the program `git` is not on PATH", help="install it") from None
        if done.returncode and check:
            lines = _without_secrets(done.stderr, self._address).splitlines()
            notes = [line for line in lines if line.strip()][:4]
            raise BuildError(f"git cannot fetch {without_credentials(self._address)}", notes=notes)
        return None if done.returncode else done.stdout.strip()


def _without_secrets(text: str, address: str) -> str:
    """Git and ssh may print the parts of an address by themselves."""
    found = re.match(r"(?:[\w+.-]+://)?(?:([^:]*):?(.*)@)?[^?]*\??(.*)", address, re.DOTALL)
    user, password, query = found.groups("") if found else ("", "", "")
    secrets = [password, query, "" if user == "git" else user and f"{user}@"]
    for secret in filter(None, (form for one in secrets for form in (one, unquote(one)))):
        text = text.replace(secret, "***")
    return without_credentials(text)


def _files_in(
    top: Path, *folders: Path, prefix: str = ""
) -> Iterator[tuple[str, tuple[bytes, bool]]]:
    """Those in the last of `folders`. A link that stays in `top` gives what it leads to."""
    for name in sorted(os.listdir(folders[-1])):
        path = Path(os.path.realpath(folders[-1] / name))
        if name in (MARK, "__pycache__") or not path.is_relative_to(top) or path in folders:
            continue
        if path.is_dir():
            yield from _files_in(top, *folders, path, prefix=f"{prefix}{name}/")
        elif path.is_file():
            yield prefix + name, (path.read_bytes(), bool(path.stat().st_mode & 0o100))


def _pack(files: _Files) -> bytes:
    return marshal.dumps(files, 2)  # later versions differ as objects are shared


def _is_intact(folder: Path) -> bool:
    try:
        files = dict(_files_in(folder.resolve(), folder.resolve()))
        return (folder / MARK).read_bytes() == digest(_pack(files)).encode()
    except OSError:
        return False


def _unpack(packed: bytes, folder: Path) -> None:
    if folder.is_dir():
        shutil.rmtree(folder)
    folder.mkdir()
    (folder / MARK).touch()
    files: _Files = marshal.loads(packed)
    for name, (data, is_executable) in files.items():
        if os.path.isabs(name) or ".." in Path(name).parts:  # others may write the cache
            continue
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        path.chmod(0o555 if is_executable else 0o444)  # an edit would be undone
    (folder / MARK).write_text(digest(packed))


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        with contextlib.suppress(OSError):  # a file system without locks
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def remove_checkouts(build: Path) -> int:
    """Returns how many files they had."""
    folders = [mark.parent for mark in build.glob(f"{CHECKOUTS}/*/{MARK}")]
    folders = [f for f in folders if not f.is_symlink() and not f.parent.is_symlink()]
    count = sum(len(files) for folder in folders for _, _, files in os.walk(folder))
    try:
        for folder in folders:
            shutil.rmtree(folder)
    except OSError as error:
        raise BuildError(f"cannot remove {error.filename}: {error.strerror}") from None
    for folder in (build / CHECKOUTS, build) if folders else ():
        with contextlib.suppress(OSError):
            folder.rmdir()
    return count
