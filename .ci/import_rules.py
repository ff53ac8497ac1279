"""The core never imports a plugin, a plugin imports only public names, and nothing is circular."""

import ast
import graphlib
import importlib.util
import itertools
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]
PUBLIC = ("analysis", "codegen", "events", "kernel", "remote", "rewrite")
PUBLIC = ("gpubuild.api", *(f"gpubuild.api.{name}" for name in PUBLIC))
TESTING = "gpubuild.testing"

Import = tuple[str, str, str, str | None]
"""Its file and line, the importing module, the module that it names, and the name that it takes."""


def find_modules(root: Path) -> dict[str, Path]:
    modules = {}
    for package in (root / "gpubuild", *sorted(root.glob("plugins/*"))):
        for path in sorted(package.rglob("*.py")):
            parts = path.relative_to(package.parent).with_suffix("").parts
            modules[".".join(parts).removesuffix(".__init__")] = path
    return modules


def imports(importer: str, path: Path) -> Iterator[Import]:
    """Deferred imports count, and so do those for the type checker alone."""
    package = importer if path.name == "__init__.py" else importer.rpartition(".")[0]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from ((f"{path}:{node.lineno}", importer, a.name, None) for a in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from ((f"{path}:{node.lineno}", importer, module, a.name) for a in node.names)


def is_public(module: str, name: str | None) -> bool:
    if module not in PUBLIC:
        return False
    return name in (None, *importlib.import_module(module).__all__) or f"{module}.{name}" in PUBLIC


def forbidden(modules: dict[str, Path], found: list[Import]) -> Iterator[str]:
    for place, importer, module, name in found:
        owner, package = importer.partition(".")[0], module.partition(".")[0]
        is_for_tests = package == "pytest" or f"{module}.{name}".startswith(f"{TESTING}.")
        if is_for_tests and not f"{importer}.".startswith(f"{TESTING}."):
            yield f"{place}: imports {module}, which is for tests"
        elif package in modules and package not in (owner, "gpubuild"):
            yield f"{place}: imports the plugin {package}"
        elif package == "gpubuild" != owner and not is_public(module, name):
            yield f"{place}: imports {module}.{name}, which is not public"


def cycles(modules: dict[str, Path], found: list[Import]) -> Iterator[str]:
    """In each package, among its modules, its folders and its `__init__`.

    That covers every cycle of modules too: it shows in the innermost package that holds them all.
    """
    graphs: dict[str, dict[str, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    for place, importer, module, name in found:
        imported = f"{module}.{name}" if f"{module}.{name}" in modules else module
        if imported in modules and imported != importer:
            ours, theirs = ([*one.split("."), "__init__"] for one in (importer, imported))
            depth = next(n for n, part in enumerate(ours) if part != theirs[n])
            graphs[".".join(ours[:depth])][ours[depth]].setdefault(theirs[depth], place)
    for package, graph in graphs.items():
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            ring = error.args[1][::-1]
            edges = (f"\n  {graph[a][b]}: {a} imports {b}" for a, b in itertools.pairwise(ring))
            yield f"{package or 'the project'} has an import cycle:{''.join(edges)}"


def faults(root: Path) -> list[str]:
    modules = find_modules(root)
    found = [one for name, path in modules.items() for one in imports(name, path)]
    return [*forbidden(modules, found), *cycles(modules, found)]


if __name__ == "__main__":
    broken = faults(ROOT)
    print("\n".join(broken).replace(f"{ROOT}/", "") or "The import rules hold.")
    sys.exit(bool(broken))
