"""A build hook for hatchling, which puts a project's shared libraries in its wheel."""

from __future__ import annotations

import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.plugin import hookimpl

from gpubuild.manifest.document import find_document
from gpubuild.manifest.project import Choices, Project
from gpubuild.manifest.request import Goal
from gpubuild.model.diagnostics import BuildError, UsageError, suggest

_OPTIONS = ("package", "profile")
_OF_HATCHLING = ("enable-by-default", "dependencies", "require-runtime-")


class BuildHook(BuildHookInterface):  # type: ignore[type-arg]  # its parameters vary by version
    PLUGIN_NAME = "gpubuild"

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if self.target_name != "wheel":
            return
        try:
            libraries, files = self._plan()
        except BuildError as error:
            found = error.diagnostic
            place = f"{found.position}: " if found.position else ""
            help = f"\n  help: {found.help}" if found.help else ""
            raise SystemExit(f"{place}error: {found.message}{help}") from None
        # In a process of its own, since it forks, and this one may have threads.
        command = [sys.executable, "-P", "-m", "gpubuild", "build", f"--profile={self._profile}"]
        names = [library.name for library in libraries]
        for library in libraries:  # one from an earlier build may no longer be wanted
            library.files["weights"].unlink(missing_ok=True)
        if status := subprocess.run([*command, *names], cwd=self.root).returncode:
            raise SystemExit(status)
        # hatchling lists files by their source, and one file may have several places.
        self._staging = tempfile.TemporaryDirectory(prefix="gpubuild-")
        absent = {file for library in libraries if not (file := library.files["weights"]).exists()}
        for name, path in files.items():
            if path in absent:
                continue
            staged = Path(self._staging.name, name)
            staged.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, staged)
            build_data["force_include"][str(staged)] = name
        # The library holds machine code, but needs no one version of Python.
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if self.target_name == "wheel":
            self._staging.cleanup()

    @property
    def _profile(self) -> str:
        return str(self.config.get("profile", "release"))

    def _plan(self) -> tuple[list[Goal], dict[str, Path]]:
        """What to build, and the file for each name in the wheel."""
        for key in self.config:
            if key not in _OPTIONS and not key.startswith(_OF_HATCHLING):
                raise UsageError(
                    f"the gpubuild hook has no option `{key}`", help=suggest(key, _OPTIONS)
                )
        root = Path(self.root).resolve()
        if (document := find_document(root)) is None or document.root != root:
            raise UsageError("the gpubuild hook needs [tool.gpubuild], or a gpubuild.toml")
        project = Project(document, Choices(self._profile))
        libraries = [goal for goal in project.artifacts(table="library") if goal.kind == "shared"]
        if not libraries:
            help = "add a [tool.gpubuild.library.NAME] with `sources`"
            raise UsageError("there is no shared library to put in the wheel", help=help)
        files: dict[str, Path] = {}
        for library in libraries:
            files |= self._files_of(library, root)
        return libraries, files

    def _files_of(self, library: Goal, root: Path) -> dict[str, Path]:
        module = library.files["python"]
        named = (file for one in library.with_providers() for file in one.c.libraries)
        linked = [root / file for file in named if not file.endswith((".a", ".o"))]
        files = {
            path.name: path for path in (library.files["binary"], library.files["weights"], *linked)
        }
        if package := self.config.get("package"):
            folder = str(package).replace(".", "/")
            files[module.name] = module
        else:
            # Only a package can tell type checkers that it has hints.
            folder = module.stem
            if any(root.joinpath(above, folder, "__init__.py").exists() for above in (".", "src")):
                message = f"the library {library.name} would replace the package {folder}"
                raise UsageError(message, help=f'give the hook `package = "{folder}"`')
            files |= {"__init__.py": module, "py.typed": Path(__file__).with_name("py.typed")}
        return {f"{folder}/{name}": path for name, path in files.items()}


@hookimpl
def hatch_register_build_hook() -> type[BuildHook]:
    return BuildHook
