"""`gpubuild init`: a new project from a template."""

from __future__ import annotations

import keyword
import re
import sys
from pathlib import Path

import gpubuild
from gpubuild.commands.cli.context import Context
from gpubuild.commands.cli.flags import Parser
from gpubuild.engine.outputs import write_output
from gpubuild.model.diagnostics import ExitStatus, UsageError, suggest
from gpubuild.model.events import Notice

# Each template is a project that works as it stands. This word in it becomes the project's name.
_PLACEHOLDER = "example"
_ABOUT = "ABOUT"
_SHARED = "shared"
"""Beside the templates: files that every new project gets, unless its template has its own."""
_WORKFLOW = ".github/workflows/gpubuild.yml"
_STEPS = "STEPS"
"""The end of the workflow: what it does once gpubuild is installed."""
_CMAKE_TARGETS = {"all", "clean", "help", "install", "kernels", "package", "preinstall", "test"}
_MODULES = ("gpubuild", "mlir", "numpy", "pytest", "scipy", "test", "tests", "use")


def add_flags(parser: Parser) -> None:
    add = parser.add_argument
    add("folder", nargs="?", default=".", metavar="DIR", help="where; default: this folder")
    add("--template", default="executable", metavar="NAME", help="which one; default: executable")
    add("--list", action="store_true", help="list the templates")


def run(context: Context) -> int:
    if context.flags.list:
        return _list_templates(context)
    templates, template = find_templates(), context.flags.template
    folder = Path(context.flags.folder)
    if template not in templates:
        raise UsageError(f"there is no template `{template}`", help=suggest(template, templates))
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is not a folder")
    name = _project_name(folder, templates[template])

    files = {}
    layers = (templates[template].with_name(_SHARED), templates[template])
    for source, inside in ((f, f.relative_to(at)) for at in layers for f in sorted(at.rglob("*"))):
        is_skipped = {"build", "__pycache__", _ABOUT}.intersection(inside.parts)
        if source.is_file() and not is_skipped:
            data = source.read_bytes()
            if source.suffix != ".npz":
                data = data.replace(_PLACEHOLDER.encode(), name.encode())
            files[folder / str(inside).replace(_PLACEHOLDER, name)] = data
    files[folder / _WORKFLOW] += files.pop(folder / _STEPS)
    for theirs in (folder / ".gitignore", folder / _WORKFLOW):
        if theirs.exists():
            files.pop(theirs, None)
    if taken := [str(path) for path in files if path.exists()]:
        help = "choose another folder; nothing was written"
        raise UsageError(f"{taken[0]} already exists", help=help)
    for path, data in files.items():
        write_output(path, data)
    context.report(Notice("Created", f"{template} project `{name}` in {folder}"))
    return ExitStatus.DONE


def _list_templates(context: Context) -> ExitStatus:
    rows = [
        {"template": n, "description": (f / _ABOUT).read_text().strip()}
        for n, f in find_templates().items()
    ]
    if context.json:
        context.show("template", rows)
    else:
        print("\n".join(f"{row['template']:12} {row['description']}" for row in rows))
    return ExitStatus.DONE


def _project_name(folder: Path, template: Path) -> str:
    """After the folder, unless that would clash with a name of the template or of its tools."""
    name = re.sub(r"[^A-Za-z0-9]+", "_", folder.resolve().name).strip("_")[:60]
    taken = {"emit", "gb"}  # a folder of build/PROFILE/, and the prefix of the runtime's names
    if (template / "CMakeLists.txt").exists():
        taken |= _CMAKE_TARGETS
    if (template / "pyproject.toml").exists():
        taken |= {*keyword.kwlist, *sys.stdlib_module_names, *_MODULES}
    return name if name[:1].isalpha() and name not in taken else f"project_{name}".rstrip("_")


def find_templates() -> dict[str, Path]:
    package = Path(gpubuild.__file__).parent
    # A wheel has them inside the package, and a checkout beside it.
    folder = next(f for f in (package / "templates", package.parent / "templates") if f.is_dir())
    return {about.parent.name: about.parent for about in sorted(folder.glob(f"*/{_ABOUT}"))}
