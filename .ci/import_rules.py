"""The core never imports a plugin, and a plugin imports only gpubuild's public names."""

import ast
import importlib
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]
PUBLIC = ("gpubuild.api", "gpubuild.api.codegen", "gpubuild.api.events", "gpubuild.api.rewrite")
PUBLIC += ("gpubuild.api.analysis", "gpubuild.api.kernel", "gpubuild.api.remote")
TESTING = "gpubuild.testing"


def imports(path: Path) -> Iterator[tuple[int, str, str | None]]:
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from ((node.lineno, alias.name, None) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((node.lineno, node.module or "", alias.name) for alias in node.names)


def is_public(module: str, name: str | None) -> bool:
    if module not in PUBLIC:
        return False
    return name in (None, *importlib.import_module(module).__all__) or f"{module}.{name}" in PUBLIC


def faults() -> Iterator[str]:
    plugins = {folder.name: folder for folder in (ROOT / "plugins").iterdir()}
    for owner, folder in {"gpubuild": ROOT / "gpubuild", **plugins}.items():
        for path in sorted(folder.rglob("*.py")):
            for line, module, name in imports(path):
                package = module.partition(".")[0]
                place = f"{path.relative_to(ROOT)}:{line}"
                if module in (TESTING, "pytest") and path.parent != ROOT / "gpubuild/testing":
                    yield f"{place}: imports {module}, which is for tests"
                elif package in plugins and package != owner:
                    yield f"{place}: imports the plugin {package}"
                elif package == "gpubuild" != owner and not is_public(module, name):
                    yield f"{place}: imports {module}.{name}, which is not public"


if __name__ == "__main__":
    found = list(faults())
    print("\n".join(found) or "The import rules hold.")
    sys.exit(bool(found))
