"""Writes docs/plugin-api.md from the signatures and docstrings of the public names."""

import ast
import importlib.util
import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

PAGE = Path(__file__).with_name("plugin-api.md")
MODULES = (
    *("gpubuild.api", "gpubuild.api.events", "gpubuild.api.rewrite", "gpubuild.api.codegen"),
    *("gpubuild.api.analysis", "gpubuild.api.remote", "gpubuild.testing"),
)
# The files whose names a newcomer needs first.
FIRST = ("hooks", "steps", "options", "pipelines", "units", "diagnostics", "registry", "targets")
HEADING = """\
# Plugin API

<!-- Generated from the code by `python docs/generate_plugin_api.py`. -->

This page lists every public name. They are kept for good, and any other name may change. A plugin
is a module whose hook functions are marked `@hookimpl`. It can set `GPUBUILD_API = {version}`, to
be refused by a gpubuild with another version of this API. The [tutorial](plugin-tutorial.md) shows
all this in use.
"""


class Entry(NamedTuple):
    name: str
    node: ast.stmt
    doc: str
    module: str = ""


@cache
def parsed(module: str) -> ast.Module:
    spec = importlib.util.find_spec(module)
    assert spec and spec.origin
    return ast.parse(Path(spec.origin).read_text(encoding="utf-8"))


def entries(body: list[ast.stmt]) -> dict[str, Entry]:
    """What a module or a class defines. The last of several overloads stands for them all."""
    found = {}
    for node, following in pairwise([*body, None]):
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            found[node.name] = Entry(node.name, node, ast.get_docstring(node) or "")
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            name = ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
            is_doc = isinstance(following, ast.Expr) and isinstance(following.value, ast.Constant)
            found[name] = Entry(name, node, following.value.value if is_doc else "")
    return found


def definition(module: str, name: str) -> Entry | None:
    """Follows the imports of gpubuild's own names."""
    if entry := entries(parsed(module).body).get(name):
        return entry._replace(module=module)
    for node in ast.walk(parsed(module)):
        is_ours = isinstance(node, ast.ImportFrom) and (node.module or "").startswith("gpubuild")
        if is_ours and any(alias.name == name for alias in node.names):
            return definition(node.module, name)
    return None


def public(module: str) -> list[Entry]:
    names = ast.literal_eval(entries(parsed(module).body)["__all__"].node.value)
    return [definition(module, name) for name in names]


def members(entry: Entry) -> Iterator[Entry]:
    """With those of its bases that have no section of their own."""
    listed = {one.name for module in MODULES for one in public(module)}
    for base in map(ast.unparse, entry.node.bases):
        if base not in listed and (found := definition(entry.module, base)):
            yield from members(found)
    for member in entries(entry.node.body).values():
        if member.name == "__init__" and "Exception" in map(ast.unparse, entry.node.bases):
            yield member._replace(name=entry.name)
        elif not member.name.startswith("_"):
            yield member


def bases(entry: Entry) -> list[str]:
    listed = {one.name for module in MODULES for one in public(module)}
    found = [definition(entry.module, ast.unparse(base)) for base in entry.node.bases]
    return [n for b in found if b for n in ([b.name] if b.name in listed else bases(b))]


def signature(entry: Entry) -> str:
    node = entry.node
    if isinstance(node, ast.AnnAssign):
        value = ast.unparse(node.value) if node.value else "field("
        default = "" if value.startswith("field(") else f" = {value}"
        return f"{entry.name}: {ast.unparse(node.annotation)}{default}"
    if not isinstance(node, ast.FunctionDef):
        return ast.unparse(node)
    returns = ast.unparse(node.returns) if node.returns else "None"
    if "property" in map(ast.unparse, node.decorator_list):
        return f"{entry.name}: {returns}"
    arguments = re.sub(r"(?<=\S)=(?=\S)", " = ", ast.unparse(node.args))
    for own in ("self", "cls"):
        arguments = "" if arguments == own else arguments.removeprefix(f"{own}, ")
    return f"{entry.name}({arguments})" + ("" if returns == "None" else f" -> {returns}")


def listing(rows: list[Entry]) -> str:
    def item(entry: Entry) -> str:
        paragraphs = (" ".join(part.split()) for part in entry.doc.split("\n\n"))
        return "<br>\n  ".join([f"- `{signature(entry)}`", *filter(None, paragraphs)]) + "\n"

    return "".join(map(item, rows))


def place(entry: Entry) -> tuple[int, str, int]:
    topic = entry.module.rpartition(".")[2]
    return (*FIRST, topic).index(topic), entry.module, entry.node.lineno


def sections() -> Iterator[str]:
    version = ast.unparse(definition("gpubuild.loading.discovery", "API_VERSION").node.value)
    yield HEADING.format(version=version)
    hooks = entries(parsed("gpubuild.api.hooks").body).values()
    yield "## Hooks\n"
    yield listing([hook for hook in hooks if hook.name.startswith("gpubuild_")])
    shown: dict[str, str] = {}
    for module in MODULES:
        yield f"## {module}\n\n{ast.get_docstring(parsed(module))}\n"
        found = sorted(public(module), key=place)
        if plain := [entry for entry in found if not isinstance(entry.node, ast.ClassDef)]:
            yield listing(plain)
        for entry in (entry for entry in found if isinstance(entry.node, ast.ClassDef)):
            if (first := shown.setdefault(f"{entry.module}.{entry.name}", module)) != module:
                yield f"### {entry.name}\n\nThe same as in `{first}`.\n"
                continue
            kinds = "".join(f" A kind of [{base}](#{base.lower()})." for base in bases(entry))
            yield f"### {entry.name}\n\n{entry.doc}{kinds}\n"
            if rows := list(members(entry)):
                yield listing(rows)


def page() -> str:
    return "\n".join(sections())


def undocumented() -> list[str]:
    return [f"{module}.{one.name}" for module in MODULES for one in public(module) if not one.doc]


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
