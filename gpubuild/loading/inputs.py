"""The files that steps read or run, as parts of job keys."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from pathlib import Path

from gpubuild.cache.states import LARGE_FILE, stamps
from gpubuild.cache.store import Store, digest
from gpubuild.model.diagnostics import MissingError
from gpubuild.model.steps import Step


class Inputs:
    def __init__(self, root: Path, steps: Iterable[Step], store: Store | None) -> None:
        self._root = root
        self._digests: dict[str, str] = {}
        owners = {name: step for step in steps for name in step.inputs}
        for name, step in owners.items():
            if not (root / name).is_file():
                message = f"the step {step.name} of {step.plugin} needs {name}, which is no file"
                raise MissingError(message)
        self.files = [root / name for name in owners]
        self._stamps = stamps(self.files)
        if store:  # else no job is keyed
            self._digests = {name: self._digest(root / name, store) for name in owners}

    def digest(self, step: Step) -> str:
        return digest(" ".join(self._digests[name] for name in step.inputs).encode())

    def changed(self, step: Step) -> str | None:
        """An input that is no longer what the keys say it is."""
        for name in step.inputs if self._digests else ():
            path = self._root / name
            is_touched = stamps([path])[str(path)] != self._stamps[str(path)]
            if is_touched and (not path.is_file() or _hash(path) != self._digests[name]):
                return name
        return None

    def _digest(self, path: Path, store: Store) -> str:
        stamp = self._stamps[str(path)]
        if stamp[0] <= LARGE_FILE:
            return _hash(path)
        # An `*-opt` has hundreds of megabytes, which take longer to hash than an edit to build.
        key = digest(repr(("digest of", str(path), stamp)).encode(errors="backslashreplace"))
        if (known := store.recall(key)) is None:
            store.remember(key, known := _hash(path).encode())
        return known.decode()


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
